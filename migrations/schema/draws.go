package schema

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/pause"
)

// betweenDraws runs a transaction that changes the settings. That waits for each transaction that has drawn an ID from
// the generator in the database, and new draws queue behind it. So it waits briefly, and lets them through in between.
func betweenDraws(ctx context.Context, conn *sql.Conn, server dialect.Server, work func() error) (err error) {
	// On PostgreSQL, the settings' trigger has a timeout of its own. MySQL's lookalikes have no generator.
	if server.Engine.IsMySQLFamily() && server.Lookalike == "" {
		// The standard settings are for the SQL modes that hide the generator's counter.
		settings := dbconn.Standard(server.Engine).With(dbconn.Set("innodb_lock_wait_timeout", "1"))
		restore, err := dbconn.Apply(ctx, conn, server.Engine, settings)
		if err != nil {
			return err
		}
		defer dbconn.Release(conn, restore)
	}
	const attempts, lockWaitTimeout, lockNotAvailable = 10, 1205, "55P03"
	for range attempts {
		if err = work(); dialect.MySQLNumber(err) != lockWaitTimeout && dialect.SQLState(err) != lockNotAvailable {
			return err
		}
		if err := pause.For(ctx, time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w; a transaction that has drawn an ID is still open, so end it or try later", err)
}

// stopDraws waits for the transactions that have used the generator in the database, and holds up new ones.
func stopDraws(engine dialect.Engine) []string {
	if engine == dialect.Postgres {
		// The locks come in a draw's order, and time out before the server would end a deadlock by failing the application.
		return []string{
			"SET LOCAL lock_timeout = '400ms'",
			"ALTER SEQUENCE IF EXISTS snowkey.counter OWNED BY NONE", // changes nothing; LOCK does not take a sequence
			"LOCK TABLE snowkey.settings IN ACCESS EXCLUSIVE MODE",
		}
	}
	return []string{"UPDATE " + metadata.Table(engine, "settings") + " SET layout = layout WHERE id = 1"}
}
