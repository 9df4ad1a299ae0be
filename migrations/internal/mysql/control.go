package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// The names of the two locks, as the files spell them. The first keeps runners apart, and the second says
// which migration is running. Both are part of the stored format.
const databaseLock = "CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40))"

func migrationLock(id string) string {
	return "CONCAT('" + own(id, "") + "', LEFT(SHA2(DATABASE(), 256), 40))"
}

// closingLock is held while a reversible swap is being undone. See sql/reversible.sql.
func closingLock(id string) string {
	return "CONCAT('" + own(id, "back") + "', LEFT(SHA2(DATABASE(), 256), 40))"
}

func releaseLocks(id string) string {
	return "DO RELEASE_LOCK(" + migrationLock(id) + "),\n    RELEASE_LOCK(" + databaseLock + ")"
}

// Attach takes the runner's lock on conn.
func (e Engine) Attach(ctx context.Context, conn *sql.Conn, m plan.Manifest) (func(context.Context) error, error) {
	restore, err := dbconn.Apply(ctx, conn, e.product, dbconn.Standard(e.product), "transaction_isolation", "tx_isolation")
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, conn, m); err != nil {
		dbconn.Release(conn, restore)
		return nil, err
	}
	return func(ctx context.Context) error {
		err := execute(ctx, conn, "UNLOCK TABLES", "ROLLBACK", "SET @snowkey_verified_at = NULL, @snowkey_silent = NULL",
			"DO RELEASE_LOCK("+closingLock(m.ID)+")")
		if err == nil {
			err = sweep(ctx, conn, m)
		}
		return errors.Join(err, restore(ctx), execute(ctx, conn, releaseLocks(m.ID)))
	}, nil
}

func lock(ctx context.Context, conn *sql.Conn, m plan.Manifest) error {
	var locked sql.NullBool
	query := "SELECT GET_LOCK(" + databaseLock + ", 0) AND GET_LOCK(" + migrationLock(m.ID) + ", 1) IS NOT NULL"
	if err := conn.QueryRowContext(ctx, query).Scan(&locked); err != nil {
		return err
	}
	if !locked.Bool {
		return engine.ErrBusy
	}
	return nil
}

func execute(ctx context.Context, conn *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func isAbsent(err error) bool {
	const noSuchTable = 1146
	return errors.Is(err, sql.ErrNoRows) || dialect.MySQLNumber(err) == noSuchTable
}

// SetPace stores the settings that are not zero. The server counts lock timeouts in whole seconds.
func (Engine) SetPace(ctx context.Context, conn *sql.Conn, m plan.Manifest, pace engine.Pace) error {
	in := func(unit, d time.Duration) sql.NullInt64 {
		return sql.NullInt64{Int64: int64((max(d, 0) + unit - 1) / unit), Valid: d != 0}
	}
	const ms = time.Millisecond
	renumber := ""
	if m.Format > 1 {
		renumber = fmt.Sprintf(", renumber = %t", pace.Renumber)
	}
	_, err := conn.ExecContext(ctx, `UPDATE `+own(m.ID, controlTable)+`
		SET batch_ms = COALESCE(?, batch_ms), pause_ms = COALESCE(?, pause_ms), max_lag_ms = COALESCE(?, max_lag_ms),
			lock_timeout_s = COALESCE(?, lock_timeout_s), lock_wait_ms = COALESCE(?, lock_wait_ms)`+renumber+`
		WHERE id = 1`,
		in(ms, pace.BatchTime), in(ms, pace.Pause), in(ms, pace.MaxLag), in(time.Second, pace.LockTimeout),
		in(ms, pace.LockWait))
	if isAbsent(err) { // the first step has been undone
		return nil
	}
	return err
}
