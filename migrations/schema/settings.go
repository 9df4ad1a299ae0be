package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
)

// change is what a request comes to, given what the database holds.
type change struct {
	needed bool
	isMove bool // the database has another range
	layout idgen.Layout
}

// planChange refuses a request that no waiting would make possible.
func planChange(ctx context.Context, tx *metadata.Tx, nodes Range, stated *idgen.Layout) (change, error) {
	current, err := metadata.Read(ctx, tx, tx.Engine)
	c := change{needed: true, isMove: err == nil, layout: current.Layout}
	switch {
	case errors.Is(err, idgen.ErrNotInstalled):
		if stated != nil {
			c.layout = *stated
		}
	case err != nil:
		return change{}, err
	case stated != nil && *stated != current.Layout:
		return change{}, fmt.Errorf("%w: the database uses layout %s, and %s was stated; keep its layout, "+
			"or change it with ChangeLayout", idgen.ErrLayoutMismatch, current.Layout, stated)
	case nodes == NodeRange(current.FirstNode, current.LastNode):
		return change{layout: current.Layout}, nil
	}

	now, err := tx.Now(ctx)
	if err != nil {
		return change{}, err
	}
	return c, checkUsable(c.layout, nodes, now)
}

func checkUsable(layout idgen.Layout, nodes Range, now time.Time) error {
	if layout.MaxNode() == 0 {
		return fmt.Errorf("%w: layout %s has no node bits, so it can only decode", ErrBadRange, layout)
	}
	if err := nodes.checkFits(layout); err != nil {
		return err
	}
	if _, err := layout.FirstID(now); err != nil {
		return fmt.Errorf("layout %s has no IDs for the time on the database's clock: %w", layout, err)
	}
	return nil
}

