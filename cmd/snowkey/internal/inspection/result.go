// Package inspection joins an audit of keys with the figures of their indexes, and writes the result of
// `snowkey inspect` as text or JSON.
package inspection

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/migrations/audit"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

// lowFill is the one check that rests on an index's figures rather than on the audit.
const lowFill audit.Check = "low_fill"

const (
	// An index with fewer leaves is mostly its last one, whose fill is chance.
	minLeavesToJudge = 10
	// Random keys settle at about two thirds full, and return there soon after a rebuild. A warning is for
	// indexes well below that, and large enough to matter.
	warnBelowPercent = 50
	warnAboveBytes   = 1 << 20
)

// Result is everything that one run found.
type Result struct {
	Shards   []Shard
	Findings []audit.Finding // dangers first
	Notes    []audit.Note
}

// Shard is one database's tables.
type Shard struct {
	Name   string
	Tables []Table
}

// Table is a table's key and indexes.
type Table struct {
	indexstat.Table
	Key audit.Key
}

// Main returns the index that the table's row shows: the primary key's or, with no key, the tree that holds
// the rows. A PostgreSQL table with no key has neither, and gets absent figures.
func (t Table) Main() indexstat.Index {
	if at := slices.IndexFunc(t.Indexes, func(i indexstat.Index) bool { return i.Primary || i.Clustered }); at >= 0 {
		return t.Indexes[at]
	}
	return indexstat.Index{}
}

// Reclaimable adds up what rebuilds would free, over the indexes for which that is known.
func (t Table) Reclaimable() (total indexstat.Figure[int64]) {
	for _, index := range t.Indexes {
		if index.ReclaimableBytes.Known() {
			total.Value, total.Accuracy = total.Value+index.ReclaimableBytes.Value, indexstat.Estimated
		}
	}
	return total
}

// Used is the share of the key's range that is gone.
func (t Table) Used() indexstat.Figure[float64] {
	switch r := t.Key.Range; {
	case r == nil:
		return indexstat.Figure[float64]{}
	case r.Exact:
		return indexstat.Figure[float64]{Value: r.UsedPercent(), Accuracy: indexstat.Exact}
	default:
		return indexstat.Figure[float64]{Value: r.UsedPercent(), Accuracy: indexstat.Estimated}
	}
}

// New joins an audit with one report of indexes for each of its shards. An index whose fill is under
// minFillPercent is a danger.
func New(shards []audit.Shard, keys audit.Report, indexes []indexstat.Report, minFillPercent float64) Result {
	result := Result{Findings: keys.Findings, Notes: keys.Notes}
	keyOf := map[[2]string]audit.Key{}
	for _, key := range keys.Keys {
		keyOf[[2]string{key.Shard, key.Table}] = key
	}
	for i, report := range indexes {
		shard := Shard{Name: shards[i].Name}
		for _, table := range report.Tables {
			if key, ok := keyOf[[2]string{shard.Name, table.Label}]; ok { // or it was made between the two readings
				shard.Tables = append(shard.Tables, Table{table, key})
				result.checkFill(shard.Name, table, minFillPercent)
			}
		}
		for _, note := range report.Notes {
			result.Notes = append(result.Notes,
				audit.Note{Shard: shard.Name, Problem: note.Problem, Remedy: note.Remedy, Tables: note.Tables})
		}
		result.Shards = append(result.Shards, shard)
	}
	slices.SortStableFunc(result.Findings, func(a, b audit.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return result
}

func (r *Result) checkFill(shard string, table indexstat.Table, minFillPercent float64) {
	for _, index := range table.Indexes {
		fill, severity := index.FillPercent, audit.Danger
		switch {
		case !fill.Known() || index.LeafPages.Value < minLeavesToJudge:
			continue
		case fill.Value < minFillPercent:
		case fill.Value < warnBelowPercent && index.ReclaimableBytes.Value >= warnAboveBytes:
			severity = audit.Warning
		default:
			continue
		}
		r.Findings = append(r.Findings, audit.Finding{
			Check: lowFill, Severity: severity, Shard: shard, Table: table.Label, Fix: index.Rebuild,
			Problem: fmt.Sprintf("The leaves of %s, on %s, are %s full. A rebuild would free %s.",
				index.Name, table.Label, Percent(fill), Size(index.ReclaimableBytes)),
		})
	}
}

// Dangers counts the findings that set the exit status.
func (r Result) Dangers() (count int) {
	for _, finding := range r.Findings {
		if finding.Severity == audit.Danger {
			count++
		}
	}
	return count
}

// Summary is one sentence on the whole.
func (r Result) Summary() string {
	tables := 0
	for _, shard := range r.Shards {
		tables += len(shard.Tables)
	}
	scope := plural(tables, "table")
	if len(r.Shards) > 1 {
		scope += " on " + plural(len(r.Shards), "shard")
	}
	if len(r.Findings) == 0 {
		return "No problems found in " + scope + "."
	}
	return fmt.Sprintf("%s and %s in %s.",
		plural(r.Dangers(), "danger"), plural(len(r.Findings)-r.Dangers(), "warning"), scope)
}
