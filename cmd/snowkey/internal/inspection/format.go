package inspection

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/audit"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

const absent = "-"

// Legend explains the marks in a grid.
const Legend = "~ marks an estimate, and - a figure that cannot be had; all others are exact."

func marked[T int64 | float64](figure indexstat.Figure[T], text string) string {
	switch figure.Accuracy {
	case indexstat.Exact:
		return text
	case indexstat.Estimated:
		return "~" + text
	default:
		return absent
	}
}

// Percent writes a share.
func Percent(f indexstat.Figure[float64]) string { return marked(f, fmt.Sprintf("%.1f%%", f.Value)) }

// Size writes a number of bytes in the largest unit that it fills.
func Size(f indexstat.Figure[int64]) string {
	value, units := float64(f.Value), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && value >= 1024 {
		value, units = value/1024, units[1:]
	}
	if value >= 100 || f.Value < 1<<20 {
		return marked(f, fmt.Sprintf("%.0f %s", value, units[0]))
	}
	return marked(f, fmt.Sprintf("%.1f %s", value, units[0]))
}

// Count writes a number with commas between its thousands.
func Count(f indexstat.Figure[int64]) string {
	digits := strconv.FormatInt(f.Value, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return marked(f, digits)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(indexstat.Figure[int64]{Value: int64(n), Accuracy: indexstat.Exact}) + " " + noun
}

// Grid is rows of cells, ready to show. Its first two columns are names, and the rest figures.
type Grid struct {
	Header []string
	Rows   [][]string
}

// TableGrid has a row for each table.
func (s Shard) TableGrid() Grid {
	grid := Grid{Header: []string{
		"Table", "Key", "Range used", "Rows", "Key index", "Leaf fill", "Fragmented", "Correlation", "Rebuild frees",
	}}
	for _, t := range s.Tables {
		row := []string{t.Label, string(t.Key.Kind), Percent(t.Used()), Count(t.Rows)}
		grid.Rows = append(grid.Rows, append(append(row, shape(t.Main())...), Size(t.Reclaimable())))
	}
	return grid.withoutAbsentColumns()
}

// IndexGrid has a row for each index.
func (s Shard) IndexGrid() Grid {
	grid := Grid{Header: []string{
		"Table", "Index", "Leaf pages", "Size", "Leaf fill", "Fragmented", "Correlation", "Rebuild frees",
	}}
	for _, t := range s.Tables {
		for _, index := range t.Indexes {
			row := []string{t.Label, index.Name, Count(index.LeafPages)}
			grid.Rows = append(grid.Rows, append(append(row, shape(index)...), Size(index.ReclaimableBytes)))
		}
	}
	return grid.withoutAbsentColumns()
}

func shape(index indexstat.Index) []string {
	return []string{
		Size(index.Bytes), Percent(index.FillPercent), Percent(index.FragmentationPercent),
		marked(index.Correlation, strings.Replace(fmt.Sprintf("%.2f", index.Correlation.Value), "-0.00", "0.00", 1)),
	}
}

func (g Grid) withoutAbsentColumns() Grid {
	for column := len(g.Header) - 1; column >= 2; column-- {
		if slices.ContainsFunc(g.Rows, func(row []string) bool { return row[column] != absent }) {
			continue
		}
		g.Header = slices.Delete(g.Header, column, column+1)
		for i, row := range g.Rows {
			g.Rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return g
}

// Describe writes a note as a sentence, naming a few of its tables.
func (r Result) Describe(note audit.Note) string {
	const named = 3
	var where []string
	if len(r.Shards) > 1 {
		where = append(where, note.Shard)
	}
	if tables := note.Tables; len(tables) > named+1 {
		where = append(where, fmt.Sprintf("%s and %d more", strings.Join(tables[:named], ", "), len(tables)-named))
	} else if len(tables) > 0 {
		where = append(where, strings.Join(tables, ", "))
	}
	if len(where) == 0 {
		return note.Problem + "."
	}
	return note.Problem + " (" + strings.Join(where, ": ") + ")."
}

// Place says where a finding is, if there is more than one shard for it to be on.
func (r Result) Place(finding audit.Finding) string {
	if len(r.Shards) > 1 {
		return finding.Shard
	}
	return ""
}
