package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// Request is what to add to the map, or to change in it.
type Request struct {
	// By names, as TABLE.COLUMN, the column that gives each new table's rows their bucket.
	By []string
	// Shared names the new tables of which every shard has a copy.
	Shared []string
	// Give hands buckets to shards. A first map with none is shared evenly.
	Give []shardmap.Shard
}

// Set makes or changes the map, and moves no row. It reads every sharded table in full, and refuses a map by which a
// row would be on the wrong shard.
func (c *Cluster) Set(ctx context.Context, request Request) error {
	if err := c.refuseDuringSplit(); err != nil {
		return err
	}
	tables, err := c.tables(request)
	if err != nil {
		return err
	}
	give, err := c.gifts(request)
	if err != nil {
		return err
	}
	next := c.Next(give, tables)
	if err := next.Check(); err != nil {
		return refusal.Problem{Object: "in the new map,", Cause: err.Error(), Remedy: "mend " + option.GiveBuckets}
	}
	if err := c.CheckTables(next); err != nil {
		return err
	}

	var problems refusal.Problems
	tables = slices.Clone(tables)
	for _, m := range c.Members {
		if err := m.checkRows(ctx, dbconn.On(m.Session), next, tables, &problems); err != nil {
			return err
		}
	}
	next = c.Next(give, tables)
	for _, m := range c.Members {
		if err := m.CheckReferences(ctx, next, &problems); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return problems
	}

	// A row may have been written to a bucket since it was seen to be empty.
	return c.Commit(ctx, next, func(locked map[string]*metadata.Tx) error {
		for _, m := range c.Members {
			if len(m.Loses(next)) == 0 {
				continue
			}
			if err := m.checkRows(ctx, dbconn.On(locked[m.Name]), next, slices.Clone(tables), &problems); err != nil {
				return err
			}
		}
		return problems.Err()
	})
}

// refuseDuringSplit keeps the map still for a split, whose fence and row filters were made from it.
func (c *Cluster) refuseDuringSplit() error {
	for _, m := range c.Members {
		if m.InSplit() {
			return refusal.Problem{
				Object: "shard " + m.Name, Cause: "is in a split that is unfinished",
				Remedy: "run that snowkey shards split again, or end it with " + option.AbandonSplit,
			}
		}
	}
	return nil
}

// InSplit reports whether the member's catalog has the record of an unfinished split.
func (m *Member) InSplit() bool {
	return m.Catalog.Table(catalog.Name{Schema: "snowkey", Table: "split"}) != nil
}

func (c *Cluster) gifts(request Request) ([]shardmap.Shard, error) {
	for _, gift := range request.Give {
		if c.Member(gift.Name) == nil {
			return nil, refusal.Problem{
				Object: "shard " + gift.Name, Cause: "is to get buckets, and was not given", Remedy: "add it to " + option.Shards,
			}
		}
	}
	if c.Current.Version > 0 || len(request.Give) > 0 {
		return request.Give, nil
	}
	var give []shardmap.Shard
	for i, buckets := range shardmap.Evenly(c.Current.Layout.MaxBucket(), len(c.Members)) {
		give = append(give, shardmap.Shard{Name: c.Members[i].Name, Buckets: buckets})
	}
	return give, nil
}

// tables returns the map's tables that some shard still has, and those that the request adds.
func (c *Cluster) tables(request Request) ([]shardmap.Table, error) {
	tables := slices.DeleteFunc(slices.Clone(c.Current.Tables), func(t shardmap.Table) bool {
		return !slices.ContainsFunc(c.Members, func(m *Member) bool { return m.Catalog.Local(t.CatalogName()) != nil })
	})
	var problems refusal.Problems
	add := func(table *catalog.Table, column string) {
		name := table.Local()
		switch known, listed := (shardmap.Map{Tables: tables}).Table(name); {
		case !listed:
			tables = append(tables, shardmap.Table{Schema: name.Schema, Name: name.Table, Column: column})
		case known.Column != column:
			problems.Add("table "+table.String(), "is placed in another way already, which running programs rely on",
				"to start again, stop them and empty "+metadata.Table(c.Engine, "shard_map")+" on every shard")
		}
	}
	schema := c.Members[0].Catalog
	for _, typed := range request.By {
		if column, err := schema.FindColumn(typed); err == nil {
			add(column.Table, column.Name)
		} else if !problems.Collect(err) {
			return nil, err
		}
	}
	for _, typed := range request.Shared {
		if table, err := schema.Find(typed); err == nil {
			add(table, "")
		} else if !problems.Collect(err) {
			return nil, err
		}
	}
	slices.SortFunc(tables, func(a, b shardmap.Table) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
	return tables, problems.Err()
}

// CheckTables refuses a map whose tables are not those of every shard.
func (c *Cluster) CheckTables(next shardmap.Map) error {
	var problems refusal.Problems
	for _, m := range c.Members {
		for _, table := range Unlisted(m.Catalog, next) {
			problems.Add("table "+table.String(), "is not in the shard map", "add it with snowkey shards set: name the column "+
				"that gives its rows their bucket in "+option.BucketBy+", or the table in "+option.SharedTable)
		}
		for _, entry := range next.Tables {
			object := "table " + entry.CatalogName().String()
			table := m.Catalog.Local(entry.CatalogName())
			by := table.Column(entry.Column)
			switch {
			case table == nil || by == nil && !entry.Shared():
				problems.Add(object, "is missing from shard "+m.Name+", or lacks its bucket column there",
					"give every shard the same tables")
			case table.Elsewhere != "":
				problems.Add(object, "is "+table.Elsewhere, "shard only tables whose rows are on the shard")
			case !table.Readable:
				problems.Add(object, "cannot be read in full on shard "+m.Name, "run "+m.Catalog.GrantSelect(table))
			case by != nil && (by.Class != catalog.Integer || !by.Plain() || by.Nullable && !by.IsPrimaryKey()):
				problems.Add("column "+by.String(), "gives rows their bucket, and is not an integer that is NOT NULL",
					"alter it, or choose another")
			}
		}
	}
	return problems.Err()
}

// checkRows refuses rows that next puts on another shard, and raises each table's UnbucketedThrough to what it finds.
func (m *Member) checkRows(
	ctx context.Context, db dbconn.Querier, next shardmap.Map, tables []shardmap.Table, problems *refusal.Problems,
) error {
	for i, entry := range tables {
		if entry.Shared() {
			continue
		}
		by := Column(m.Catalog, entry)
		census, err := Count(ctx, db, m.engine, next, by, 0)
		if err != nil {
			return fmt.Errorf("shard %s: read %s: %w", m.Name, by.Table, err)
		}
		tables[i].UnbucketedThrough = max(entry.UnbucketedThrough, census.HighestUnbucketed)
		if rows, buckets := census.Outside(next.Shard(m.Name).Buckets); rows > 0 {
			problems.Add("table "+by.Table.String(),
				fmt.Sprintf("has %s on shard %s that the map would put elsewhere, the first in bucket %d",
					figure.Counted(int(rows), "row"), m.Name, buckets[0].First),
				"leave those buckets where their rows are with "+option.GiveBuckets+
					", or move the rows first")
		}
	}
	return nil
}
