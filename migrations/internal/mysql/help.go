package mysql

import (
	"context"
	"database/sql"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// Help copies or verifies slices of a table until none is open. Files that have no slices get no help.
func (e Engine) Help(ctx context.Context, db *sql.DB, m plan.Manifest) error {
	var wanted bool
	err := e.withBriefSession(ctx, db, func(conn *sql.Conn) error {
		return conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 "+openSlices(m.ID)+")").Scan(&wanted)
	})
	if isAbsent(err) {
		return nil
	}
	if err != nil || !wanted {
		return err
	}
	session, err := dbconn.Open(ctx, db, e.product, dbconn.Standard(e.product))
	if err != nil {
		return err
	}
	defer session.Discard() // the procedure changes its settings
	return execute(ctx, session.Conn, "CALL "+own(m.ID, helpProcedure)+"()")
}

// openSlices is the FROM and WHERE of the slices that want help. Whoever asks for a pause wants less load, which more
// connections would bring back.
func openSlices(id string) string {
	return "FROM " + own(id, "slices") + " AS s, " + own(id, "control") + " AS c " +
		"WHERE s.shared AND s.holder IS NULL AND NOT s.finished AND c.pause_ms = 0"
}
