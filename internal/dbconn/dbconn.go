// Package dbconn gives snowkey a session whose settings it knows.
//
// A server, a database, a role and a DSN can each change a session's encoding, time zone, SQL mode, timeouts and much
// else. settings.go lists every one that could change what snowkey's statements do, and the value that they need.
// Sessions opened here, and the migration files, take them from that one list.
//
// A borrowed connection goes back to its pool as it was found, or not at all.
package dbconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Standard returns every setting that snowkey needs of an engine. SQLite has none.
func Standard(engine dialect.Engine) Settings {
	switch {
	case engine == dialect.Postgres:
		return Postgres().With(PostgresOutput()...)
	case engine.IsMySQLFamily():
		return MySQLText().With(MySQL()...)
	}
	return nil
}

// Session is a connection, borrowed from a pool, with settings that last until Close. On PostgreSQL it cannot be had
// through a pooler in transaction mode: there, begin each transaction with [Settings.PostgresStatement].
type Session struct {
	*sql.Conn
	restore Restore
}

// Restore puts a session's settings back.
type Restore func(context.Context) error

// Open borrows a connection and applies the settings. The caller must call Close or Discard.
func Open(ctx context.Context, db *sql.DB, engine dialect.Engine, settings Settings) (*Session, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	restore, err := Apply(ctx, conn, engine, settings)
	if err != nil {
		return nil, err
	}
	return &Session{Conn: conn, restore: restore}, nil
}

// With lends work a session.
func With(ctx context.Context, db *sql.DB, engine dialect.Engine, settings Settings, work func(*sql.Conn) error) error {
	s, err := Open(ctx, db, engine, settings)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s.Conn)
}

// Close gives the connection back.
func (s *Session) Close() {
	Release(s.Conn, s.restore)
	_ = s.Conn.Close() // fails only if it has been discarded
}

// Discard ends the connection, and with it any lock or transaction that it holds.
func (s *Session) Discard() {
	Spoil(s.Conn)
	_ = s.Conn.Close()
}

// Release restores a connection, even after its work was cancelled. One that cannot be restored is spoiled.
func Release(conn *sql.Conn, restore Restore) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if restore(ctx) != nil {
		Spoil(conn)
	}
}

// Spoil closes a connection, and keeps it out of its pool.
func Spoil(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // returns that same error
}

// Apply changes a session's settings. Restore also undoes any later change to the same variables, or to those in
// alsoRestore. After an error the session's settings are unknown, so the connection is spoiled.
func Apply(
	ctx context.Context, conn *sql.Conn, engine dialect.Engine, settings Settings, alsoRestore ...string,
) (restore Restore, err error) {
	switch {
	case len(settings) == 0:
		return func(context.Context) error { return nil }, nil
	case engine == dialect.Postgres:
		restore, err = applyPostgres(ctx, conn, settings, alsoRestore)
	default:
		restore, err = applyMySQL(ctx, conn, settings, alsoRestore)
	}
	if err != nil {
		Spoil(conn)
		return nil, fmt.Errorf("set up the session: %w", err)
	}
	return restore, nil
}

func applyPostgres(ctx context.Context, conn *sql.Conn, settings Settings, alsoRestore []string) (Restore, error) {
	// The old values travel as hexadecimal, since the encoding is one of them.
	query := `SELECT pg_catalog.encode(pg_catalog.convert_to(pg_catalog.jsonb_object_agg(
		name, pg_catalog.current_setting(name, true))::text, pg_catalog.getdatabaseencoding()), 'hex')
		FROM pg_catalog.unnest('{` + strings.Join(slices.Concat(settings.Names(), alsoRestore), ",") + `}'::text[]) name`
	var before string
	if err := conn.QueryRowContext(ctx, query).Scan(&before); err != nil {
		return nil, err
	}
	restore := func(ctx context.Context) error {
		_, err := conn.ExecContext(ctx, `SELECT pg_catalog.set_config(key, value, false)
			FROM pg_catalog.jsonb_each_text(pg_catalog.convert_from(
				pg_catalog.decode('`+before+`', 'hex'), pg_catalog.getdatabaseencoding())::jsonb)
			WHERE value IS NOT NULL`)
		return err
	}
	_, err := conn.ExecContext(ctx, settings.PostgresStatement(false))
	return restore, err
}

// applyMySQL keeps the old values on the server, in user variables, where they keep their types.
func applyMySQL(ctx context.Context, conn *sql.Conn, settings Settings, alsoRestore []string) (Restore, error) {
	required, optional := settings.Split()
	for _, name := range alsoRestore {
		optional = append(optional, Try(name, "@@session."+name))
	}
	if err := saveAndSet(ctx, conn, required); err != nil {
		return nil, err
	}
	// Under completion_type CHAIN, the connection's last COMMIT has begun another transaction.
	if _, err := conn.ExecContext(ctx, "COMMIT"); err != nil {
		return nil, err
	}
	present, err := thosePresent(ctx, conn, optional)
	if err != nil {
		return nil, err
	}
	restore := func(ctx context.Context) error {
		var assignments []string
		for _, s := range slices.Concat(required, present) {
			assignments = append(assignments, "@@session."+s.Name+" = "+savedValue(s))
		}
		_, err := conn.ExecContext(ctx, "SET "+strings.Join(assignments, ", "))
		return err
	}
	return restore, saveAndSet(ctx, conn, present)
}

// savedValue names a user variable, in at most the 64 characters that one may have.
func savedValue(s Setting) string { return fmt.Sprintf("@snowkey_saved_%.50s", s.Name) }

func saveAndSet(ctx context.Context, conn *sql.Conn, settings Settings) error {
	if len(settings) == 0 {
		return nil
	}
	var assignments []string
	for _, s := range settings {
		assignments = append(assignments, savedValue(s)+" = @@session."+s.Name, "@@session."+s.Name+" = "+s.Value)
	}
	_, err := conn.ExecContext(ctx, "SET "+strings.Join(assignments, ", "))
	return err
}

// thosePresent returns the settings whose variables this server has.
func thosePresent(ctx context.Context, conn *sql.Conn, settings Settings) (Settings, error) {
	if len(settings) == 0 {
		return nil, nil
	}
	names := settings.Names()
	rows, err := conn.QueryContext(ctx, "SHOW VARIABLES WHERE variable_name IN ('"+strings.Join(names, "', '")+"')")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var present Settings
	for rows.Next() {
		var name string
		if err := rows.Scan(&name, new(sql.RawBytes)); err != nil {
			return nil, err
		}
		present = append(present, settings[slices.Index(names, name)])
	}
	return present, rows.Err()
}
