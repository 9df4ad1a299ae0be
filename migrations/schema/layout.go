package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// A change of layout leaves a row in the table of nodes that is no node. Its reservation is the time up to which
// the new layout's IDs are off limits, and nodes that join the range later start from it.
const (
	floorNode     = -1
	purposeLayout = "layout"
)

// maxFloorAhead is how far past the clock a new layout may have to start: two of the longest ticks.
const maxFloorAhead = 2048 * time.Millisecond

func layoutFloor(known []metadata.Node) time.Time {
	if n, found := findNode(known, floorNode); found {
		return n.ReservedThrough
	}
	return time.UnixMilli(0)
}

// ChangeLayout gives a database that has snowkey another layout, and a range of nodes that fits it. If the database
// has that layout already, it does nothing.
//
// It is allowed if every new ID will be above every old one, as from js to twitter or between twitter and dense, or
// if there is no old one. Old IDs are those of the database's leases, its generator and merges, and those that it
// finds as primary keys. Otherwise the error matches [idgen.ErrLayoutMismatch], or [idgen.ErrLiveLease] while a
// generator holds a node. It cannot see or stop a generator with a fixed node, and it changes no other shard.
//
// Old IDs stay valid, but only among twitter, dense and sharded do they still decode to their times. After a change
// to a layout with buckets, call [Install] to add what sharding needs.
func ChangeLayout(ctx context.Context, db *sql.DB, layout idgen.Layout, nodes Range) error {
	err := nodes.check()
	if err == nil {
		err = metadata.Retry(ctx, func() error { return changeLayout(ctx, db, layout, nodes) })
	}
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	return nil
}

func changeLayout(ctx context.Context, db *sql.DB, layout idgen.Layout, nodes Range) error {
	server, err := metadata.Describe(ctx, db)
	if err != nil {
		return err
	}
	engine := server.Engine
	var before metadata.Snapshot
	err = metadata.InTx(ctx, db, engine, func(tx *metadata.Tx) (err error) {
		before, err = tx.Snapshot(ctx)
		return err
	})
	if err != nil || before.Layout == layout {
		return err
	}
	if err := server.RefuseLookalike("a change of layout"); err != nil {
		return err
	}
	if err := checkUsable(layout, nodes, before.Now); err != nil {
		return err
	}
	if err := refuseShard(ctx, db, engine); err != nil {
		return err
	}
	stored, err := highestStoredID(ctx, db, before)
	if err != nil {
		return err
	}
	return metadata.OnDurableConn(ctx, db, engine, func(conn *sql.Conn) error {
		return betweenDraws(ctx, conn, server, func() error {
			return metadata.InTx(ctx, conn, engine, func(tx *metadata.Tx) error { return setLayout(ctx, tx, layout, nodes, stored) })
		})
	})
}

func setLayout(ctx context.Context, tx *metadata.Tx, layout idgen.Layout, nodes Range, stored oldID) error {
	if err := lockNodes(ctx, tx); err != nil {
		return err
	}
	if err := execAll(ctx, tx, stopDraws(tx.Engine)); err != nil {
		return err
	}
	old, err := tx.Snapshot(ctx)
	if err != nil || old.Layout == layout {
		return err
	}
	if err := refuseLiveLeases(old.Nodes, old.Now); err != nil {
		return err
	}
	counter, err := readCounter(ctx, tx, old.Layout)
	if err != nil {
		return err
	}
	floor, err := floorAbove(highestIssuedID(old, counter).orHigher(stored), old, layout)
	if err != nil {
		return err
	}
	if err := counter.checkGoesOn(tx.Engine, layout, floor); err != nil {
		return err
	}

	// A new version fails any take that has read the old layout and is yet to write.
	table := metadata.Table(tx.Engine, "nodes")
	statements := []string{fmt.Sprintf("UPDATE %s SET holder = '', version = version + 1, reserved_through_ms = %d "+
		"WHERE node >= %d", table, floor.UnixMilli(), floorNode)}
	known := slices.Clone(old.Nodes)
	if _, found := findNode(known, floorNode); !found && floor.UnixMilli() > 0 {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (node, purpose, reserved_through_ms) "+
			"VALUES (%d, '%s', %d)", table, floorNode, purposeLayout, floor.UnixMilli()))
		known = slices.Insert(known, 0, metadata.Node{Record: idgen.Record{Node: floorNode}})
	}
	for i := range known {
		known[i].ReservedThrough = floor
	}
	if tx.Engine == dialect.Postgres {
		// Unlike DELETE, TRUNCATE hides the old layout from a transaction with an older snapshot too.
		statements = append(statements, "TRUNCATE snowkey.settings", "ALTER SEQUENCE IF EXISTS snowkey.counter RESTART")
	}
	return execAll(ctx, tx, slices.Concat(statements,
		nodeStatements(tx.Engine, nodes, known), settingsStatements(tx.Engine, nodes, layout, known)))
}

// floorAbove returns the time after whose tick a layout may issue. It is the Unix epoch if there is no old ID.
func floorAbove(highest oldID, old metadata.Snapshot, layout idgen.Layout) (time.Time, error) {
	if highest.id == 0 {
		return time.UnixMilli(0), nil
	}
	parts, err := layout.Decode(highest.id)
	if err != nil || parts.Time.After(old.Now.Add(maxFloorAhead)) {
		first, _ := layout.FirstID(old.Now) // checkUsable has seen that there is one
		return time.Time{}, fmt.Errorf("%w: the database uses layout %s, and %s IDs up to %d; those of layout %s "+
			"start at %d, so they would sort first and could repeat them; keep the layout",
			idgen.ErrLayoutMismatch, old.Layout, highest.source, highest.id, layout, first)
	}
	if parts.Time.After(old.Now) {
		return parts.Time, nil
	}
	return old.Now, nil
}

// refuseShard refuses a database that is in a shard map, whose buckets are those of its layout.
func refuseShard(ctx context.Context, db *sql.DB, engine dialect.Engine) error {
	return metadata.InTx(ctx, db, engine, func(tx *metadata.Tx) error {
		stored, err := shardmap.Read(ctx, tx, engine)
		if errors.Is(err, shardmap.ErrNone) {
			return nil
		}
		if err != nil {
			return err
		}
		return fmt.Errorf("%w: the database is shard %s, and its rows are placed by the buckets of layout %s; "+
			"keep the layout", idgen.ErrLayoutMismatch, stored.Name, stored.Map.Layout)
	})
}
