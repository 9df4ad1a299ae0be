package inspection

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/internal/vitess"
	"github.com/snowkey-go/snowkey/migrations/audit"
)

// A Vitess keyspace has no shard map of snowkey's. Its VSchema and key ranges say the same, so this file makes a map of
// them, by which its rows are checked as any others are.

const dividedBucket audit.Check = "divided_bucket"

// Keyspace is a Vitess keyspace, all of whose shards are inspected.
type Keyspace struct {
	Layout idgen.Layout
	Shards []KeyspaceShard
	// Gate reaches vtgate.
	Gate dbconn.Querier
}

// KeyspaceShard is a shard, and the name under which it is inspected.
type KeyspaceShard struct {
	vitess.Shard
	Label string
}

// KeyspacePlacements returns one for each shard of a keyspace that has several, with nothing counted yet. It adds
// findings for what the VSchema itself gets wrong.
func (r *Result) KeyspacePlacements(ctx context.Context, keyspace Keyspace) ([]Placement, error) {
	r.noteCommands()
	if len(keyspace.Shards) == 1 {
		return nil, nil
	}
	tables, err := r.readVSchema(ctx, keyspace)
	if err != nil {
		return nil, err
	}
	if keyspace.Layout.MaxBucket() == 0 {
		r.Notes = append(r.Notes, audit.Note{
			Problem: fmt.Sprintf("Rows were not checked against the VSchema, because layout %s has no buckets", keyspace.Layout),
		})
		return nil, nil
	}
	var placements []Placement
	for _, shard := range keyspace.Shards {
		own := shardmap.Shard{Name: shard.Name, Buckets: heldBuckets(shard.Shard, keyspace.Layout)}
		m := shardmap.Map{Layout: keyspace.Layout, Shards: []shardmap.Shard{own}, Tables: tables}
		if shard.DividesBucket(keyspace.Layout) {
			m.Tables = nil
			r.addFinding(dividedBucket, audit.Danger, shard.Label, "", "Shard "+shard.Name+" has only a part of a bucket, so "+
				"a child can be on another shard than its parent. Its rows were not checked. Reshard to coarser key ranges.", "")
		}
		placements = append(placements,
			Placement{Shard: shard.Label, Stored: shardmap.Stored{Name: shard.Name, Map: m}, keyRange: &shard.Shard})
	}
	return placements, nil
}

// readVSchema returns the inspected tables that are placed by their buckets.
func (r *Result) readVSchema(ctx context.Context, keyspace Keyspace) (tables []shardmap.Table, err error) {
	var unchecked []string
	for _, name := range r.tableNames(keyspace) {
		vindexes, err := vitess.ReadVindexes(ctx, keyspace.Gate, dialect.MySQL.Quote(name))
		switch {
		case errors.Is(err, vitess.ErrNotInVSchema):
			r.addFinding(unmappedTable, audit.Warning, "", name, name+" is not in the VSchema, so vtgate cannot route to "+
				"it, its rows were not checked, and Reshard cannot move them.", "snowkey vschema --help")
		case err != nil:
			return nil, err
		case len(vindexes) == 0:
			r.dropDuplicates(name) // every shard has a copy
		case vindexes[0].Type == vitess.ReverseBits:
			// Nothing routes by a key that is not the vindex's column, so it may be in any bucket.
			tables = append(tables, shardmap.Table{Name: name, Column: vindexes[0].Columns[0], UnbucketedThrough: math.MaxInt64})
		default:
			unchecked = append(unchecked, name)
		}
	}
	if len(unchecked) > 0 {
		r.Notes = append(r.Notes, audit.Note{
			Problem: "Rows were not checked against the VSchema, because their vindex is not " + vitess.ReverseBits,
			Tables:  unchecked,
		})
	}
	return tables, nil
}

func (r *Result) tableNames(keyspace Keyspace) (names []string) {
	for id := range r.tablesByID() {
		if slices.ContainsFunc(keyspace.Shards, func(s KeyspaceShard) bool { return s.Label == id.shard }) {
			names = append(names, id.label)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *Result) dropDuplicates(table string) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return f.Check == audit.DuplicateIDs && f.Table == table })
}

// noteCommands warns of advice that was written for a plain server.
func (r *Result) noteCommands() {
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return strings.Contains(f.Fix, "snowkey m") }) {
		r.Notes = append(r.Notes, audit.Note{Problem: "snowkey migrate and merge do not run through vtgate. There, change a " +
			"column with Vitess's Online DDL, and make IDs in the application"})
	}
}

func heldBuckets(shard vitess.Shard, layout idgen.Layout) (held shardmap.Buckets) {
	var found shardmap.Buckets
	for bucket := range layout.MaxBucket() + 1 {
		if shard.Holds(bucket) {
			found = append(found, shardmap.Range{First: bucket, Last: bucket})
		}
	}
	return held.With(found)
}

func (r *Result) addOutsideKeyRange(p *Placement, by *catalog.Column, rows int64) {
	name := dialect.MySQL.Quote(by.Table.Table)
	r.addFinding(misplacedRows, audit.Danger, p.Shard, by.Table.Label,
		fmt.Sprintf("%s has %s outside the key range of shard %s, where a query by %s never looks. This query lists them "+
			"on that shard. Delete each there, and insert it again through vtgate.",
			by.Table.Label, figure.Counted(int(rows), "row"), p.keyRange.Name, by.Name),
		fmt.Sprintf("SELECT * FROM %s WHERE NOT %s;", name, p.keyRange.HoldsSQL(dialect.MySQL.Quote(by.Name))))
}
