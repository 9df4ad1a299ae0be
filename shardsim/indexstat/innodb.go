package indexstat

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/inventory"
	"github.com/snowkey-go/snowkey/internal/readonly"
)

// InnoDB shows its pages only through INNODB_BUFFER_PAGE, which sees just the cached ones and stalls a busy
// server. So fill is always worked out: the bytes of the records, over those of the leaves that its
// statistics count.
const (
	innoPackedPercent = 92 // a rebuild leaves a sixteenth of each leaf free, and each has a header
	innoSampleRows    = 2000
	// innoMaxGrowth is how far a table may have outgrown its statistics for them to say anything of fill.
	innoMaxGrowth = 1.25
)

// innoSample is what reading a table's rows, or some of them, has shown.
type innoSample struct {
	whole bool
	rows  float64
	// offPages and recordBytes are means over the rows. The second has one for each tree.
	offPages    float64
	recordBytes []float64
	// modelled is false if some row keeps several values off its page.
	modelled bool
}

func readInnoDB(ctx context.Context, base *reading) error {
	r := &innoReading{reading: base, tables: map[inventory.Name]*innoTable{}}
	for _, step := range []func(context.Context) error{r.listTables, r.listTrees, r.readStats} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	var probes []readonly.Probe[string]
	for _, s := range r.subjects {
		table := r.tables[s.Name]
		if table == nil { // dropped a moment ago
			continue
		}
		s.rows = estimated(table.liveRows)
		if table.engine == "InnoDB" && (table.rowFormat == "dynamic" || table.rowFormat == "compact") {
			probes = append(probes, r.sampleProbe(table))
			continue
		}
		r.note(s, "Fill is known only for InnoDB's DYNAMIC and COMPACT row formats", "")
		for _, tree := range table.trees {
			index := Index{Name: tree.name, Primary: tree.name == "PRIMARY"}
			if index.Clustered = table.engine == "InnoDB" && tree == table.trees[0]; index.Clustered {
				index.Bytes = estimated(table.dataBytes)
			}
			if index.Clustered || tree.name != hiddenClustered {
				s.indexes = append(s.indexes, index)
			}
		}
	}
	err := readonly.Gather(ctx, r.session, probes, readonly.One[string])
	r.noteStale()
	return err
}

func (r *innoReading) noteStale() {
	var names []string
	for _, table := range r.stale {
		names = append(names, table.Quoted)
	}
	remedy := "ANALYZE TABLE " + strings.Join(names, ", ") + ";"
	for _, table := range r.stale {
		r.note(table.subject, "Fill is unknown and size is a guess, because InnoDB's statistics are out of date",
			remedy)
	}
}

// growth is how many times larger the table is than when its statistics were taken, and at least 1, since
// deleting rows gives back few pages.
func (t *innoTable) growth() float64 {
	stats := t.trees[0].stats
	if stats.pages == 0 {
		return 1
	}
	return max(float64(t.liveRows)/float64(max(stats.rows, 1)), 1)
}

func (r *innoReading) sampleProbe(table *innoTable) readonly.Probe[string] {
	clustered := r.record(table, table.trees[0])
	onLeaf, offPages := r.offPageSQL(table)
	columns := []string{clustered.bytes + " AS bytes", clustered.longest + " AS longest"}
	totals := []string{"COUNT(*)", "MAX(" + onLeaf + ")", "SUM(" + offPages + ")", "SUM(" + onLeaf + ")"}
	for i, tree := range table.trees[1:] {
		columns = append(columns, fmt.Sprintf("%s AS bytes%d", r.record(table, tree).bytes, i))
		totals = append(totals, fmt.Sprintf("SUM(bytes%d)", i))
	}
	for i, total := range totals {
		totals[i] = "COALESCE(" + total + ", 0)"
	}
	rows := "SELECT " + strings.Join(columns, ", ") + " FROM " + table.From

	// Statistics taken when the table was empty say nothing of its size, but the count of rows is live.
	const assumedRowBytes = 128
	bytes := max(table.dataBytes, table.liveRows*assumedRowBytes)
	whole := bytes <= r.ScanLimit
	if !whole {
		rows, bytes = r.bothEnds(table, rows), 2*innoSampleRows*bytes/max(table.liveRows, 2*innoSampleRows)
	}
	return readonly.Probe[string]{
		SQL: fmt.Sprintf("SELECT CONCAT('[', CONCAT_WS(',', %s), ']') FROM (%s) AS sample",
			strings.Join(totals, ", "), rows),
		Bytes: bytes,
		Done: func(rows []string, err error) {
			values, err := decodeNumbers(rows, err)
			if err != nil {
				r.noteFailure(table.subject, err)
				r.measure(table, innoSample{})
				return
			}
			read := max(values[0], 1)
			sample := innoSample{whole: whole, rows: values[0], offPages: values[2] / read}
			sample.modelled = values[1] <= float64(r.longestRecord())
			for _, total := range values[3:] {
				sample.recordBytes = append(sample.recordBytes, total/read)
			}
			if whole {
				table.rows = exact(int64(sample.rows))
			} else {
				sample.rows = float64(table.liveRows)
				r.noteTooLarge(table.subject)
			}
			r.measure(table, sample)
		},
	}
}

