package split

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// find returns the unfinished split that a request names, or a new one. It returns nil if that split is complete.
func find(ctx context.Context, cluster *placement.Cluster, request Request) (*split, error) {
	if err := refuseCluster(cluster, request.Give); err != nil {
		return nil, err
	}
	s := &split{request: request, cluster: cluster, target: cluster.Member(request.Give.Name)}
	records, err := readRecords(ctx, cluster)
	if err != nil {
		return nil, err
	}
	switch {
	case len(records) > 0:
		err = s.resume(records)
	case holds(s.target.Stored.Own(), request.Give.Buckets):
		return nil, nil
	default:
		err = s.start()
	}
	if err != nil {
		return nil, err
	}
	if err := setUpSessions(ctx, s.source, s.target); err != nil {
		return nil, err
	}
	return s, s.setFailsafe(ctx)
}

func refuseCluster(cluster *placement.Cluster, give shardmap.Shard) error {
	switch {
	case cluster.Engine != dialect.Postgres:
		return refusal.Problem{
			Object: "the shards", Cause: "are on " + cluster.Engine.Product() + ", and a split needs PostgreSQL",
			Remedy: "move the rows with the engine's own tools, and then the buckets with snowkey shards set",
		}
	case cluster.Current.Version == 0:
		return refusal.Problem{Object: "the shards", Cause: "have no map", Remedy: "record one with snowkey shards set"}
	case cluster.Member(give.Name) == nil:
		return refusal.Problem{
			Object: "shard " + give.Name, Cause: "is to get buckets, and was not given", Remedy: "add it to " + option.Shards,
		}
	}
	return nil
}

func (s *split) start() error {
	give := s.request.Give
	for _, m := range s.cluster.Members {
		if m.Stored.Own().Since != s.cluster.Current.Shard(m.Name).Since {
			return refusal.Problem{
				Object: "shard " + m.Name, Cause: "has missed a change of the map", Remedy: "run snowkey shards set first",
			}
		}
		if holds(m.Stored.Own(), give.Buckets) {
			s.source = m
		}
	}
	if held := s.target.Stored.Own().Buckets; len(held) > 0 {
		return refusal.Problem{
			Object: "shard " + give.Name, Cause: fmt.Sprintf("holds buckets %s already", held), Remedy: "split to a new shard",
		}
	}
	if s.source == nil {
		return refusal.Problem{
			Object: "buckets " + give.Buckets.String(), Cause: "are not all on one shard",
			Remedy: "choose among those of one, which snowkey shards show lists",
		}
	}
	s.record = record{
		name:    "snowkey_split_" + strings.ToLower(rand.Text()[:12]),
		source:  s.source.Name,
		target:  give.Name,
		buckets: give.Buckets,
	}
	return nil
}

func (s *split) resume(records map[*placement.Member]record) error {
	give := s.request.Give
	for m, r := range records {
		if r.target != give.Name || !slices.Equal(r.buckets, give.Buckets) {
			return refusal.Problem{
				Object: "shard " + m.Name, Cause: "is in another split, which is unfinished",
				Remedy: fmt.Sprintf("finish it with %s %s=%s, or run %s", option.GiveBuckets, r.target, r.buckets, option.AbandonSplit),
			}
		}
		s.source = s.cluster.Member(r.source)
	}
	s.record, s.begun = records[s.source]
	onTarget, subscribed := records[s.target]
	s.subscribed = subscribed
	if !s.begun || s.record.abandoned || subscribed && onTarget.name != s.record.name {
		return refusal.Problem{Object: "an earlier split", Cause: "is only half abandoned", Remedy: "run " + option.AbandonSplit}
	}
	// The target's record goes only once it has the buckets.
	if s.record.copySlots != "" && !subscribed && !holds(s.target.Stored.Own(), give.Buckets) {
		return refusal.Problem{
			Object: "the database given for shard " + give.Name, Cause: "is not the one that this split has copied to",
			Remedy: "mend its address; if that database is lost before the map has changed, run " + option.AbandonSplit,
		}
	}
	return nil
}
