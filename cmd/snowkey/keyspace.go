package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// keyspaceShard is a shard of a Vitess keyspace, with a pool that reaches it alone, still through vtgate.
type keyspaceShard struct {
	vitess.Shard
	dsn dsn.DSN
	db  *sql.DB
}

type keyspaceShards []keyspaceShard

// readTarget returns what db leads to behind vtgate, or the zero value on any other server.
func readTarget(ctx context.Context, db *sql.DB) (vitess.Target, error) {
	server, err := metadata.Describe(ctx, db)
	if err != nil || !server.Capabilities().Keyspaces {
		return vitess.Target{}, err
	}
	return vitess.ReadTarget(ctx, dbconn.On(db))
}

// openKeyspace connects to each shard of the keyspace that db leads to. There is none if db is one database, as it is
// when its DSN names a shard. The caller closes them.
func openKeyspace(ctx context.Context, d dsn.DSN, db *sql.DB) (keyspaceShards, error) {
	target, err := readTarget(ctx, db)
	if err != nil || target.Keyspace == "" || target.Shard != "" {
		return nil, err
	}
	serving, err := vitess.ReadShards(ctx, dbconn.On(db), target.Keyspace)
	if err != nil {
		return nil, err
	}
	var shards keyspaceShards
	for _, shard := range serving {
		target.Shard = shard.Name
		one := d.WithDatabase(target.String())
		pool, err := dsn.Open(ctx, one)
		if err != nil {
			shards.close()
			return nil, err
		}
		shards = append(shards, keyspaceShard{shard, one, pool})
	}
	return shards, nil
}

func (shards keyspaceShards) close() {
	for _, shard := range shards {
		_ = shard.db.Close() // nothing was written
	}
}

// recordedLayoutOr returns the database's layout, or the given one if init has not run there.
func recordedLayoutOr(ctx context.Context, db *sql.DB, given idgen.Layout) (idgen.Layout, error) {
	engine, err := metadata.Detect(ctx, db)
	if err != nil {
		return given, err
	}
	settings, err := metadata.Read(ctx, db, engine)
	if errors.Is(err, idgen.ErrNotInstalled) {
		return given, nil
	}
	return settings.Layout, err
}
