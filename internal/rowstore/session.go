package rowstore

import (
	"context"
	"database/sql"
)

// Session is a pool, connection or transaction, of database/sql or of native pgx.
type Session interface {
	Exec(ctx context.Context, statement string, args ...any) (sql.Result, error)
	// Query calls each with a function that scans the current row, once for every row.
	Query(ctx context.Context, query string, args []any, each func(scan Scan) error) error
	// Atomically runs work in a new transaction or, within one, behind a savepoint.
	Atomically(ctx context.Context, work func(Session) error) error
	InTransaction() bool
}

// Scan copies the columns of a row to their destinations.
type Scan func(dest ...any) error

// Copier is a Session that can load rows with PostgreSQL's COPY.
type Copier interface {
	// Copy loads count rows. The slice that values returns is valid until its next call.
	Copy(ctx context.Context, table, columns []string, count int, values func(row int) ([]any, error)) error
}

// queryRow scans the one row that a query always gives.
func queryRow(ctx context.Context, s Session, query string, args []any, dest ...any) error {
	found := false
	err := s.Query(ctx, query, args, func(scan Scan) error {
		found = true
		return scan(dest...)
	})
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}
