package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// A statement that MariaDB has prepared keeps the list of tables and functions that its triggers use. The server can
// miss that a table has gained a trigger (MDEV-26048), and the statement then fails with 1146 or 1305 for as long as
// it is kept. It does notice a new definition of the table, so we renew that, by giving the table its own comment.

// keepsStaleStatements reports whether the server has that fault.
func keepsStaleStatements(product dialect.Engine) bool { return product == dialect.MariaDB }

// lockedWith returns the tables to lock for a change to the triggers of t. To renew a table, InnoDB locks those that
// point at it. A writer that held one of them while it waited for t would stall until the lock timeout, since neither
// layer sees such a deadlock. Under LOCK TABLES the server does see it, and settles it at once.
func (s *scope) lockedWith(t *table) []*table {
	if !keepsStaleStatements(s.database.product) {
		return []*table{t}
	}
	return s.withChildren([]*table{t})
}

func lockTables(quoted ...string) string {
	return "LOCK TABLES " + wrap(quoted, " WRITE, ") + " WRITE"
}

func (t *table) quoted() string { return quote(t.name) }

// addTriggers writes statements that create triggers of one table, under a lock on the quoted tables if the server needs one.
func (s *script) addTriggers(table string, locked []string, write func()) {
	if !keepsStaleStatements(s.database.product) {
		write()
		return
	}
	s.add("", lockTables(locked...))
	s.renew(table) // for the statements that are kept already, should the server end the session after a trigger
	write()
	s.add("", "UNLOCK TABLES")
	// The server prepares a waiting statement again at most three times, and then fails it with 1615.
	s.add("Let the waiting statements run.", "DO SLEEP(0.02)")
}

// renew is for a table that is locked.
func (s *script) renew(table string) {
	if keepsStaleStatements(s.database.product) {
		s.call("", "renew", literal(table))
	}
}

// renewAround is for a locked table that loses a trigger. The first renewal serves if the runner is killed before the second.
func (s *script) renewAround(table string, write func()) {
	s.renew(table)
	write()
	s.renew(table)
}

// withRenewal joins a CREATE TRIGGER and the renewal into one statement, which the server finishes even if the runner is gone.
// No lock holds back a PREPARE, so only a renewal after the trigger reaches every statement, and only the table's
// lock keeps those from running in between. A block cannot hold a CREATE TRIGGER except as text, and _binary passes that
// text on in the bytes that were sent.
func (s *script) withRenewal(t newTrigger) string {
	if !keepsStaleStatements(s.database.product) {
		return t.definition()
	}
	quoted := syntax(t.session.sqlMode).Literal
	return fmt.Sprintf("BEGIN NOT ATOMIC CALL %s(); EXECUTE IMMEDIATE _binary\n%s;\nCALL %s(%s); END",
		s.own("require_locks"), quoted(t.definition()), s.own("renew"), quoted(t.table))
}

// Finish renews the tables that files of format 1 have given triggers, since those files do not.
func (e Engine) Finish(ctx context.Context, db *sql.DB, m plan.Manifest) error {
	if m.Format > 1 || !keepsStaleStatements(e.product) {
		return nil
	}
	settings := dbconn.Standard(e.product).With(dbconn.Set("lock_wait_timeout", "1"))
	return dbconn.With(ctx, db, e.product, settings, func(conn *sql.Conn) error {
		tables, err := reader{conn: conn}.lines(ctx, `
			SELECT DISTINCT event_object_table FROM information_schema.triggers
			WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^snowkey_([a-z]+_)?`+m.ID+`_'`)
		if err != nil {
			return err
		}
		for _, table := range tables {
			renewal := newTemplates(&database{product: e.product}, m.ID).Render("renewal", literal(table))
			if err := execute(ctx, conn, "BEGIN NOT ATOMIC "+renewal+" END"); err != nil {
				return fmt.Errorf("make the server prepare its statements on %s again: %w", display(table), err)
			}
		}
		return nil
	})
}
