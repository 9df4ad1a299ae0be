package inspection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/readonly"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/internal/vitess"
	"github.com/snowkey-go/snowkey/migrations/audit"
)

// bytesPerRow turns the scan limit into rows, as the comparison of shards does.
const bytesPerRow = 128

// Placement is how the rows of one database lie, by its copy of the shard map.
type Placement struct {
	Shard  string // as the inspection names the database
	Stored shardmap.Stored

	// Rows counts those of the sharded tables. Estimated says that a table was too large to read in full.
	Rows, Misplaced int64
	Estimated       bool
	byBucket        map[int64]int64

	keyRange *vitess.Shard // of a shard of Vitess, whose map is made from its VSchema
}

// ReadPlacements returns those of the shards that are in a shard map, with nothing counted yet.
func ReadPlacements(ctx context.Context, shards []audit.Shard, timeout time.Duration) ([]Placement, error) {
	var placements []Placement
	for _, shard := range shards {
		stored, err := readMap(ctx, shard, timeout)
		const noDatabaseSelected = 1046
		if errors.Is(err, shardmap.ErrNone) || readonly.Denied(err) || dialect.MySQLNumber(err) == noDatabaseSelected {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", shard.Name, err)
		}
		placements = append(placements, Placement{Shard: shard.Name, Stored: stored})
	}
	return placements, nil
}

func readMap(ctx context.Context, shard audit.Shard, timeout time.Duration) (shardmap.Stored, error) {
	session, err := readonly.Open(ctx, shard.DB, timeout)
	if err != nil {
		return shardmap.Stored{}, err
	}
	defer session.Close()
	return placement.Read(ctx, session)
}

// SharedByMap reports whether a finding is only that the shards have the same rows in a table that they all copy.
func SharedByMap(placements []Placement, finding audit.Finding) bool {
	return finding.Check == audit.DuplicateIDs && slices.ContainsFunc(placements, func(p Placement) bool {
		return slices.ContainsFunc(p.Stored.Map.Tables, func(t shardmap.Table) bool {
			return t.Shared() && (finding.Table == t.Name || finding.Table == t.Schema+"."+t.Name)
		})
	})
}

// AddPlacements counts the rows of the inspected tables by bucket, and adds what is wrong with where they are.
func (r *Result) AddPlacements(ctx context.Context, shards []audit.Shard, placements []Placement, options audit.Options) error {
	for _, p := range placements {
		shard := shards[slices.IndexFunc(shards, func(s audit.Shard) bool { return s.Name == p.Shard })]
		if err := r.count(ctx, shard, &p, options); err != nil {
			return fmt.Errorf("%s: %w", shard.Name, err)
		}
		r.Placements = append(r.Placements, p)
	}
	r.noteMissingMaps()
	r.checkMaps()
	r.checkSkew()
	r.rankFindings()
	return nil
}

func (r *Result) noteMissingMaps() {
	for _, shard := range r.Shards {
		hasBuckets := slices.ContainsFunc(shard.Tables, func(t Table) bool { return t.Key.Layout.MaxBucket() > 0 })
		if hasBuckets && !slices.ContainsFunc(r.Placements, func(p Placement) bool { return p.Shard == shard.Name }) {
			r.Notes = append(r.Notes, audit.Note{
				Shard: shard.Name, Problem: "Rows were not checked against a shard map, because this account finds none",
			})
		}
	}
}

func (r *Result) count(ctx context.Context, shard audit.Shard, p *Placement, options audit.Options) error {
	session, err := readonly.Open(ctx, shard.DB, options.Timeout)
	if err != nil {
		return err
	}
	defer session.Close()
	schema, err := catalog.Load(ctx, session, session.Engine, nil)
	if err != nil {
		return err
	}
	inspected := r.tablesByID()
	for _, table := range placement.Unlisted(schema, p.Stored.Map) {
		if inspected[tableID{p.Shard, table.Label}] != nil && p.keyRange == nil {
			r.addUnlisted(p, table)
		}
	}
	p.byBucket = map[int64]int64{}
	limit := max(options.ScanLimit/bytesPerRow, 1)
	for _, entry := range p.Stored.Map.Tables {
		by := placement.Column(schema, entry)
		if by == nil || inspected[tableID{p.Shard, by.Table.Label}] == nil {
			continue
		}
		census, err := placement.Count(ctx, session, session.Engine, p.Stored.Map, by, limit+1)
		if err != nil {
			r.notePlacement(p, by.Table, "Rows were not checked against the shard map, because "+readonly.Reason(err))
			if err := session.Alive(ctx); err != nil {
				return err
			}
			continue
		}
		scale := 1.0
		if census.Rows() > limit {
			r.notePlacement(p, by.Table, "Only the newest rows were checked against the shard map; --scan-limit none reads all")
			scale = max(float64(inspected[tableID{p.Shard, by.Table.Label}].Rows.Value)/float64(census.Rows()), 1)
		}
		p.add(census, scale)
		r.checkCensus(p, session.Engine, entry, by, census)
	}
	return nil
}

func (p *Placement) add(census placement.Census, scale float64) {
	for bucket, counted := range census.ByBucket {
		rows := int64(float64(counted) * scale)
		p.Rows += rows
		p.byBucket[bucket] += rows
	}
}

func (r *Result) notePlacement(p *Placement, table *catalog.Table, problem string) {
	p.Estimated = true
	at := slices.IndexFunc(r.Notes, func(n audit.Note) bool { return n.Shard == p.Shard && n.Problem == problem })
	if at < 0 {
		at = len(r.Notes)
		r.Notes = append(r.Notes, audit.Note{Shard: p.Shard, Problem: problem})
	}
	r.Notes[at].Tables = append(r.Notes[at].Tables, table.Label)
}
