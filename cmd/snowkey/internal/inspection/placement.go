package inspection

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/migrations/audit"
)

// The checks that rest on the shard map.
const (
	misplacedRows audit.Check = "misplaced_rows"
	unbucketedIDs audit.Check = "unbucketed_ids"
	mapMismatch   audit.Check = "map_mismatch"
	unmappedTable audit.Check = "unmapped_table"
	shardSkew     audit.Check = "shard_skew"
)

const (
	// Below so many rows, skew is chance, and does no harm.
	minRowsToJudge = 10_000
	warnAboveSkew  = 1.5
)

func (r *Result) addFinding(check audit.Check, severity audit.Severity, shard, table, problem, fix string) {
	r.Findings = append(r.Findings, Finding{Finding: audit.Finding{
		Check: check, Severity: severity, Shard: shard, Table: table, Problem: problem, Fix: fix,
	}})
}

// setCommand names every shard of a map, each by a shell variable.
func setCommand(m shardmap.Map) string {
	command := "snowkey shards set"
	for _, shard := range m.Shards {
		command += fmt.Sprintf(` --shard %s="$DSN_%s"`, shard.Name, strings.ToUpper(strings.ReplaceAll(shard.Name, "-", "_")))
	}
	return command
}

func (r *Result) addUnlisted(p *Placement, table *catalog.Table) {
	r.addFinding(unmappedTable, audit.Warning, p.Shard, table.Label,
		table.Label+" is not in the shard map, so its rows were not checked, and no bucket can move. "+
			"Name the column that gives its rows their bucket, or use --shared if every shard has a copy.",
		setCommand(p.Stored.Map)+" --by TABLE.COLUMN")
}

func (r *Result) checkCensus(
	p *Placement, engine dialect.Engine, entry shardmap.Table, by *catalog.Column, census placement.Census,
) {
	own, table := p.Stored.Own(), by.Table
	rows, _ := census.Outside(own.Buckets)
	p.Misplaced += rows
	if rows > 0 && p.keyRange != nil {
		r.addOutsideKeyRange(p, by, rows)
	} else if rows > 0 {
		r.addFinding(misplacedRows, audit.Danger, p.Shard, table.Label,
			fmt.Sprintf("%s has %s in buckets that shard %s does not hold, where routing never looks. If a split is "+
				"unfinished, they are copies: run it again. Otherwise move each row that this query lists to its own shard.",
				table.Label, figure.Counted(int(rows), "row"), own.Name),
			fmt.Sprintf("SELECT * FROM %s WHERE NOT %s;", table.From, p.Stored.Map.InSQL(engine.Quote(by.Name), own.Buckets)))
	}
	// A counter's values never had a bucket, and nothing routes by them.
	if census.HighestUnbucketed > entry.UnbucketedThrough && placement.RoutedKey(table).Source != catalog.Counter {
		r.addFinding(unbucketedIDs, audit.Danger, p.Shard, table.Label,
			fmt.Sprintf("%s has new keys, up to %d, that are not in the bucket of their %s, so a lookup by key misses "+
				"them. Make keys with NextIn or next_id_in. This command then has such keys looked for on every shard.",
				table.Label, census.HighestUnbucketed, by.Name),
			setCommand(p.Stored.Map))
	}
}

// newestMap returns the highest version that any inspected shard has.
func (r Result) newestMap() shardmap.Map {
	return slices.MaxFunc(r.Placements, func(a, b Placement) int {
		return cmp.Compare(a.Stored.Map.Version, b.Stored.Map.Version)
	}).Stored.Map
}

func (r *Result) checkMaps() {
	// Vitess keeps its own record of shards in order.
	if len(r.Placements) == 0 || slices.ContainsFunc(r.Placements, func(p Placement) bool { return p.keyRange != nil }) {
		return
	}
	newest := r.newestMap()
	var seen, unseen []string
	for _, p := range r.Placements {
		name := p.Stored.Name
		switch {
		case slices.Contains(seen, name):
			r.addFinding(mapMismatch, audit.Danger, p.Shard, "", fmt.Sprintf("Another database is shard %s too. Unless one "+
				"is a replica of the other, both take writes for the same buckets: keep programs off one.", name), "")
		case p.Stored.Own().Since != newest.Shard(name).Since:
			r.addFinding(mapMismatch, audit.Danger, p.Shard, "", fmt.Sprintf("Shard %s has version %d of the shard map, and "+
				"another has %d, so programs cannot use it. Run the interrupted command again.",
				name, p.Stored.Map.Version, newest.Version), setCommand(newest))
		}
		seen = append(seen, name)
	}
	for _, shard := range newest.Shards {
		if !slices.Contains(seen, shard.Name) {
			unseen = append(unseen, shard.Name)
		}
	}
	if len(unseen) > 0 {
		r.Notes = append(r.Notes, audit.Note{
			Problem: "These shards of the map were not given, or have no copy of it: " + strings.Join(unseen, ", "),
		})
	}
}

