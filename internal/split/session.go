package split

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/internal/placement"
)

// PostgreSQL's error codes.
const (
	insufficientPrivilege = "42501"
	undefinedObject       = "42704"
	undefinedFunction     = "42883"
	objectInUse           = "55006"
	lockNotAvailable      = "55P03"
	deadlockDetected      = "40P01"
)

var quote = dialect.Postgres.Quote

// settings make two servers print the same row or definition in the same way.
var settings = dbconn.Standard(dialect.Postgres).With(
	dbconn.Set("search_path", "'pg_catalog, pg_temp'"),
	dbconn.Set("lc_monetary", "'C'"),
	dbconn.Set("row_security", "'off'"),  // a policy that would hide rows is then an error
	dbconn.Set("enable_tidscan", "'on'"), // or each batch of the clean-up reads the whole table
)

func setUpSessions(ctx context.Context, members ...*placement.Member) error {
	for _, m := range members {
		if err := execute(ctx, m.Session, settings.PostgresStatement(false)); err != nil {
			return onShard(m, "set up the session", err)
		}
		// Without this, a killed run's long statement keeps the next run out. Servers on Windows reject it.
		_ = execute(ctx, m.Session, "SET client_connection_check_interval = '1s'")
	}
	return nil
}

type executor interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
}

func execute(ctx context.Context, db executor, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func inTx(ctx context.Context, m *placement.Member, work func(*metadata.Tx) error) error {
	return metadata.InTx(ctx, m.Session, dialect.Postgres, work)
}

// value returns the one value that a query gives.
func value[T any](ctx context.Context, db dialect.RowQuerier, query string, args ...any) (result T, err error) {
	err = db.QueryRowContext(ctx, query, args...).Scan(&result)
	return result, err
}

// onShard says where an error happened, and in doing what. It passes nil through.
func onShard(m *placement.Member, doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shard %s: %s: %w", m.Name, doing, err)
}

const (
	attempts = 30
	// betweenAttempts lets the application work off what queued behind the last one.
	betweenAttempts = time.Second
)

// retry repeats work that gave up rather than hold up the application, and so has changed nothing.
func retry(ctx context.Context, onBackOff func(), work func() error) error {
	for attempt := 1; ; attempt++ {
		err := work()
		state := dialect.SQLState(err)
		gaveUp := state == lockNotAvailable || state == deadlockDetected ||
			errors.Is(err, placement.ErrBusy) || errors.Is(err, errPauseTooLong)
		if !gaveUp {
			return err
		}
		if attempt == attempts {
			return fmt.Errorf("backed off %d times, for a long transaction or heavy writes: %w", attempts, err)
		}
		onBackOff()
		if err := pause.For(ctx, betweenAttempts); err != nil {
			return err
		}
	}
}

func (s *split) reportBackOff() { s.request.Progress(BackingOff, 0, 0) }

// alter runs statements under a table's exclusive lock, for which the application never waits long.
func alter(ctx context.Context, m *placement.Member, table string, onBackOff func(), statements ...string) error {
	err := retry(ctx, onBackOff, func() error {
		return inTx(ctx, m, func(tx *metadata.Tx) error {
			// Autovacuum yields only to a longer wait than the application could bear. This one holds up no query.
			err := execute(ctx, tx, "SET LOCAL lock_timeout = '5s'", "LOCK ONLY "+table+" IN SHARE UPDATE EXCLUSIVE MODE")
			if err != nil {
				return err
			}
			if err := placement.BoundLockWaits(ctx, tx); err != nil {
				return err
			}
			if err := execute(ctx, tx, "LOCK ONLY "+table); err != nil {
				return err
			}
			return execute(ctx, tx, statements...)
		})
	})
	return onShard(m, "alter "+table, err)
}
