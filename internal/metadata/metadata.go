// Package metadata reads snowkey's own tables, which package migrations/schema installs. It links no driver
// and no goose.
package metadata

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/sqltext"
)

// The migration files that others depend on, by version.
const (
	LeasesVersion    = 1
	GeneratorVersion = 2
	MergeVersion     = 3
	GuardVersion     = 4 // only MySQL has it
	ShardsVersion    = 5
	BucketsVersion   = 6
	ConstantsVersion = 7 // only PostgreSQL has it
)

// IsGeneratorFile reports whether a database that has only leases goes without a migration file.
func IsGeneratorFile(version int64) bool {
	return slices.Contains([]int64{GeneratorVersion, GuardVersion, BucketsVersion, ConstantsVersion}, version)
}

// IsShardingFile reports whether a database whose layout has no buckets goes without a migration file.
func IsShardingFile(version int64) bool { return version == ShardsVersion || version == BucketsVersion }

// The values of a node's purpose. A later release may add others: a change of range leaves any that it
// does not know as it is, and no lease takes such a node.
const (
	PurposeLease    = "lease"    // in the range, and for leases
	PurposeOutside  = "outside"  // was for leases, and has left the range
	PurposeDatabase = "database" // is or was the in-database generator's; never leased again
)

// Settings is what `snowkey init` recorded.
type Settings struct {
	Layout              idgen.Layout
	FirstNode, LastNode int64
}

// GeneratorNode returns the node that is kept for the in-database generator. SQLite has none.
func (s Settings) GeneratorNode() int64 { return s.FirstNode }

// Table returns the name of one of snowkey's tables or functions, ready for a statement.
func Table(engine dialect.Engine, name string) string {
	if engine.Capabilities().Schemas {
		return "snowkey." + name
	}
	return "snowkey_" + name
}

// Read returns the database's settings. If it lacks snowkey's tables, or has no range yet, the error matches
// [idgen.ErrNotInstalled], and a transaction that db is in stays usable.
func Read(ctx context.Context, db dialect.RowQuerier, engine dialect.Engine) (Settings, error) {
	var s Settings
	var layout string
	found, err := ReadRow(ctx, db, engine, "settings", "SELECT layout, first_node, last_node FROM %s",
		&layout, &s.FirstNode, &s.LastNode)
	if err != nil {
		return Settings{}, fmt.Errorf("read snowkey's settings: %w", err)
	}
	if !found {
		return Settings{}, fmt.Errorf("%w: the database has no node range; run snowkey init --nodes A-B",
			idgen.ErrNotInstalled)
	}
	if s.Layout, err = idgen.ParseLayout(layout); err != nil {
		return Settings{}, fmt.Errorf("read snowkey's settings: %w", err)
	}
	return s, nil
}

// routineProbes name a function of each file that has any, and draw no ID.
var routineProbes = map[int64]string{
	GeneratorVersion: "SELECT snowkey_max_id(NULL)",
	BucketsVersion:   "SELECT snowkey_next_id_in(0) FROM DUAL WHERE FALSE",
}

// Applied reports whether the migration file of this version has run, such as [GeneratorVersion].
func Applied(ctx context.Context, db dialect.RowQuerier, engine dialect.Engine, version int64) (bool, error) {
	query := fmt.Sprintf("SELECT version FROM %%s WHERE version = %d", version)
	found, err := ReadRow(ctx, db, engine, "migrations", query, new(int64))
	if err != nil {
		return false, fmt.Errorf("read snowkey's version table: %w", err)
	}
	probe, hasRoutines := routineProbes[version]
	if found && hasRoutines && engine.Capabilities().DumpsOmitRoutines {
		// mysqldump keeps the version's row but, unless told otherwise, not its functions. The catalog would hide
		// them from an account that may not call them, while a call fails differently for each cause.
		const noSuchFunction = 1305
		err := db.QueryRowContext(ctx, probe).Scan(new(sql.NullInt64))
		found = dialect.MySQLNumber(err) != noSuchFunction
	}
	return found, nil
}

// ReadRow runs a query whose %s stands for the table, and takes a missing table for an empty one.
func ReadRow(
	ctx context.Context, db dialect.RowQuerier, engine dialect.Engine, table, query string, dest ...any,
) (found bool, err error) {
	if engine.Capabilities().ErrorsAbort {
		const exists = "SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'snowkey' AND tablename = $1)"
		if err := db.QueryRowContext(ctx, exists, table).Scan(&found); err != nil || !found {
			return false, err
		}
	}
	err = db.QueryRowContext(ctx, fmt.Sprintf(query, Table(engine, table))).Scan(dest...)
	if errors.Is(err, sql.ErrNoRows) || isMissingTable(err, Table(engine, table)) {
		return false, nil
	}
	return err == nil, err
}

func isMissingTable(err error, table string) bool {
	if err == nil {
		return false
	}
	const noSuchTable = 1146
	// Neither SQLite nor vtgate, for a table that is not in the VSchema, has a number for it.
	return dialect.MySQLNumber(err) == noSuchTable ||
		strings.Contains(err.Error(), "no such table") || strings.Contains(err.Error(), "table "+table+" not found")
}

// Statement returns a statement on snowkey's tables for an engine. It is written with PostgreSQL's names for them,
// such as snowkey.nodes, and with a ? for each parameter. It holds no text of a user's.
func Statement(engine dialect.Engine, statement string) string {
	return sqltext.Bind(engine, strings.ReplaceAll(statement, "snowkey.", Table(engine, "")))
}
