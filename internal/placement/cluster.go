// Package placement changes the shard map, and checks that rows are where it says.
//
// [Open] connects to every shard and finds the newest copy of the map. [Cluster.Set] works out the next version and
// refuses one that would lose sight of a row. [Cluster.Commit] writes it, in an order in which no bucket is ever on
// two shards. [Count] reads how a shard's rows fall into buckets.
package placement

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// adminLock is the PostgreSQL advisory lock that lets one command at a time work on a shard.
const adminLock = "1936617335, 5"

// Database is a shard, as the caller names it.
type Database struct {
	Name string
	DB   *sql.DB
}

// Member is a database that is a shard, or is to become one.
type Member struct {
	Database
	Version dialect.Version
	Session *dbconn.Session
	Catalog *catalog.Catalog
	// Stored is its copy of the map. It has version 0 if there is none.
	Stored shardmap.Stored

	engine   dialect.Engine
	settings metadata.Settings
}

// Cluster is every shard of one map.
type Cluster struct {
	Engine  dialect.Engine
	Members []*Member
	// Current is the newest copy of the map. Before the first, it has only a layout.
	Current shardmap.Map
}

// Open takes a connection to each database, which must include every shard in the map. The caller must call Close.
func Open(ctx context.Context, databases []Database) (*Cluster, error) {
	c, err := OpenSome(ctx, databases)
	if err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// OpenSome is [Open] for work that must go on while a shard is down, and that changes no map. It does not check that
// the databases belong together.
func OpenSome(ctx context.Context, databases []Database) (*Cluster, error) {
	if len(databases) == 0 {
		return nil, errors.New("there is no shard")
	}
	c := &Cluster{}
	for _, database := range databases {
		if err := c.add(ctx, database); err != nil {
			c.Close()
			return nil, fmt.Errorf("shard %s: %w", database.Name, err)
		}
	}
	return c, nil
}

// Read returns one database's copy of the map, or [shardmap.ErrNone]. It works through a pooler.
func Read(ctx context.Context, db metadata.Beginner) (stored shardmap.Stored, err error) {
	engine, err := metadata.Detect(ctx, db)
	if err != nil {
		return stored, err
	}
	err = metadata.InTx(ctx, db, engine, func(tx *metadata.Tx) error {
		stored, err = shardmap.Read(ctx, tx, engine)
		return err
	})
	return stored, err
}

// Close ends the sessions, and their locks with them.
func (c *Cluster) Close() {
	for _, m := range c.Members {
		if c.Engine == dialect.Postgres {
			// The server notices a closed connection a moment later, which the next command would not wait for.
			_, _ = m.Session.ExecContext(context.Background(), "SELECT pg_advisory_unlock_all()")
		}
		m.Session.Discard()
	}
}

// Member returns the named member, or nil.
func (c *Cluster) Member(name string) *Member {
	if at := slices.IndexFunc(c.Members, func(m *Member) bool { return m.Name == name }); at >= 0 {
		return c.Members[at]
	}
	return nil
}

func (c *Cluster) add(ctx context.Context, database Database) error {
	server, err := dialect.Describe(ctx, database.DB)
	if err != nil {
		return err
	}
	if err := server.RefuseLookalike("a shard map"); err != nil {
		return err
	}
	settings := dbconn.Standard(server.Engine)
	if server.Engine.IsMySQLFamily() {
		// The application queues behind a wait for the map's lock.
		settings = settings.With(dbconn.Set("innodb_lock_wait_timeout", "1"))
	}
	session, err := dbconn.Open(ctx, database.DB, server.Engine, settings)
	if err != nil {
		return err
	}
	m := &Member{Database: database, Version: server.Version, Session: session, engine: server.Engine}
	c.Members = append(c.Members, m)
	c.Engine = c.Members[0].engine
	if err := m.read(ctx); err != nil {
		return err
	}
	if len(c.Members) == 1 {
		c.Current.Layout = m.settings.Layout
	}
	if m.Stored.Map.Version > c.Current.Version {
		c.Current = m.Stored.Map
	}
	return nil
}

func (m *Member) read(ctx context.Context) (err error) {
	if err := m.claim(ctx); err != nil {
		return err
	}
	m.settings, err = metadata.Read(ctx, m.Session, m.engine)
	if err != nil && !errors.Is(err, idgen.ErrNotInstalled) {
		return err
	}
	hasTable, err := metadata.Applied(ctx, m.Session, m.engine, metadata.ShardsVersion)
	if err != nil {
		return err
	}
	if m.settings.Layout.MaxBucket() == 0 || !hasTable {
		return refusal.Problem{
			Object: "the database", Cause: "has not been set up with a layout that has buckets",
			Remedy: "run snowkey init --layout sharded --nodes A-B",
		}
	}
	if m.Stored, err = shardmap.Read(ctx, m.Session, m.engine); err != nil && !errors.Is(err, shardmap.ErrNone) {
		return err
	}
	return m.LoadCatalog(ctx)
}

// LoadCatalog reads the member's schema as it is now.
func (m *Member) LoadCatalog(ctx context.Context) (err error) {
	m.Catalog, err = catalog.Load(ctx, dbconn.On(m.Session), m.engine, nil)
	return err
}

// claim keeps other commands off a PostgreSQL shard, where a split lasts long. Elsewhere [Cluster.Commit] is enough.
func (m *Member) claim(ctx context.Context) error {
	if m.engine != dialect.Postgres {
		return nil
	}
	var claimed bool
	err := m.Session.QueryRowContext(ctx, "SELECT pg_try_advisory_lock("+adminLock+")").Scan(&claimed)
	if err != nil || claimed {
		return err
	}
	return refusal.Problem{
		Object: "the database", Cause: "is in use by another snowkey shards command, or is given twice",
		Remedy: "wait for that command to end, and give each database once",
	}
}

func (c *Cluster) check() error {
	var problems refusal.Problems
	first := c.Members[0]
	for i, m := range c.Members {
		object := "shard " + m.Name
		switch {
		case m.Stored.Name != "" && m.Stored.Name != m.Name:
			problems.Add(object, "leads to the database of shard "+m.Stored.Name, "mend its name or its address")
		case m.engine != first.engine:
			problems.Add(object, fmt.Sprintf("is on %s, and shard %s on %s", m.engine.Product(), first.Name,
				first.engine.Product()), "keep all shards on one engine")
		case m.settings.Layout != c.Current.Layout:
			problems.Add(object, fmt.Sprintf("has layout %s, and not %s", m.settings.Layout, c.Current.Layout),
				"give every shard the same with snowkey init")
		case m.Stored.Name != "" && c.Current.Index(m.Name) < 0:
			problems.Add(object, "is in another shard map", "give only the shards of one")
		case m.Stored.Map.Version == c.Current.Version && m.Stored.Name != "" && m.Stored.Map.Encode() != c.Current.Encode():
			problems.Add(object, "has another map of the same version", "give only the shards of one")
		}
		for _, other := range c.Members[:i] {
			if m.settings.FirstNode <= other.settings.LastNode && other.settings.FirstNode <= m.settings.LastNode {
				problems.Add(object, "shares nodes with shard "+other.Name+", so their IDs can collide",
					"give it a range of its own with snowkey init --nodes A-B")
			}
		}
	}
	for _, shard := range c.Current.Shards {
		if c.Member(shard.Name) == nil {
			problems.Add("shard "+shard.Name, "is in the map, and was not given", "add it to "+option.Shards)
		}
	}
	return problems.Err()
}
