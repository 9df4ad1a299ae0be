package indexstat

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/inventory"
	"github.com/snowkey-go/snowkey/internal/readonly"
)

// A table is a B-tree too. It is the primary index if its key is the rowid or it has no rowid; in the
// second case the key's index is listed, but has no entry in sqlite_schema.
const sqliteTrees = `
SELECT tbl_name, name, type = 'table',
       type = 'index' AND name IN (SELECT name FROM pragma_index_list(tbl_name) WHERE origin = 'pk'),
       type = 'index' OR (SELECT count(*) FROM pragma_index_info(s.name)) > 0
FROM sqlite_schema s WHERE rootpage > 0`

const (
	sqlitePackedPercent = 98 // after VACUUM, less what the last record of each page leaves over
	sqliteSamplePages   = 1000
)

type sqliteTree struct {
	table inventory.Name
	Index
	// keyed is true if interior pages hold entries of their own, as they do in all but tables with a rowid.
	keyed bool
}

// sqlitePage is a row of dbstat, which walks a tree depth first.
type sqlitePage struct {
	path, kind                  string
	number, cells, unused, size int64
}

func readSQLite(ctx context.Context, r *reading) error {
	trees, err := readonly.Rows(ctx, r.session, sqliteTrees, func(t *sqliteTree) []any {
		return []any{&t.table.Table, &t.Name, &t.Clustered, &t.Primary, &t.keyed}
	})
	if err != nil {
		return err
	}
	pageSize, err := readonly.Rows(ctx, r.session, "PRAGMA page_size", readonly.One[int64])
	if err != nil {
		return err
	}
	keyHasOwnTree := map[inventory.Name]bool{}
	for _, tree := range trees {
		keyHasOwnTree[tree.table] = keyHasOwnTree[tree.table] || tree.Primary
	}
	filePages, err := readonly.Rows(ctx, r.session, "PRAGMA page_count", readonly.One[int64])
	if err != nil {
		return err
	}
	// SQLite cannot tell a tree's size without walking it, so each walk stops at the limit.
	budget := max(r.ScanLimit/pageSize[0], sqliteSamplePages)
	var probes []readonly.Probe[sqlitePage]
	for _, tree := range trees {
		s := r.byName[tree.table]
		if s == nil {
			continue
		}
		tree.Primary = tree.Primary || tree.Clustered && len(s.Key) > 0 && !keyHasOwnTree[tree.table]
		var walk *sqliteWalk
		probes = append(probes, readonly.Probe[sqlitePage]{
			SQL: fmt.Sprintf("SELECT path, pagetype, pageno, ncell, unused, pgsize FROM dbstat "+
				"WHERE name = %s LIMIT %d", r.session.Engine.Literal(tree.Name), budget+1),
			Bytes: filePages[0] * pageSize[0] / int64(len(trees)),
			Stream: func() func(sqlitePage) {
				walk = &sqliteWalk{keyed: tree.keyed, mapped: r.Leaves && tree.Primary, children: map[int]int64{}}
				return walk.add
			},
			Done: func(_ []sqlitePage, err error) {
				if err != nil {
					r.noteFailure(s, err)
					s.indexes = append(s.indexes, tree.Index)
					return
				}
				r.measureSQLite(s, tree.Index, walk, walk.pages <= budget)
			},
		})
	}
	return readonly.Gather(ctx, r.session, probes, func(p *sqlitePage) []any {
		return []any{&p.path, &p.kind, &p.number, &p.cells, &p.unused, &p.size}
	})
}

// sqliteWalk adds up a tree's pages as they arrive, so that its memory does not grow with the tree.
type sqliteWalk struct {
	keyed, mapped                                 bool
	pages, bytes, entries, leaves, used, backward int64
	fills                                         []uint8
	lastLeaf                                      sqlitePage
	// children holds the number of children of the interior page last met at each depth.
	children map[int]int64
}

func (w *sqliteWalk) add(page sqlitePage) {
	w.pages, w.bytes = w.pages+1, w.bytes+page.size
	if page.kind == "leaf" || w.keyed {
		w.entries += page.cells
	}
	switch page.kind {
	case "internal":
		w.children[strings.Count(page.path, "/")] = page.cells + 1
	case "leaf":
		w.leaves, w.used = w.leaves+1, w.used+page.size-page.unused
		if page.number < w.lastLeaf.number {
			w.backward++
		}
		if w.lastLeaf = page; w.mapped {
			w.fills = append(w.fills, uint8(100*(page.size-page.unused)/page.size))
		}
	}
}

// share estimates how much of the tree has been walked, from the path of the last leaf: /01c/00a/ is the
// eleventh child of the root's twenty-ninth.
func (w *sqliteWalk) share() float64 {
	share, width := 0.0, 1.0
	for depth, step := range strings.FieldsFunc(w.lastLeaf.path, func(r rune) bool { return r == '/' }) {
		position, _ := strconv.ParseInt(step, 16, 64) // SQLite wrote it
		width /= float64(max(w.children[depth+1], 1))
		share += float64(position) * width
	}
	return min(share+width, 1)
}

func (r *reading) measureSQLite(s *subject, index Index, w *sqliteWalk, whole bool) {
	accuracy, scale := Estimated, 1/w.share()
	if whole {
		accuracy, scale, index.Leaves = Exact, 1, w.fills
	} else {
		r.noteTooLarge(s)
	}
	scaled := func(n int64) Figure[int64] { return Figure[int64]{int64(math.Round(float64(n) * scale)), accuracy} }
	index.Bytes, index.LeafPages, index.ReclaimableBytes = scaled(w.bytes), scaled(w.leaves), estimated[int64](0)
	if pageSize := w.lastLeaf.size; w.entries > 0 && w.leaves > 0 {
		index.FillPercent = Figure[float64]{100 * float64(w.used) / float64(w.leaves*pageSize), accuracy}
		index.FragmentationPercent = Figure[float64]{100 * float64(w.backward) / float64(w.leaves), accuracy}
		// On average a full page still has room for half an entry.
		packed := min(sqlitePackedPercent, 100-50*float64(w.used)/float64(w.entries*pageSize))
		index.ReclaimableBytes.Value = spareLeaves(index, packed) * pageSize
	}
	if index.Clustered {
		s.rows = scaled(w.entries)
	}
	s.indexes = append(s.indexes, index)
}
