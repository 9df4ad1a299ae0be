// Package vschema works out the VSchema under which Vitess keeps a schema's related rows on one shard.
//
// Every sharded table gets the stock vindex reverse_bits, on a column that holds its rows' bucket. That is the key
// where it can be, so that a query by ID reaches one shard. A table cannot have the vindex on both its key and its
// parent's column: vtgate requires that they give the same keyspace ID, and not merely the same shard.
//
// [Build] reads the schema and the rows. check.go refuses what the schema shows would break, and rows.go what the rows
// show.
package vschema

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/readonly"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// wholeTableTimeout is for statements that must read all of a table, however large.
const wholeTableTimeout = 24 * time.Hour

// Request says how the tables are to be placed. Names are as a person types them.
type Request struct {
	Layout idgen.Layout
	// By names, as TABLE.COLUMN, the column that gives each sharded table's rows their bucket.
	By []string
	// Shared names the tables of which every shard has a copy.
	Shared []string
	// UniquePerShard names the tables whose unique indexes need hold only within each shard.
	UniquePerShard []string
}

// Source is a database that has the rows: one MySQL server, or a shard of a keyspace.
type Source struct {
	DB *sql.DB
	// Shard is nil unless the rows are in Vitess already.
	Shard *vitess.Shard

	session *readonly.Session
}

// Route is how one table is placed.
type Route struct {
	Table *catalog.Table
	// By gives the rows their bucket. It is nil if every shard has a copy.
	By *catalog.Column
	// Key is nil unless it can hold Snowflakes. OldKeys says that some are not in their rows' buckets.
	Key     *catalog.Column
	OldKeys bool

	uniquePerShard bool
}

// Column returns the one that has the vindex, or nil.
func (r *Route) Column() *catalog.Column {
	if r.Key == nil || r.OldKeys {
		return r.By
	}
	return r.Key
}

type builder struct {
	layout   idgen.Layout
	sources  []Source
	schema   *catalog.Catalog
	routes   map[*catalog.Table]*Route
	problems refusal.Problems
}

// Build returns a route for each table, in order of name. It reads every sharded table in full, and refuses a
// placement under which rows would be lost or a constraint would stop holding.
func Build(ctx context.Context, sources []Source, request Request) ([]*Route, error) {
	sources = slices.Clone(sources)
	for i, source := range sources {
		session, err := readonly.Open(ctx, source.DB, wholeTableTimeout)
		if err != nil {
			return nil, err
		}
		defer session.Close()
		sources[i].session = session
	}
	first := sources[0].session
	schema, err := catalog.Load(ctx, first, first.Engine, nil)
	if err != nil {
		return nil, err
	}
	b := &builder{layout: request.Layout, sources: sources, schema: schema, routes: map[*catalog.Table]*Route{}}
	return b.build(ctx, request)
}

func (b *builder) build(ctx context.Context, request Request) ([]*Route, error) {
	b.checkKeyspace()
	b.place(request)
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	routes := b.list()
	for _, route := range routes {
		b.checkTable(route)
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	for _, step := range []func(context.Context, *Route) error{b.readRows, b.checkReferences} {
		for _, route := range routes {
			if err := step(ctx, route); err != nil {
				return nil, err
			}
		}
	}
	return routes, b.problems.Err()
}

func (b *builder) place(request Request) {
	for _, typed := range request.By {
		column, err := b.schema.FindColumn(typed)
		if !b.problems.Collect(err) {
			b.add(&Route{Table: column.Table, By: column, Key: wideKey(column.Table)})
		}
	}
	for _, typed := range request.Shared {
		table, err := b.schema.Find(typed)
		if !b.problems.Collect(err) {
			b.add(&Route{Table: table})
		}
	}
	for _, typed := range request.UniquePerShard {
		table, err := b.schema.Find(typed)
		if !b.problems.Collect(err) && b.routes[table] != nil {
			b.routes[table].uniquePerShard = true
		}
	}
	for _, table := range b.schema.Chosen {
		if b.routes[table] == nil && !table.Managed {
			b.problems.Add("table "+table.String(), "is not placed", "name the column that gives its rows their bucket in "+
				option.BucketBy+", or the table in "+option.SharedTable)
		}
	}
}

func (b *builder) add(route *Route) {
	if known := b.routes[route.Table]; known != nil && known.By != route.By {
		b.problems.Add("table "+route.Table.String(), "is placed in two ways", "name it once")
	}
	b.routes[route.Table] = route
}

// list leaves out snowkey's own tables, whose place is not the user's to choose.
func (b *builder) list() (routes []*Route) {
	for _, table := range b.schema.Chosen {
		if route := b.routes[table]; route != nil {
			routes = append(routes, route)
		}
	}
	return routes
}

func wideKey(table *catalog.Table) *catalog.Column {
	if key := keygraph.IDColumn(table); key != nil && key.Plain() && key.Limit >= math.MaxInt64 {
		return key
	}
	return nil
}