// bothEnds narrows a query to the rows with the lowest and the highest keys, since rows tend to widen as
// an application ages.
func (r *innoReading) bothEnds(table *innoTable, query string) string {
	limit := fmt.Sprintf(" LIMIT %d", innoSampleRows)
	key := table.trees[0].fields
	if len(key) == 0 || key[0].prefix > 0 { // no index gives that order
		return query + limit
	}
	// The table's name keeps the column apart from the query's aliases.
	order := " ORDER BY " + r.session.Engine.Quote(table.Schema, table.Name.Table, key[0].Name)
	return "(" + query + order + limit + ") UNION ALL (" + query + order + " DESC" + limit + ")"
}

func (r *innoReading) measure(table *innoTable, sample innoSample) {
	for i, tree := range table.trees {
		index := Index{Name: tree.name, Primary: tree.name == "PRIMARY", Clustered: i == 0}
		accuracy, pages := Estimated, r.pages(table, tree)
		if table.analyzed {
			accuracy = Exact
		}
		if pages > 0 {
			index.Bytes = Figure[int64]{pages * r.pageSize, accuracy}
		}
		if pages > 0 && sample.recordBytes != nil && !tree.opaque {
			r.measureLeaves(table, i, sample, &index)
		}
		table.indexes = append(table.indexes, index)
	}
}

// pages is the space that a tree has reserved, or 0 if that is unknown.
func (r *innoReading) pages(table *innoTable, tree *innoTree) int64 {
	switch {
	case tree.stats.pages > 0:
		return tree.stats.pages
	case tree == table.trees[0]:
		return table.dataBytes / r.pageSize
	case len(table.trees) == 2:
		return table.indexBytes / r.pageSize
	}
	return 0
}

func (r *innoReading) measureLeaves(table *innoTable, position int, sample innoSample, index *Index) {
	tree, page := table.trees[position], float64(r.pageSize)
	data := sample.rows * sample.recordBytes[position] / page // in pages
	offPages, growth := 0.0, table.growth()
	if index.Clustered && (tree.stats.withOffPages || tree.stats.pages == 0) {
		offPages = sample.rows * sample.offPages
	}
	used, accuracy := float64(tree.stats.leaves)*growth, index.Bytes.Accuracy
	if tree.stats.pages == 0 {
		used, accuracy = guessLeaves(float64(index.Bytes.Value)/page, data*100/innoPackedPercent+offPages), Estimated
	}
	if tree.stats.leaves == 1 && data+offPages < 1 { // it still fits in its root, however it has grown
		used, growth = 1, 1
	}
	if growth > innoMaxGrowth || data+offPages > used*innoMaxGrowth {
		index.Bytes = estimated(max(index.Bytes.Value,
			int64(math.Ceil(data*100/innoPackedPercent+offPages))*r.pageSize))
		if !slices.Contains(r.stale, table) {
			r.stale = append(r.stale, table)
		}
		return
	}
	// The count of leaves includes the pages of long values. Where those are most of it, any error in them
	// swamps the rest.
	if index.Clustered && !sample.modelled || offPages >= used || offPages > used/3 && (!sample.whole || growth > 1) {
		r.note(table.subject, "Fill is unknown, because InnoDB keeps much of the data outside the leaves", "")
		return
	}
	if offPages > 0 {
		accuracy = Estimated
	}
	leaves := used - offPages
	index.LeafPages, index.ReclaimableBytes = Figure[int64]{int64(math.Round(leaves)), accuracy}, estimated[int64](0)
	if sample.rows > 0 {
		index.FillPercent = estimated(min(100*data/leaves, 100))
		// On average a full page still has room for half a record.
		packed := min(innoPackedPercent, 94-50*sample.recordBytes[position]/page)
		index.ReclaimableBytes.Value = spareLeaves(*index, packed) * r.pageSize
	}
}

// guessLeaves works from the pages that a tree has reserved. It takes its first 32 one by one, and then
// extents of 64: ahead of need, up to an eighth of its size, unless it fills them in order.
func guessLeaves(reserved, packed float64) float64 {
	const single, extent = 32, 64
	if reserved <= single+1 {
		return max(reserved-1, 1)
	}
	return max(reserved-max(reserved/8, extent/2), min(packed, reserved))
}
