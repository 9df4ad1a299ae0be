package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
)

// pendingFiles returns the versions of the files that the database lacks, in order.
func pendingFiles(
	ctx context.Context, tx *metadata.Tx, server dialect.Server, layout idgen.Layout, leasesOnly bool,
) ([]int64, error) {
	entries, err := fs.ReadDir(files, "sql/"+string(tx.Engine))
	if err != nil {
		return nil, err
	}
	var pending []int64
	for _, entry := range entries {
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			return nil, err
		}
		if leasesOnly && metadata.IsGeneratorFile(version) {
			continue
		}
		// Behind vtgate there is no generator, merge or shard map of snowkey's.
		if server.Capabilities().Keyspaces && version != metadata.LeasesVersion {
			continue
		}
		// An application that does not shard must not need new privileges to start after an upgrade.
		if layout.MaxBucket() == 0 && metadata.IsShardingFile(version) {
			continue
		}
		applied, err := metadata.Applied(ctx, tx, tx.Engine, version)
		if err != nil {
			return nil, err
		}
		if !applied {
			pending = append(pending, version)
		}
	}
	return pending, nil
}

// migrate runs files.
//
// goose only runs them. Its lockers hold a session, which PgBouncer does not keep, or a second connection,
// and its version table would not know of files that ran from a user's folder. So each file is safe to run
// from many sessions at once, and writes its own row in the version table.
func migrate(ctx context.Context, db *sql.DB, server dialect.Server, versions []int64) error {
	for _, version := range versions {
		if err := runFile(ctx, db, server, version); err != nil && !canDoWithout(version, err) {
			return fmt.Errorf("run snowkey's migration file %d: %w", version, explain(err))
		}
	}
	return nil
}

// canDoWithout reports whether a file only improves a working generator, and failed for want of a privilege or a lock that
// the generator has never needed. An application must not fail to start for that.
func canDoWithout(version int64, err error) bool {
	const insufficientPrivilege = "42501"
	switch version {
	case metadata.GuardVersion: // `snowkey init` says if it is missing
		return dialect.MySQLNumber(err) != 0
	case metadata.ConstantsVersion:
		return dialect.SQLState(err) == insufficientPrivilege
	}
	return false
}

func runFile(ctx context.Context, db *sql.DB, server dialect.Server, version int64) error {
	fsys, err := Files(Engine(server.Engine))
	if err != nil {
		return err
	}
	session := &fileSession{engine: server.Engine}
	if server.Engine.IsMySQLFamily() && server.Lookalike == "" {
		session.settings = dbconn.Standard(server.Engine)
	}
	if version == metadata.GuardVersion { // every draw queues behind its wait for a lock
		session.settings = session.settings.With(dbconn.Set("lock_wait_timeout", "1"))
	}
	provider, err := goose.NewProvider(gooseDialect(server.Engine), db, fsys,
		goose.WithDisableGlobalRegistry(true), goose.WithDisableVersioning(true), goose.WithSessionLocker(session))
	if err != nil {
		return err
	}
	_, err = provider.ApplyVersion(ctx, version, true)
	return err
}

// fileSession sets up the connection that a file runs on, since MySQL's routines keep the settings of their creation.
// It is a SessionLocker only because that is how goose shows its connection.
type fileSession struct {
	engine   dialect.Engine
	settings dbconn.Settings
	restore  dbconn.Restore
}

func (s *fileSession) SessionLock(ctx context.Context, conn *sql.Conn) (err error) {
	s.restore, err = dbconn.Apply(ctx, conn, s.engine, s.settings)
	return err
}

func (s *fileSession) SessionUnlock(_ context.Context, conn *sql.Conn) error {
	dbconn.Release(conn, s.restore)
	return nil
}

func gooseDialect(engine dialect.Engine) goose.Dialect {
	switch engine {
	case dialect.Postgres:
		return goose.DialectPostgres
	case dialect.SQLite:
		return goose.DialectSQLite3
	default:
		return goose.DialectMySQL
	}
}

// explain strips goose's wrapping from the server's error, and adds the way forward where one is known.
func explain(err error) error {
	var partial *goose.PartialError
	if errors.As(err, &partial) {
		err = partial.Err
	}
	const routineDenied, needsSuper = 1044, 1419
	if number := dialect.MySQLNumber(err); number == routineDenied || number == needsSuper {
		return fmt.Errorf("%w; the generator's functions need CREATE ROUTINE and, with the binary log on, SUPER or "+
			"log_bin_trust_function_creators=1; leases need neither ("+option.LeasesOnly+")", err)
	}
	return err
}
