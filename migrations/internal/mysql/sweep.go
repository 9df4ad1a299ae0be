package mysql

import (
	"context"
	"database/sql"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// sweep removes what a refusal has left where no later step would: that of the first step, or of the switch's Down.
func sweep(ctx context.Context, conn *sql.Conn, m plan.Manifest) error {
	var done int
	err := conn.QueryRowContext(ctx, "SELECT steps_done FROM "+own(m.ID, controlTable)).Scan(&done)
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return err
	case done == 0:
		return dropLeftovers(ctx, conn, m.ID, "probe[0-9]*|kept|"+controlTable)
	case done == m.Step(plan.Switch):
		if err := dropLeftovers(ctx, conn, m.ID, "probe|gate|holders|snowflakes"); err != nil {
			return err
		}
		return dropIfEmpty(ctx, conn, mapPrefix+m.ID)
	}
	return nil
}

// dropLeftovers drops the migration's routines, and those of its tables whose names go on as the pattern says.
func dropLeftovers(ctx context.Context, conn *sql.Conn, id, pattern string) error {
	r := reader{conn: conn}
	var drops []string
	var kind, name string
	err := r.each(ctx, `
		SELECT routine_type, routine_name FROM information_schema.routines
		WHERE routine_schema = DATABASE() AND routine_name REGEXP '^`+own(id, "")+`'`,
		[]any{&kind, &name}, func() { drops = append(drops, "DROP "+kind+" "+quote(name)) })
	if err != nil {
		return err
	}
	tables, err := r.lines(ctx, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name REGEXP '^`+own(id, "("+pattern+")$")+`'`)
	if err != nil {
		return err
	}
	if len(tables) > 0 {
		drops = append(drops, "SET foreign_key_checks = 0", "DROP TABLE "+quoteAll(tables))
	}
	return execute(ctx, conn, drops...)
}

func dropIfEmpty(ctx context.Context, conn *sql.Conn, table string) error {
	var hasRows bool
	err := conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+table+")").Scan(&hasRows)
	if isAbsent(err) || hasRows {
		return nil
	}
	if err != nil {
		return err
	}
	return execute(ctx, conn, "DROP TABLE "+table)
}
