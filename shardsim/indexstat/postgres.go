package indexstat

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/inventory"
	"github.com/snowkey-go/snowkey/internal/readonly"
)

//go:embed postgres_relations.sql
var postgresRelations string

// pgRelation is a table or an index, or one partition of either.
type pgRelation struct {
	table     inventory.Name // the whole table
	oid       int64
	partition bool
	stored    bool // false for a partitioned parent
	bytes     int64
	// statRows and statPages are from the last ANALYZE or vacuum. Before the first, statRows is -1.
	statRows  float64
	statPages int64
	deadRows  int64 // that vacuum has still to remove

	Index      // its Name is that of the whole index, and empty for a table
	schema     string
	btree      bool
	fillFactor float64
	// columns lists name and alignment as JSON, where each row has an entry of its own that they predict.
	columns string
}

// pgTable is a table's relations.
type pgTable struct {
	*subject
	heaps   []*pgRelation
	indexes []*pgIndex
	sized   bool
}

type pgIndex struct {
	*pgRelation               // the parent, if it is partitioned
	parts       []*pgRelation // what is stored
}

type postgresReading struct {
	*reading
	tables   []*pgTable
	pageSize int64
}

// leafCapacity is a page less its header and the B-tree's links.
func (r *postgresReading) leafCapacity() float64 { return float64(r.pageSize - 24 - 16) }

func readPostgres(ctx context.Context, base *reading) error {
	r := &postgresReading{reading: base}
	for _, step := range []func(context.Context) error{r.listRelations, r.readSizes, r.scan, r.estimate} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, table := range r.tables {
		for _, index := range table.indexes {
			table.subject.indexes = append(table.subject.indexes, r.addUp(table, index))
		}
	}
	return nil
}

func (r *postgresReading) listRelations(ctx context.Context) error {
	relations, err := readonly.Rows(ctx, r.session, postgresRelations, func(p *pgRelation) []any {
		return []any{
			&r.pageSize, &p.table.Schema, &p.table.Table, &p.oid, &p.stored, &p.statRows, &p.statPages, &p.Name,
			&p.Primary, &p.btree, &p.fillFactor, &p.columns, &p.Correlation.Value, &p.Correlation.Accuracy, &p.schema,
			&p.partition, &p.deadRows,
		}
	})
	if err != nil {
		return err
	}
	tables := map[inventory.Name]*pgTable{}
	for _, s := range r.subjects {
		tables[s.Name] = &pgTable{subject: s}
		r.tables = append(r.tables, tables[s.Name])
	}
	for i := range relations {
		if table := tables[relations[i].table]; table != nil {
			table.add(&relations[i])
		}
	}
	return nil
}

// add relies on the query's order: by index, and a parent before its partitions.
func (t *pgTable) add(relation *pgRelation) {
	if relation.Name == "" {
		if relation.stored {
			t.heaps = append(t.heaps, relation)
		}
		return
	}
	if !relation.partition {
		t.indexes = append(t.indexes, &pgIndex{pgRelation: relation})
	}
	// The parent is missing if it is not valid yet.
	if last := len(t.indexes) - 1; relation.stored && last >= 0 && t.indexes[last].Name == relation.Name {
		t.indexes[last].parts = append(t.indexes[last].parts, relation)
	}
}

// readSizes is apart from the catalog query because a size waits for a lock on its relation.
func (r *postgresReading) readSizes(ctx context.Context) error {
	type size struct{ oid, bytes int64 }
	var probes []readonly.Probe[size]
	for _, table := range r.tables {
		relations := map[int64]*pgRelation{}
		var oids []string
		add := func(list []*pgRelation) {
			for _, relation := range list {
				relations[relation.oid], oids = relation, append(oids, strconv.FormatInt(relation.oid, 10))
			}
		}
		add(table.heaps)
		for _, index := range table.indexes {
			add(index.parts)
		}
		probes = append(probes, readonly.Probe[size]{
			SQL: fmt.Sprintf("SELECT r::bigint, coalesce(pg_relation_size(r), 0) FROM unnest('{%s}'::oid[]) r",
				strings.Join(oids, ",")),
			Done: func(sizes []size, err error) {
				if table.sized = err == nil; !table.sized {
					r.noteFailure(table.subject, err)
				}
				for _, s := range sizes {
					relations[s.oid].bytes = s.bytes
				}
			},
		})
	}
	return readonly.Gather(ctx, r.session, probes, func(s *size) []any { return []any{&s.oid, &s.bytes} })
}

func totalBytes(relations []*pgRelation) (bytes int64) {
	for _, relation := range relations {
		bytes += relation.bytes
	}
	return bytes
}

func (r *postgresReading) addUp(table *pgTable, index *pgIndex) Index {
	whole := Index{Bytes: exact[int64](0), LeafPages: exact[int64](0), ReclaimableBytes: estimated[int64](0)}
	parts := make([]Index, len(index.parts))
	for i, part := range index.parts {
		if parts[i] = part.Index; table.sized {
			parts[i].Bytes = exact(part.bytes)
			parts[i].ReclaimableBytes = r.reclaimable(part)
		}
	}
	if len(parts) > 0 {
		whole = Combine(parts...)
	}
	whole.Name, whole.Primary = index.Name, index.Primary
	whole.Rebuild = "REINDEX INDEX CONCURRENTLY " + r.session.Engine.Quote(index.schema, index.Name) + ";"
	return whole
}

// reclaimable counts the pages that vacuum has emptied as well as the slack in the leaves.
func (r *postgresReading) reclaimable(part *pgRelation) Figure[int64] {
	if !part.LeafPages.Known() || part.LeafPages.Value > 0 && !part.FillPercent.Known() {
		return Figure[int64]{}
	}
	leaves := float64(part.LeafPages.Value - spareLeaves(part.Index, part.fillFactor))
	const metapage, leavesPerParent = 1, 100
	needed := metapage + int64(leaves+math.Ceil(max(leaves-1, 0)/leavesPerParent))
	return estimated(max(part.bytes-needed*r.pageSize, 0))
}
