package sqltypes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/routing"
	"github.com/snowkey-go/snowkey/internal/rowstore"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// mapped is a table whose rows are placed by a shard map.
type mapped[R any, K ~int64] struct {
	cluster *routing.Cluster
	// table was opened on one shard, and stands for all. It is never used on its own session.
	table *rowstore.Table[R, K]
	name  catalog.Name // as the map has it
}

// OpenShards opens a table on every shard of a cluster, as [NewTable] does on one. Rows are placed by the shard map.
//
// A row is in the bucket of its field that is tagged `db:",bucket"`, which holds its parent's or its tenant's key. A
// table of tenants has no such field, and each row is in the bucket of its own ID. The map must name the same column.
func OpenShards[R any, K ~int64](
	ctx context.Context, cluster *Cluster, name string, gen *idgen.Generator, options ...Option,
) (*Shards[R, K], error) {
	// The table may have joined the map since the cluster was opened.
	stored, err := cluster.routes.Reload(ctx, cluster.first)
	if err != nil {
		return nil, fmt.Errorf("open %q: %w", name, err)
	}
	db, err := cluster.routes.Pool(ctx, cluster.first)
	if err != nil {
		return nil, fmt.Errorf("open %q: %w", name, err)
	}
	layout := stored.Map.Layout
	table, err := NewTable[R, K](ctx, db, name, gen, append(slices.Clip(options), WithLayout(layout))...)
	if err != nil {
		return nil, fmt.Errorf("in a shard map of layout %s: %w", layout, err)
	}
	entry, err := findInMap(cluster.routes.View().Map, table.store())
	if err != nil {
		return nil, fmt.Errorf("open %q: %w", name, err)
	}
	return &Shards[R, K]{mapped: &mapped[R, K]{cluster.routes, table.store(), entry.CatalogName()}}, nil
}

func findInMap[R any, K ~int64](m shardmap.Map, table *rowstore.Table[R, K]) (shardmap.Table, error) {
	wanted := table.CatalogName()
	found := slices.DeleteFunc(slices.Clone(m.Tables), func(t shardmap.Table) bool {
		return t.Name != wanted.Table || wanted.Schema != "" && t.Schema != wanted.Schema
	})
	switch {
	case len(found) == 0:
		return shardmap.Table{}, fmt.Errorf("version %d of the shard map does not have it; add it with snowkey shards set",
			m.Version)
	case len(found) > 1:
		return shardmap.Table{}, errors.New("the shard map has it in several schemas; choose one with WithSchema")
	case found[0].Shared():
		return shardmap.Table{}, errors.New("every shard has a copy of it; open it on one of them with NewTable")
	case !table.IsBucketColumn(found[0].Column):
		return shardmap.Table{}, fmt.Errorf("the shard map places its rows by %q; tag that field, and no other, "+
			"`db:\",bucket\"`", found[0].Column)
	}
	return found[0], nil
}

// Tenant returns the rows whose bucket field holds key, as a table. It reads only those rows, and asks only their
// shard. That finds rows from before a migration too, whose own IDs say nothing of where they are.
//
// It runs no query. It panics unless the shards came from [OpenShards].
func (s *Shards[R, K]) Tenant(key int64) *Table[R, K] {
	m := s.mustBeMapped("Tenant")
	return m.pinned(m.cluster.Session(key), rowstore.Scope{Key: key, Tenant: true})
}

// With returns the table on a transaction's shard. It refuses to write a row of another bucket than the transaction's.
//
// It runs no query. It panics unless the shards came from [OpenShards].
func (s *Shards[R, K]) With(tx *Tx) *Table[R, K] {
	return s.mustBeMapped("With").pinned(rowstore.SQLSession{DB: tx.Tx}, rowstore.Scope{Key: tx.key})
}

func (s *Shards[R, K]) mustBeMapped(method string) *mapped[R, K] {
	if s.mapped == nil {
		panic("sqltypes: Shards." + method + " needs a shard map; open the table with OpenShards")
	}
	return s.mapped
}

func (m *mapped[R, K]) pinned(session rowstore.Session, scope rowstore.Scope) *Table[R, K] {
	scope.Pinned = true
	scope.UnbucketedThrough = m.unbucketedThrough(m.cluster.View())
	return (*Table[R, K])(m.table.Within(session, scope))
}

func (m *mapped[R, K]) forKey(key int64) *Table[R, K] {
	return m.pinned(m.cluster.Session(key), rowstore.Scope{Key: key})
}

func (m *mapped[R, K]) unbucketedThrough(view *routing.View) int64 {
	entry, _ := view.Map.Table(m.name) // a table that has been dropped fails on the server
	return entry.UnbucketedThrough
}

// everyShard returns the table on each shard of a view.
func (m *mapped[R, K]) everyShard(view *routing.View) *Shards[R, K] {
	tables := make([]*Table[R, K], len(view.Shards))
	for i, shard := range view.Shards {
		tables[i] = m.heldBy(view, shard)
	}
	return &Shards[R, K]{tables: tables}
}

// heldBy returns the rows of a shard's own buckets. For a while after a split, it has copies of others too.
func (m *mapped[R, K]) heldBy(view *routing.View, shard *routing.Shard) *Table[R, K] {
	// A planner takes a bare BETWEEN to match few rows, and would sort the table rather than read its index.
	held := "CASE WHEN " + view.Map.InSQL(m.table.QuotedBucketColumn(), shard.Buckets) + " THEN 1 ELSE 0 END <> 0"
	return (*Table[R, K])(m.table.Within(shard.Session(), rowstore.Scope{Condition: held}))
}

// lookups shares IDs among the shards of a view. One from before a migration could be on any.
func (m *mapped[R, K]) lookups(view *routing.View, ids []K) []lookup[R, K] {
	through := m.unbucketedThrough(view)
	if len(ids) == 1 && int64(ids[0]) > through {
		session := view.Holder(int64(ids[0])).SessionForGets()
		return []lookup[R, K]{{(*Table[R, K])(m.table.With(session)), ids}}
	}
	var unbucketed []K
	byShard := map[*routing.Shard][]K{}
	for _, id := range ids {
		if int64(id) <= through && through > 0 {
			unbucketed = append(unbucketed, id)
		} else {
			shard := view.Holder(int64(id))
			byShard[shard] = append(byShard[shard], id)
		}
	}
	var lookups []lookup[R, K]
	if len(unbucketed) > 0 {
		for _, shard := range view.Shards {
			lookups = append(lookups, lookup[R, K]{m.heldBy(view, shard), slices.Concat(unbucketed, byShard[shard])})
		}
		return lookups
	}
	for shard, ids := range byShard {
		lookups = append(lookups, lookup[R, K]{(*Table[R, K])(m.table.With(shard.Session())), ids})
	}
	return lookups
}