// skew returns a shard's rows as a multiple of the mean of the inspected shards that hold buckets.
func (r Result) skew(p Placement) float64 {
	var rows, shards int64
	for _, other := range r.Placements {
		if len(other.Stored.Own().Buckets) > 0 {
			rows += other.Rows
			shards++
		}
	}
	return float64(p.Rows*shards) / float64(max(rows, 1))
}

// fullestBucket returns the lowest of the buckets that have the most rows.
func (p Placement) fullestBucket() (bucket, rows int64) {
	for b, count := range p.byBucket {
		if count > rows || count == rows && b < bucket {
			bucket, rows = b, count
		}
	}
	return bucket, rows
}

func (r *Result) checkSkew() {
	for _, p := range r.Placements {
		if p.Rows < minRowsToJudge || r.skew(p) <= warnAboveSkew {
			continue
		}
		bucket, rows := p.fullestBucket()
		fix := "snowkey shards --help"
		if p.keyRange != nil {
			fix = "vtctldclient Reshard --help"
		}
		r.addFinding(shardSkew, audit.Warning, p.Shard, "",
			fmt.Sprintf("Shard %s has %.1f times the mean of the shards' rows. Its fullest bucket, %d, has %.0f%% of them, and "+
				"cannot be divided. Move other buckets to a new shard.",
				p.Stored.Name, r.skew(p), bucket, 100*float64(rows)/float64(p.Rows)),
			fix)
	}
}

// describeBuckets only counts those of a key range, which are never next to each other.
func (p Placement) describeBuckets() string {
	buckets := p.Stored.Own().Buckets
	if p.keyRange == nil {
		return buckets.String()
	}
	var count int64
	for _, r := range buckets {
		count += r.Last - r.First + 1
	}
	return figure.Count(count) + " of " + figure.Count(p.Stored.Map.Layout.MaxBucket()+1)
}

// PlacementGrid has a row for each inspected shard of a shard map.
func (r Result) PlacementGrid() Grid {
	grid := Grid{Header: []string{"Shard", "Buckets", "Rows", "Of the mean", "Fullest bucket", "Its rows", "Misplaced"}}
	for _, p := range r.Placements {
		mark := ""
		if p.Estimated {
			mark = "~"
		}
		bucket, rows := p.fullestBucket()
		grid.Rows = append(grid.Rows, []string{
			p.Stored.Name, p.describeBuckets(), mark + figure.Count(p.Rows), fmt.Sprintf("%s%.2f", mark, r.skew(p)),
			fmt.Sprint(bucket), mark + figure.Count(rows), figure.Count(p.Misplaced),
		})
	}
	return grid
}

type jsonPlacement struct {
	Shard             string  `json:"shard"`
	Name              string  `json:"name"`
	MapVersion        int64   `json:"map_version"`
	Buckets           string  `json:"buckets"`
	Rows              int64   `json:"rows"`
	Skew              float64 `json:"skew"`
	FullestBucket     int64   `json:"fullest_bucket"`
	FullestBucketRows int64   `json:"fullest_bucket_rows"`
	MisplacedRows     int64   `json:"misplaced_rows"`
	Exact             bool    `json:"exact"`
}

func (r Result) placementsJSON() (out []jsonPlacement) {
	for _, p := range r.Placements {
		bucket, rows := p.fullestBucket()
		out = append(out, jsonPlacement{
			Shard: p.Shard, Name: p.Stored.Name, MapVersion: p.Stored.Map.Version, Buckets: p.Stored.Own().Buckets.String(),
			Rows: p.Rows, Skew: r.skew(p), FullestBucket: bucket, FullestBucketRows: rows, MisplacedRows: p.Misplaced,
			Exact: !p.Estimated,
		})
	}
	return out
}
