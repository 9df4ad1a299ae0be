package indexstat

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/snowkey-go/snowkey/internal/readonly"
)

// postgresSamplePages is read from a table above the scan limit. It is ample for the width of a key, and
// counts the rows of a table with no statistics to about 3%.
const postgresSamplePages = 1000

// pgEntryColumn is a column of an index entry, as postgres_relations.sql lists it.
type pgEntryColumn struct {
	Name  string `json:"name"`
	Align int64  `json:"align"`
}

// pgGuess is an index that was not scanned, and whose entries can be sized from its table's rows.
type pgGuess struct {
	*pgIndex
	columns []pgEntryColumn
}

// estimate counts each table's rows, and models the indexes that scan did not reach.
func (r *postgresReading) estimate(ctx context.Context) error {
	var probes []readonly.Probe[string]
	for _, table := range r.tables {
		if !table.sized {
			continue
		}
		guesses, err := r.guesses(table)
		if err != nil {
			return err
		}
		table.rows = r.rowsByStatistics(table)
		switch {
		case len(guesses) == 0 && table.rows.Known():
		case table.Readable:
			probes = append(probes, r.sampleProbe(table, guesses))
		default:
			r.estimateUnseen(table, guesses)
		}
	}
	return readonly.Gather(ctx, r.session, probes, readonly.One[string])
}

func (r *postgresReading) guesses(table *pgTable) ([]pgGuess, error) {
	var guesses []pgGuess
	for _, index := range table.indexes {
		if !index.btree || index.columns == "" || len(index.parts) == 0 || index.scanned() {
			continue
		}
		guess := pgGuess{pgIndex: index}
		if err := json.Unmarshal([]byte(index.columns), &guess.columns); err != nil {
			return nil, fmt.Errorf("read the columns of %s: %w", index.Name, err)
		}
		guesses = append(guesses, guess)
	}
	return guesses, nil
}

func (i *pgIndex) scanned() bool {
	for _, part := range i.parts {
		if !part.LeafPages.Known() {
			return false
		}
	}
	return true
}

// rowsByStatistics assumes, as the planner does, that pages added since the last count are as dense as
// the rest.
func (r *postgresReading) rowsByStatistics(table *pgTable) Figure[int64] {
	if totalBytes(table.heaps) == 0 {
		return exact[int64](0)
	}
	var rows float64
	for _, heap := range table.heaps {
		if heap.bytes == 0 {
			continue
		}
		if heap.statRows < 0 || heap.statPages == 0 {
			return Figure[int64]{}
		}
		rows += heap.statRows * float64(heap.bytes/r.pageSize) / float64(heap.statPages)
	}
	return estimated(int64(math.Round(rows)))
}

func (r *postgresReading) sampleProbe(table *pgTable, guesses []pgGuess) readonly.Probe[string] {
	bytes, share, sample := totalBytes(table.heaps), 1.0, ""
	if budget := postgresSamplePages * r.pageSize; bytes > max(r.ScanLimit, budget) {
		bytes, share = budget, float64(budget)/float64(bytes)
		sample = fmt.Sprintf(" TABLESAMPLE SYSTEM (%g) REPEATABLE (1)", 100*share)
	}
	terms := []string{"count(*)"}
	for _, guess := range guesses {
		terms = append(terms, "coalesce(avg("+r.entrySQL(guess.columns)+"), 0)")
	}
	return readonly.Probe[string]{
		SQL: fmt.Sprintf("SELECT array_to_json(ARRAY[%s])::text FROM %s%s", strings.Join(terms, ", "), table.From,
			sample),
		Bytes: bytes,
		Done: func(rows []string, err error) {
			values, err := decodeNumbers(rows, err)
			if err != nil {
				r.noteFailure(table.subject, err)
				return
			}
			if sample == "" {
				table.rows = exact(int64(values[0]))
			} else if !table.rows.Known() {
				table.rows = estimated(int64(values[0] / share))
			}
			for i, guess := range guesses {
				r.model(table, guess.pgIndex, values[i+1])
			}
		},
	}
}

// decodeNumbers reads the one JSON array in which a probe returns a figure for each of a table's indexes.
func decodeNumbers(rows []string, err error) ([]float64, error) {
	if err != nil {
		return nil, err
	}
	var values []float64
	err = json.Unmarshal([]byte(rows[0]), &values)
	return values, err
}

// An entry is an 8-byte header, another 8 if any column is null, and the columns, each aligned. The whole
// is padded to 8 bytes, and the page spends 4 more to point at it.
func (r *postgresReading) entrySQL(columns []pgEntryColumn) string {
	end, names := "0", make([]string, len(columns))
	for i, column := range columns {
		names[i] = r.session.Engine.Quote(column.Name)
		end = fmt.Sprintf("(%s + %d) / %d * %[3]d + coalesce(pg_column_size(%s), 0)",
			end, column.Align-1, column.Align, names[i])
	}
	return fmt.Sprintf("8 + 8 * least(num_nulls(%s), 1) + (%s + 7) / 8 * 8 + 4", strings.Join(names, ", "), end)
}

// estimateUnseen does what it can for a table that may not be read: keys of fixed width need only a count.
func (r *postgresReading) estimateUnseen(table *pgTable, guesses []pgGuess) {
	complete := table.rows.Known()
	for _, guess := range guesses {
		end, fixed := int64(0), true
		for _, entry := range guess.columns {
			column := table.Column(entry.Name)
			if fixed = fixed && column != nil && column.Bytes > 0; fixed {
				end = (end+entry.Align-1)/entry.Align*entry.Align + column.Bytes
			}
		}
		if complete = complete && fixed; fixed && table.rows.Known() {
			r.model(table, guess.pgIndex, float64(8+(end+7)/8*8+4))
		}
	}
	if !complete {
		r.note(table.subject, "Some figures are missing, because this account may not read every row",
			r.inventory.GrantSelect(table.Table))
	}
}

// model spreads the rows' entries evenly over an index's pages. It cannot tell a page that vacuum has
// emptied from a leaf.
func (r *postgresReading) model(table *pgTable, index *pgIndex, entryBytes float64) {
	const parentFill = 0.7
	var leaves int64
	for _, part := range index.parts {
		pages := max(part.bytes/r.pageSize-1, 0) // less the metapage
		if pages > 1 {
			pages -= int64(math.Ceil(float64(pages) * entryBytes / (parentFill * r.leafCapacity())))
		}
		part.LeafPages, part.FragmentationPercent = estimated(pages), Figure[float64]{}
		leaves += pages
	}
	if leaves == 0 {
		return
	}
	highKeys := max(leaves-int64(len(index.parts)), 0) // every leaf but the last has one
	percentEach := 100 * entryBytes / (float64(leaves) * r.leafCapacity())
	fill := min(float64(table.rows.Value+highKeys)*percentEach, 100)
	// A dead row keeps its entry until vacuum, or until its leaf needs the room.
	for _, heap := range table.heaps {
		fill = max(fill, min(fill+float64(heap.deadRows)*percentEach, index.fillFactor))
	}
	for _, part := range index.parts {
		part.FillPercent = estimated(fill)
	}
}
