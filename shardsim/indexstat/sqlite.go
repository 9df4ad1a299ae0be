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
		probes = append(probes, readonly.Probe[sqlitePage]{
			SQL: fmt.Sprintf("SELECT path, pagetype, pageno, ncell, unused, pgsize FROM dbstat WHERE name = %s LIMIT %d",
				r.session.Engine.Literal(tree.Name), budget+1),
			Bytes: filePages[0] * pageSize[0] / int64(len(trees)),
			Done: func(pages []sqlitePage, err error) {
				if err != nil {
					r.noteFailure(s, err)
					s.indexes = append(s.indexes, tree.Index)
					return
				}
				r.measureSQLite(s, tree, pages, int64(len(pages)) <= budget)
			},
		})
	}
	return readonly.Gather(ctx, r.session, probes, func(p *sqlitePage) []any {
		return []any{&p.path, &p.kind, &p.number, &p.cells, &p.unused, &p.size}
	})
}

func (r *reading) measureSQLite(s *subject, tree sqliteTree, pages []sqlitePage, whole bool) {
	index, accuracy, scale := tree.Index, Exact, 1.0
	if !whole {
		accuracy, scale = Estimated, 1/shareWalked(pages)
		r.noteTooLarge(s)
	}
	scaled := func(n int64) Figure[int64] { return Figure[int64]{int64(math.Round(float64(n) * scale)), accuracy} }

	var bytes, entries, leaves, used, backward int64
	var previous sqlitePage
	for _, page := range pages {
		bytes += page.size
		if page.kind == "leaf" || tree.keyed {
			entries += page.cells
		}
		if page.kind != "leaf" {
			continue
		}
		leaves, used = leaves+1, used+page.size-page.unused
		if page.number < previous.number {
			backward++
		}
		previous = page
		if r.Leaves && whole && index.Primary {
			index.Leaves = append(index.Leaves, uint8(100*(page.size-page.unused)/page.size))
		}
	}
	index.Bytes, index.LeafPages, index.ReclaimableBytes = scaled(bytes), scaled(leaves), estimated[int64](0)
	if entries > 0 && leaves > 0 {
		index.FillPercent = Figure[float64]{100 * float64(used) / float64(leaves*previous.size), accuracy}
		index.FragmentationPercent = Figure[float64]{100 * float64(backward) / float64(leaves), accuracy}
		// On average a full page still has room for half an entry.
		packed := min(sqlitePackedPercent, 100-50*float64(used)/float64(entries*previous.size))
		index.ReclaimableBytes.Value = spareLeaves(index, packed) * previous.size
	}
	if index.Clustered {
		s.rows = scaled(entries)
	}
	s.indexes = append(s.indexes, index)
}

// shareWalked estimates how much of a tree a walk has covered, from the path of its last leaf: /01c/00a/ is
// the eleventh child of the root's twenty-ninth.
func shareWalked(pages []sqlitePage) float64 {
	children, last := map[string]int64{}, "/"
	for _, page := range pages {
		switch page.kind {
		case "internal":
			children[page.path] = page.cells + 1
		case "leaf":
			last = page.path
		}
	}
	share, width, parent := 0.0, 1.0, "/"
	for step := range strings.FieldsFuncSeq(last, func(r rune) bool { return r == '/' }) {
		position, _ := strconv.ParseInt(step, 16, 64) // SQLite wrote it
		width /= float64(max(children[parent], 1))
		share += float64(position) * width
		parent += step + "/"
	}
	return share + width
}
