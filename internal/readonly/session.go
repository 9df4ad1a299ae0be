// Package readonly queries a production database without harming it. Every statement runs in a read-only
// transaction of its own, so no lock outlives it, and gives up rather than run long or queue for a lock.
package readonly

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/kit"
)

// The defaults of the packages that read through a Session.
const (
	DefaultTimeout         = 30 * time.Second
	DefaultScanLimit int64 = 128 << 20
)

// lockWait is short because whoever asks for a lock later queues behind a waiter. It is also the least
// that MySQL accepts.
const lockWait = time.Second

// Session is one connection, borrowed from a pool. It is not safe for concurrent use.
type Session struct {
	Engine dialect.Engine

	conn    *sql.Conn
	timeout time.Duration
	restore string  // undoes the session's settings
	scratch *sql.Tx // see [Session.Scratch]
}

// Open borrows a connection on which no statement runs for longer than timeout.
func Open(ctx context.Context, db *sql.DB, timeout time.Duration) (*Session, error) {
	if timeout < time.Millisecond {
		return nil, fmt.Errorf("the timeout is %s; it must be at least 1ms", timeout)
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{conn: conn, timeout: timeout}
	if s.Engine, err = kit.Detect(ctx, conn); err == nil && s.Engine.IsMySQLFamily() {
		err = s.limitMySQL(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// limitMySQL sets limits for the whole session, since MySQL has no setting local to a transaction.
func (s *Session) limitMySQL(ctx context.Context) error {
	settings := map[string]float64{"lock_wait_timeout": lockWait.Seconds()}
	if s.Engine == dialect.MariaDB {
		settings["max_statement_time"] = s.timeout.Seconds()
	} else {
		settings["max_execution_time"] = float64(s.timeout.Milliseconds())
		settings["information_schema_stats_expiry"] = 0 // or sizes and counters are up to a day old
	}
	var set, undo []string
	for name, value := range settings {
		var old float64
		if err := s.conn.QueryRowContext(ctx, "SELECT @@SESSION."+name).Scan(&old); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		set = append(set, fmt.Sprintf("%s = %.15g", name, value))
		undo = append(undo, fmt.Sprintf("%s = %.15g", name, old))
	}
	s.restore = "SET SESSION " + strings.Join(undo, ", ")
	_, err := s.conn.ExecContext(ctx, "SET SESSION "+strings.Join(set, ", "))
	return err
}

// Close returns the connection to its pool as it was found or, failing that, discards it.
func (s *Session) Close() {
	if s.scratch != nil {
		_ = s.scratch.Rollback() // a failed rollback ends the connection, which rolls back too
	}
	if s.restore != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if _, err := s.conn.ExecContext(ctx, s.restore); err != nil {
			_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	_ = s.conn.Close()
}

// Scratch runs PostgreSQL statements in a transaction that is never committed. Later queries run inside
// it, read-only as ever, and see what the statements made. Nobody else does, even if the process is killed.
func (s *Session) Scratch(ctx context.Context, statements ...string) error {
	tx, err := s.conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	// Another session that makes the same objects has to finish first, so this wait may be long.
	statements = append([]string{s.postgresLimits(s.timeout)}, statements...)
	for _, statement := range append(statements, s.postgresLimits(lockWait), "SET TRANSACTION READ ONLY") {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			_ = tx.Rollback()
			return err
		}
	}
	s.scratch = tx
	return nil
}

// Analyze refreshes a table's statistics. It is the only write, and must come before [Session.Scratch].
func (s *Session) Analyze(ctx context.Context, table string) error {
	if s.Engine.IsMySQLFamily() {
		// MySQL reports most failures as rows.
		var name, operation, kind, message string
		err := s.conn.QueryRowContext(ctx, "ANALYZE NO_WRITE_TO_BINLOG TABLE "+table).
			Scan(&name, &operation, &kind, &message)
		if err == nil && strings.EqualFold(kind, "error") {
			return errors.New(message)
		}
		return err
	}
	tx, err := s.begin(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "ANALYZE "+table); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// Alive returns an error if the last failure was the session's or the context's, rather than one
// statement's.
func (s *Session) Alive(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.conn.PingContext(ctx); err != nil {
		return fmt.Errorf("the connection was lost: %w", err)
	}
	return nil
}

// BeginTx starts a transaction under the session's limits. It is read-only whatever the options say.
func (s *Session) BeginTx(ctx context.Context, _ *sql.TxOptions) (*sql.Tx, error) {
	return s.begin(ctx, &sql.TxOptions{ReadOnly: true})
}

func (s *Session) begin(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	tx, err := s.conn.BeginTx(ctx, options)
	if err != nil || s.Engine != dialect.Postgres {
		return tx, err
	}
	if _, err := tx.ExecContext(ctx, s.postgresLimits(lockWait)); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// postgresLimits last for one transaction, so they are safe behind PgBouncer. With row security off, a
// policy that would hide rows is an error rather than a wrong count. Compiling a batch takes far longer
// than running it.
func (s *Session) postgresLimits(lockWait time.Duration) string {
	return fmt.Sprintf(`SELECT set_config('statement_timeout', '%d', true), set_config('lock_timeout', '%d', true),
		set_config('row_security', 'off', true), set_config('jit', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true)`, s.timeout.Milliseconds(), lockWait.Milliseconds())
}

// isolate starts the transaction, or the savepoint, that holds one query's locks until release.
func (s *Session) isolate(ctx context.Context) (tx *sql.Tx, release func(), err error) {
	if s.scratch == nil {
		tx, err = s.BeginTx(ctx, nil)
		return tx, func() { _ = tx.Rollback() }, err
	}
	_, err = s.scratch.ExecContext(ctx, "SAVEPOINT probe")
	return s.scratch, func() { _, _ = s.scratch.ExecContext(ctx, "ROLLBACK TO probe; RELEASE probe") }, err
}
