package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// readDetails reads what costs a query for each table, and so only for those in the scope.
func (r reader) readDetails(ctx context.Context, s *scope) error {
	touched := s.touched()
	for _, t := range s.renumbered() {
		if slices.Contains(touched, t) {
			continue
		}
		if err := r.readTriggerBodies(ctx, t); err != nil {
			return fmt.Errorf("read table %s: %w", t, err)
		}
	}
	for _, t := range touched {
		for _, read := range []func(context.Context, *table) error{
			r.readDefinition, r.readTriggerBodies, r.readFingerprint, r.readHistograms, r.countRows,
		} {
			if err := read(ctx, t); err != nil {
				return fmt.Errorf("read table %s: %w", t, err)
			}
		}
		t.highest = map[string]uint64{}
		for _, c := range t.columns {
			if s.switches(t, c.name) {
				var highest uint64
				query := fmt.Sprintf("SELECT GREATEST(COALESCE(MAX(%[1]s), 0), 0), EXISTS (SELECT 1 FROM %[2]s WHERE %[1]s = 0) "+
					"FROM %[2]s", quote(c.name), quote(t.name))
				if err := r.conn.QueryRowContext(ctx, query).Scan(&highest, &t.hasZeroKey); err != nil {
					return fmt.Errorf("read the highest %s: %w", t.columnName(c.name), err)
				}
				t.highest[c.name] = highest
			}
		}
	}
	if err := r.readDefinerGrants(ctx, definers(touched)); err != nil {
		return fmt.Errorf("read the grants of the triggers' definers: %w", err)
	}
	return r.readClock(ctx) // last, so that no Snowflake that was read above is later
}

func (r reader) readDefinition(ctx context.Context, t *table) error {
	var create string
	if err := r.conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+quote(t.name)).Scan(new(string), &create); err != nil {
		return err
	}
	t.definition = parseDefinition(create)
	if r.product == dialect.MariaDB {
		return nil // its checks move with CREATE TABLE LIKE
	}
	// The catalog's copy of a check is oddly encoded, but has lost nothing.
	for _, c := range t.definition.checks {
		var stored string
		err := r.conn.QueryRowContext(ctx, `
			SELECT check_clause FROM information_schema.check_constraints
			WHERE constraint_schema = DATABASE() AND constraint_name = ?`, c.name).Scan(&stored)
		if err != nil {
			return err
		}
		if strings.Count(c.clause, "?") > strings.Count(stored, "?") {
			t.unprintable = append(t.unprintable, c.name)
		}
	}
	return nil
}

// readTriggerBodies replaces the catalog's bodies, in which MySQL has undone the escapes of strings.
func (r reader) readTriggerBodies(ctx context.Context, t *table) error {
	for i := range t.triggers {
		tr := &t.triggers[i]
		var create string
		var other sql.NullString
		err := r.conn.QueryRowContext(ctx, "SHOW CREATE TRIGGER "+quote(tr.name)).
			Scan(&other, &other, &create, &other, &other, &other, &other)
		if err != nil {
			return err
		}
		tr.body = triggerBody(create, tr.session.sqlMode)
	}
	return nil
}

func (r reader) readFingerprint(ctx context.Context, t *table) error {
	query := newTemplates(r.database, "").Render("fingerprint query", literal(t.name))
	return r.conn.QueryRowContext(ctx, query).Scan(&t.fingerprint.outline, &t.fingerprint.detail)
}

func (r reader) readHistograms(ctx context.Context, t *table) error {
	if r.product == dialect.MariaDB {
		return nil
	}
	var h histogram
	err := r.each(ctx, `
		SELECT column_name, histogram ->> '$."number-of-buckets-specified"' FROM information_schema.column_statistics
		WHERE schema_name = DATABASE() AND table_name = `+literal(t.name),
		[]any{&h.column, &h.buckets}, func() { t.histograms = append(t.histograms, h) })
	slices.SortFunc(t.histograms, func(a, b histogram) int { return strings.Compare(a.column, b.column) })
	return err
}

// countRows corrects the estimate of a small table, which may be far too low just after a load.
func (r reader) countRows(ctx context.Context, t *table) error {
	var counted int64
	if err := r.conn.QueryRowContext(ctx, "SELECT "+boundedCount(t)).Scan(&counted); err != nil {
		return err
	}
	if counted <= briefRows || counted > t.rows {
		t.rows = counted
	}
	return nil
}

func boundedCount(t *table) string {
	return fmt.Sprintf("(SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %d) AS sample)", quote(t.name), briefRows+1)
}
