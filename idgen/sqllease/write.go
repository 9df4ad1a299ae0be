package sqllease

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
)

// write is the compare-and-set, as one statement that commits by itself. In a transaction, a process that
// was paused before its COMMIT would keep the row locked, and everyone else off the node, for as long as it
// slept.
//
// The statement has no parameters, since a driver sends those in two steps that PgBouncer may route to
// different server connections. Its only text is the holder.
func write(ctx context.Context, conn *sql.Conn, engine dialect.Engine, next idgen.Record) (bool, error) {
	statement := fmt.Sprintf("UPDATE %s SET holder = %s, version = %d, reserved_through_ms = %d "+
		"WHERE node = %d AND version = %d AND purpose = '%s'",
		metadata.Table(engine, "nodes"), textValue(engine, next.Holder), next.Version, next.ReservedThrough.UnixMilli(),
		next.Node, next.Version-1, metadata.PurposeLease)
	if engine.Capabilities().SessionCanRelaxCommits {
		// Set for this transaction alone, and still in force when it commits.
		statement += " AND set_config('synchronous_commit', 'on', true) = 'on'"
	}
	if engine.Capabilities().AutocommitOptional {
		restore, err := commitEachStatement(ctx, conn, engine)
		if err != nil {
			return false, err
		}
		defer dbconn.Release(conn, restore)
	}
	result, err := conn.ExecContext(ctx, statement)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows == 1, err
}

// commitEachStatement changes the session only if it would otherwise leave a statement in a transaction.
func commitEachStatement(ctx context.Context, conn *sql.Conn, engine dialect.Engine) (dbconn.Restore, error) {
	var autocommit bool
	var completion string
	if err := conn.QueryRowContext(ctx, "SELECT @@autocommit, @@completion_type LIMIT 1").Scan(&autocommit, &completion); err != nil {
		return nil, err
	}
	var settings dbconn.Settings
	if !autocommit || completion != "NO_CHAIN" {
		settings = dbconn.Settings{dbconn.Set("autocommit", "1"), dbconn.Set("completion_type", "'NO_CHAIN'")}
	}
	return dbconn.Apply(ctx, conn, engine, settings)
}

// textValue returns an expression for text, less the bytes that some engine cannot store. On the servers it is
// hexadecimal, which means the same under every quoting mode and client encoding.
func textValue(engine dialect.Engine, text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?")
	switch engine {
	case dialect.Postgres:
		return fmt.Sprintf("convert_from(decode('%x', 'hex'), 'UTF8')", text)
	case dialect.SQLite:
		return engine.Literal(text)
	default:
		return fmt.Sprintf("CONVERT(X'%x' USING utf8mb4)", text)
	}
}
