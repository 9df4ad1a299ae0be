package shardsim

import (
	"context"
	"slices"

	"github.com/snowkey-go/snowkey/shardsim/indexstat"
	"github.com/snowkey-go/snowkey/shardsim/internal/shard"
	"github.com/snowkey-go/snowkey/shardsim/internal/workload"
)

const (
	scanRows        = 2000 // read from one shard at a time
	maxLeafMapCells = 2048
)

// measure reads a trial's figures from the engine.
func (r *runner) measure(ctx context.Context, t trial, l *load, result *Result) error {
	if err := r.measureIndexes(ctx, l, t.leafMap, result); err != nil {
		return err
	}
	var read int64
	found, err := l.survey(ctx, func(workload.ID) {
		if read++; read%scanRows == 0 {
			r.progress.add(scanRows)
		}
	})
	if err != nil {
		return err
	}
	r.progress.add(read % scanRows)
	result.Rows, result.DuplicateIDs = found.rows, found.duplicates
	if t.examine == nil {
		return nil
	}
	return t.examine(ctx, l, result)
}

// census is what a reading of every key on every shard found.
type census struct {
	rows, duplicates int64
	highest          workload.ID
}

// survey reads every key, in order, so that equal ones meet and none needs remembering.
func (l *load) survey(ctx context.Context, visit func(workload.ID)) (census, error) {
	var c census
	for row, err := range shard.Merged(ctx, l.tables, scanRows) {
		if err != nil {
			return census{}, err
		}
		if row.ID == c.highest {
			c.duplicates++
		}
		c.rows, c.highest = c.rows+1, row.ID
		visit(row.ID)
	}
	return c, nil
}

func (r *runner) measureIndexes(ctx context.Context, l *load, leafMap bool, result *Result) error {
	var primaries, secondaries []indexstat.Index
	for i, table := range l.tables {
		measured, notes, err := table.Measure(ctx, leafMap && i == 0)
		if err != nil {
			return err
		}
		r.note(notes)
		primary, _ := measured.Primary() // if it could not be read, its figures are absent
		primaries = append(primaries, primary)
		secondaries = append(secondaries, slices.DeleteFunc(measured.Indexes, func(i indexstat.Index) bool {
			return i.Primary
		})...)
	}
	whole := indexstat.Combine(primaries...)
	result.IndexBytes, result.LeafPages = known(whole.Bytes), known(whole.LeafPages)
	result.LeafFillPercent, result.Exact = known(whole.FillPercent), whole.FillPercent.Accuracy == indexstat.Exact
	result.LeafMap = condense(whole.Leaves, maxLeafMapCells)
	if result.SecondaryIndexBytes, result.SecondaryLeafPages = new(int64), new(int64); len(secondaries) > 0 {
		rest := indexstat.Combine(secondaries...)
		result.SecondaryIndexBytes, result.SecondaryLeafPages = known(rest.Bytes), known(rest.LeafPages)
	}
	return nil
}

func (r *runner) note(notes []indexstat.Note) {
	for _, note := range notes {
		text := note.Problem + "."
		if note.Remedy != "" {
			text += " This would help: " + note.Remedy
		}
		if !slices.Contains(r.report.Notes, text) {
			r.report.Notes = append(r.report.Notes, text)
		}
	}
}

func known[T int64 | float64](figure indexstat.Figure[T]) *T {
	if !figure.Known() {
		return nil
	}
	return &figure.Value
}

// condense takes every nth leaf, so that there are at most the given number of cells. A mean would paint
// half-empty pages among full ones as all alike.
func condense(leaves []uint8, cells int) []float64 {
	var sample []float64
	for run := range slices.Chunk(leaves, max((len(leaves)+cells-1)/cells, 1)) {
		sample = append(sample, float64(run[0]))
	}
	return sample
}
