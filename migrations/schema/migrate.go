package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/kit"
)

// migrate runs the files that the database lacks.
//
// goose only runs them. Its lockers hold a session, which PgBouncer does not keep, or a second connection,
// and its version table would not know of files that ran from a user's folder. So each file is safe to run
// from many sessions at once, and writes its own row in the version table.
func migrate(ctx context.Context, db *sql.DB, engine dialect.Engine, leasesOnly bool) error {
	fsys, err := Files(Engine(engine))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(gooseDialect(engine), db, fsys,
		goose.WithDisableGlobalRegistry(true), goose.WithDisableVersioning(true))
	if err != nil {
		return err
	}
	for _, source := range provider.ListSources() {
		if leasesOnly && source.Version == kit.GeneratorVersion {
			continue
		}
		var applied bool
		err := kit.InTx(ctx, db, engine, func(tx *kit.Tx) (err error) {
			applied, err = kit.Applied(ctx, tx, engine, source.Version)
			return err
		})
		if err != nil {
			return err
		}
		if applied {
			continue
		}
		if _, err := provider.ApplyVersion(ctx, source.Version, true); err != nil {
			return fmt.Errorf("run %s: %w", path.Base(source.Path), explain(err))
		}
	}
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
	if partial, ok := errors.AsType[*goose.PartialError](err); ok {
		err = partial.Err
	}
	const routineDenied, needsSuper = 1044, 1419
	if number := dialect.MySQLNumber(err); number == routineDenied || number == needsSuper {
		return fmt.Errorf("%w; the generator's functions need CREATE ROUTINE and, with the binary log on, SUPER or "+
			"log_bin_trust_function_creators=1; leases need neither (snowkey init --leases-only, or schema.LeasesOnly)", err)
	}
	return err
}
