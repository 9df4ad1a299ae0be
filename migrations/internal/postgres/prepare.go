package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"io/fs"
	"unicode/utf8"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// UndoesSwitch is true, since the switch keeps each key's sequence.
func (Engine) UndoesSwitch(plan.Manifest) bool { return true }

// Prepare implements engine.Engine.
func (e Engine) Prepare(ctx context.Context, db *sql.DB, m plan.Manifest, files fs.FS) error {
	state, err := e.State(ctx, db, m)
	if err != nil {
		return err
	}
	return dbconn.With(ctx, db, dialect.Postgres, dbconn.Postgres(), func(conn *sql.Conn) error {
		if err := checkSchema(ctx, conn); err != nil {
			return err
		}
		if state.Steps == 0 {
			if err := metadata.RefusePublished(ctx, conn, dialect.Postgres, "snowkey"); err != nil {
				return err
			}
		}
		if m.Format == 1 && state.Steps < m.Step(plan.Swap) {
			return checkFormat1Text(ctx, conn, files)
		}
		return nil
	})
}

// checkFormat1Text refuses files that were planned through a connection that was not UTF-8. Each character beyond ASCII
// became U+FFFD there, and the swap would put that in the user's views, policies and indexes.
func checkFormat1Text(ctx context.Context, conn *sql.Conn, files fs.FS) error {
	var isUTF8 bool
	const query = "SELECT bool_and(reset_val = 'UTF8') FROM pg_settings WHERE name IN ('client_encoding', 'server_encoding')"
	if err := conn.QueryRowContext(ctx, query).Scan(&isUTF8); err != nil || isUTF8 {
		return err
	}
	names, err := fs.Glob(files, "*.sql")
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if bytes.Contains(content, []byte(string(utf8.RuneError))) {
			return refusal.Problem{
				Object: name, Cause: "has text that an earlier snowkey misread, since the encoding here is not UTF8",
				Remedy: "run down, and plan again",
			}
		}
	}
	return nil
}

func checkSchema(ctx context.Context, db *sql.Conn) error {
	const query = `SELECT quote_ident(current_user), (
		SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE')
		FROM pg_namespace WHERE nspname = 'snowkey')`
	var role string
	var allowed sql.NullBool
	switch err := db.QueryRowContext(ctx, query).Scan(&role, &allowed); {
	case err != nil:
		return err
	case !allowed.Valid:
		return refusal.Problem{Object: "this database", Cause: "has no schema snowkey", Remedy: "run snowkey init --nodes A-B"}
	case !allowed.Bool:
		return refusal.Problem{Object: "role " + role, Cause: "lacks CREATE on schema snowkey",
			Remedy: "GRANT USAGE, CREATE ON SCHEMA snowkey TO " + role}
	}
	return nil
}