// setRange records the layout and the range.
func setRange(ctx context.Context, tx *metadata.Tx, nodes Range, stated *idgen.Layout) error {
	if err := lockNodes(ctx, tx); err != nil {
		return err
	}
	c, err := planChange(ctx, tx, nodes, stated)
	if err != nil || !c.needed {
		return err
	}
	known, err := tx.Nodes(ctx)
	if err != nil {
		return err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	if err := refuseLiveLeases(known, now); err != nil {
		return err
	}
	return execAll(ctx, tx, append(
		nodeStatements(tx.Engine, nodes, known),
		settingsStatements(tx.Engine, nodes, c.layout, known)...))
}

// lockNodes makes changes of range or layout take turns, with each other and with leases.
func lockNodes(ctx context.Context, tx *metadata.Tx) error {
	// Writing a row is the one lock that every engine has, and that PgBouncer cannot part from its transaction.
	// It comes first so that MySQL's snapshot, and SQLite's, are taken after the wait.
	lock := fmt.Sprintf("UPDATE %s SET version = version WHERE version = %d",
		metadata.Table(tx.Engine, "migrations"), metadata.LeasesVersion)
	if tx.Engine.IsMySQLFamily() { // vtgate lets nothing assign to the column that routes a table
		lock = fmt.Sprintf("SELECT version FROM %s WHERE version = %d LIMIT 1 FOR UPDATE",
			metadata.Table(tx.Engine, "migrations"), metadata.LeasesVersion)
	}
	// With every node locked too, a lease is either seen below or comes after the change.
	// The conditions on keys, here and below, are for sessions with sql_safe_updates.
	statements := []string{lock, "UPDATE " + metadata.Table(tx.Engine, "nodes") + " SET version = version WHERE node >= 0"}
	if tx.Engine.Capabilities().SessionCanRelaxCommits {
		statements = append(statements, "SET LOCAL synchronous_commit = on")
	}
	return execAll(ctx, tx, statements)
}

func refuseLiveLeases(known []metadata.Node, now time.Time) error {
	live := slices.DeleteFunc(slices.Clone(known), func(n metadata.Node) bool { return !n.LiveAt(now) })
	if len(live) == 0 {
		return nil
	}
	last := slices.MaxFunc(live, func(a, b metadata.Node) int { return a.ReservedThrough.Compare(b.ReservedThrough) })
	remaining := last.ReservedThrough.Sub(now).Truncate(time.Second) + time.Second
	return fmt.Errorf("the range and the layout cannot change while %w (%d in all): %q holds node %d for another %s; "+
		"stop the generators that use this database, or on a clone wait that long",
		idgen.ErrLiveLease, len(live), last.Holder, last.Node, remaining)
}

// nodeStatements gives each node its purpose under the new range. No record is ever reset or removed.
func nodeStatements(engine dialect.Engine, nodes Range, known []metadata.Node) []string {
	table := metadata.Table(engine, "nodes")
	var rows []string
	floor := layoutFloor(known).UnixMilli()
	for node := nodes.first; node <= nodes.last; node++ {
		if _, found := findNode(known, node); !found {
			rows = append(rows, fmt.Sprintf("(%d, '%s', %d)", node, metadata.PurposeLease, floor))
		}
	}
	var statements []string
	for chunk := range slices.Chunk(rows, 1000) {
		statements = append(statements,
			"INSERT INTO "+table+" (node, purpose, reserved_through_ms) VALUES "+strings.Join(chunk, ", "))
	}
	statements = append(statements, fmt.Sprintf(
		"UPDATE %s SET purpose = CASE WHEN node BETWEEN %d AND %d THEN '%[4]s' ELSE '%[5]s' END "+
			"WHERE node >= 0 AND purpose IN ('%[4]s', '%[5]s')",
		table, nodes.first, nodes.last, metadata.PurposeLease, metadata.PurposeOutside))
	if engine.Capabilities().Routines {
		// For good: nothing records how far that generator got, so no lease could know its floor.
		statements = append(statements,
			fmt.Sprintf("UPDATE %s SET purpose = '%s' WHERE node = %d", table, metadata.PurposeDatabase, nodes.first))
	}
	return statements
}

func settingsStatements(engine dialect.Engine, nodes Range, layout idgen.Layout, known []metadata.Node) []string {
	epoch, unit := layout.Epoch().UnixMilli(), layout.Unit().Milliseconds()
	maxTick := (layout.End().UnixMilli()-epoch)/unit - 1
	var minTick int64
	first, _ := findNode(known, nodes.first)
	if taken := max(first.ReservedThrough.UnixMilli(), layoutFloor(known).UnixMilli()); taken > 0 && taken >= epoch {
		minTick = (taken-epoch)/unit + 1
	}
	timeShift, nodeShift, sequenceShift := layout.Shifts()
	table := metadata.Table(engine, "settings")
	statements := []string{
		"DELETE FROM " + table + " WHERE id = 1",
		fmt.Sprintf("INSERT INTO %s (id, layout, first_node, last_node, epoch_ms, unit_ms, time_shift, node_shift, "+
			"sequence_shift, max_sequence, max_tick, min_tick) VALUES (1, %s, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d)",
			table, engine.Literal(layout.String()), nodes.first, nodes.last, epoch, unit, timeShift, nodeShift,
			sequenceShift, layout.MaxSequence(), maxTick, minTick),
	}
	if engine == dialect.Postgres {
		// The generator reads the row often, and autovacuum never analyzes so small a table.
		statements = append(statements, "ANALYZE "+table)
	}
	return statements
}

func findNode(known []metadata.Node, node int64) (metadata.Node, bool) {
	i, found := slices.BinarySearchFunc(known, node, func(n metadata.Node, node int64) int { return cmp.Compare(n.Node, node) })
	if !found {
		return metadata.Node{}, false
	}
	return known[i], true
}

func execAll(ctx context.Context, tx *metadata.Tx, statements []string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("set the node range: %w", err)
		}
	}
	return nil
}
