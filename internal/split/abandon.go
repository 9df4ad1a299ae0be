package split

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// Abandoned says what [Abandon] found. It is zero if there was no split.
type Abandoned struct {
	Source, Target string
	// TargetMissed means that the target was not given, so it may still have its subscription and its copies.
	TargetMissed bool
}

// Abandon undoes a split whose map has not changed, and empties its target. The cluster needs only the source, so that
// a lost target cannot keep that from freeing its WAL. A later call with both cleans the target.
func Abandon(ctx context.Context, cluster *placement.Cluster) (Abandoned, error) {
	records, err := readRecords(ctx, cluster)
	if err != nil {
		return Abandoned{}, err
	}
	var abandoned Abandoned
	for _, m := range cluster.Members {
		r, found := records[m]
		if !found {
			continue
		}
		s := &split{cluster: cluster, record: r, request: Request{Progress: func(Step, int64, int64) {}}}
		s.findSides(records)
		if err := s.abandon(ctx); err != nil {
			return Abandoned{}, err
		}
		abandoned = Abandoned{Source: r.source, Target: r.target, TargetMissed: cluster.Member(r.target) == nil}
		for other, its := range records {
			if its.name == r.name {
				delete(records, other)
			}
		}
	}
	return abandoned, nil
}

// findSides goes by what the databases hold, and not by the names that they were given.
func (s *split) findSides(records map[*placement.Member]record) {
	for _, m := range s.cluster.Members {
		hasRecord := records[m].name == s.record.name
		if m.Stored.Name == s.record.source {
			s.source, s.begun = m, hasRecord
		} else if hasRecord {
			s.target, s.subscribed = m, true
		}
	}
	if s.begun {
		s.record = records[s.source]
	}
}

func (s *split) abandon(ctx context.Context) error {
	if s.source == nil {
		return refusal.Problem{
			Object: "shard " + s.record.source, Cause: "alone knows whether the map has changed, and was not given",
			Remedy: "add it to " + option.Shards,
		}
	}
	if s.begun && s.hasSwitched() || s.subscribed && len(s.target.Stored.Own().Buckets) > 0 {
		return refusal.Problem{
			Object: "the split", Cause: "has changed the map, so it is too late to abandon it",
			Remedy: fmt.Sprintf("finish it with %s %s=%s", option.GiveBuckets, s.record.target, s.record.buckets),
		}
	}
	if err := setUpSessions(ctx, s.source); err != nil {
		return err
	}
	if s.begun {
		// From here on, parts are missing that another run of the split would take to be there.
		if err := execute(ctx, s.source.Session, "UPDATE snowkey.split SET abandoned = true"); err != nil {
			return onShard(s.source, "record that the split is abandoned", err)
		}
	}
	if s.subscribed {
		if err := s.undoOnTarget(ctx); err != nil {
			return err
		}
	}
	if !s.begun {
		return nil
	}
	return s.undoOnSource(ctx)
}

func (s *split) undoOnTarget(ctx context.Context) error {
	if err := setUpSessions(ctx, s.target); err != nil {
		return err
	}
	if err := s.dropSubscription(ctx); err != nil {
		return err
	}
	statements := []string{withoutTriggers, dropRecord}
	var tables []string
	for _, t := range s.mapped(s.target) {
		tables = append(tables, t.From)
	}
	if len(tables) > 0 {
		statements = append(statements, "TRUNCATE "+strings.Join(tables, ", "))
	}
	err := inTx(ctx, s.target, func(tx *metadata.Tx) error { return execute(ctx, tx, statements...) })
	return onShard(s.target, "empty the tables", err)
}
