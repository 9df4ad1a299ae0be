// Package readonly queries a production database without harming it. Every statement runs in a read-only
// transaction of its own, so no lock outlives it, and gives up rather than run long or queue for a lock.
package readonly

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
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

	conn    *dbconn.Session
	timeout time.Duration
	hints   string  // the limits, where only a statement can carry them
	scratch *sql.Tx // see [Session.Scratch]
}

// Open borrows a connection on which no statement runs for longer than timeout.
func Open(ctx context.Context, db *sql.DB, timeout time.Duration) (*Session, error) {
	if timeout < time.Millisecond {
		return nil, fmt.Errorf("the timeout is %s; it must be at least 1ms", timeout)
	}
	server, err := metadata.Describe(ctx, db)
	if err != nil {
		return nil, err
	}
	if server.Capabilities().Keyspaces {
		return openShard(ctx, db, server, timeout)
	}
	if err := server.RefuseLookalike("reading the catalog and measuring tables"); err != nil {
		return nil, err
	}
	var settings dbconn.Settings
	if can := server.Engine.Capabilities(); !can.LocalSettings && !can.Embedded {
		settings = dbconn.Standard(server.Engine).With(
			dbconn.Set("lock_wait_timeout", fmt.Sprint(lockWait.Seconds())),
			dbconn.Try("max_statement_time", fmt.Sprint(timeout.Seconds())),
			dbconn.Try("max_execution_time", fmt.Sprint(timeout.Milliseconds())))
	}
	conn, err := dbconn.Open(ctx, db, server.Engine, settings)
	if err != nil {
		return nil, err
	}
	return &Session{Engine: server.Engine, conn: conn, timeout: timeout}, nil
}

// Close returns the connection to its pool as it was found or, failing that, discards it.
func (s *Session) Close() {
	if s.scratch != nil {
		_ = s.scratch.Rollback() // a failed rollback ends the connection, which rolls back too
	}
	s.conn.Close()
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
	options := &sql.TxOptions{ReadOnly: true}
	if !s.Engine.Capabilities().Embedded {
		options.Isolation = sql.LevelReadCommitted // a default of SERIALIZABLE would make MySQL lock what it reads
	}
	return s.begin(ctx, options)
}

func (s *Session) begin(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	tx, err := s.conn.BeginTx(ctx, options)
	if err != nil || !s.Engine.Capabilities().LocalSettings {
		return tx, err
	}
	if _, err := tx.ExecContext(ctx, s.postgresLimits(lockWait)); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// postgresLimits last for one transaction, so they are safe behind PgBouncer. With row security off, a
// policy that would hide rows is an error rather than a wrong count.
func (s *Session) postgresLimits(lockWait time.Duration) string {
	return dbconn.Standard(dialect.Postgres).With(
		dbconn.Set("statement_timeout", fmt.Sprintf("'%d'", s.timeout.Milliseconds())),
		dbconn.Set("lock_timeout", fmt.Sprintf("'%d'", lockWait.Milliseconds())),
		dbconn.Set("row_security", "'off'"),
		dbconn.Set("max_parallel_workers_per_gather", "'0'"),
	).PostgresStatement(true)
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
