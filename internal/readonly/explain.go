package readonly

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
)

// PostgresPlan returns what EXPLAIN, with the given options, says of a query in JSON. The planner avoids the
// named methods, such as seqscan, for this query alone.
func PostgresPlan(ctx context.Context, s *Session, options, query string, avoid ...string) ([]byte, error) {
	tx, release, err := s.isolate(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	var settings strings.Builder
	for _, method := range avoid {
		settings.WriteString("SET LOCAL enable_" + method + " = off;")
	}
	if _, err := tx.ExecContext(ctx, settings.String()); err != nil {
		return nil, err
	}
	statement, err := tx.PrepareContext(ctx, "EXPLAIN ("+options+", FORMAT JSON) "+query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	var plan []byte
	err = statement.QueryRowContext(ctx).Scan(&plan)
	return plan, err
}

// MySQLExpectedRows returns how many rows the optimizer expects each query to read. Each must select one
// column from one table. None is run.
func MySQLExpectedRows(ctx context.Context, s *Session, queries []string) ([]int64, error) {
	tx, release, err := s.isolate(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	rows, err := tx.QueryContext(ctx, "EXPLAIN FORMAT=TRADITIONAL "+s.withHints(strings.Join(queries, " UNION ALL ")))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	// The columns differ between servers, but the first always numbers the query, from 1.
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	rowsColumn := slices.Index(names, "rows")
	if rowsColumn < 1 {
		return nil, errors.New("EXPLAIN gave no count of rows")
	}
	var number, count sql.Null[int64]
	fields := make([]any, len(names))
	for i := range fields {
		fields[i] = new(sql.RawBytes)
	}
	fields[0], fields[rowsColumn] = &number, &count
	expected := make([]int64, len(queries))
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		if number.V >= 1 && number.V <= int64(len(queries)) {
			expected[number.V-1] += count.V
		}
	}
	return expected, rows.Err()
}
