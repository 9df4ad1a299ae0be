package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// saveSession notes the settings that the planner and the files change, and returns how to put them back.
func (e Engine) saveSession(ctx context.Context, conn *sql.Conn) (restore func(context.Context) error, err error) {
	variables := []string{
		"sql_mode", "character_set_client", "character_set_results", "collation_connection", "time_zone",
		"sql_quote_show_create", "foreign_key_checks", "unique_checks", "sql_safe_updates", "lock_wait_timeout",
		"innodb_lock_wait_timeout", "group_concat_max_len", "autocommit",
	}
	if e.product == dialect.MariaDB {
		variables = append(variables, "tx_isolation", "max_statement_time")
	} else {
		variables = append(variables, "transaction_isolation", "information_schema_stats_expiry")
	}
	set := func(ctx context.Context, form string) error {
		assignments := mapped(variables, func(name string) string { return strings.ReplaceAll(form, "$", name) })
		_, err := conn.ExecContext(ctx, "SET "+strings.Join(assignments, ", "))
		return err
	}
	restore = func(ctx context.Context) error { return set(ctx, "@@session.$ = @snowkey_saved_$") }
	return restore, set(ctx, "@snowkey_saved_$ = @@session.$")
}

// withOwnSession runs read on a connection whose settings make the catalog's text predictable.
func (e Engine) withOwnSession(ctx context.Context, db *sql.DB, read func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	restore, err := e.saveSession(ctx, conn)
	if err != nil {
		return err
	}
	settings := ownSession.statement() + ", time_zone = '+00:00', sql_quote_show_create = 1"
	if e.product == dialect.MySQL {
		settings += ", information_schema_stats_expiry = 0"
	}
	if _, err = conn.ExecContext(ctx, settings); err == nil {
		err = read(conn)
	}
	if restoreErr := restore(ctx); restoreErr != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the caller's pool
		return errors.Join(err, restoreErr)
	}
	return err
}

// signature is what the catalog says of a trigger that was created under s.
func (s session) signature() string { return s.sqlMode + " " + s.collation }

func (s session) statement() string {
	return "SET NAMES " + s.clientCharset + ", collation_connection = " + literal(s.collation) +
		", sql_mode = " + literal(s.sqlMode)
}
