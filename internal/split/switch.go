package split

import (
	"context"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// switchMap hands the buckets over. By the time that the source commits, the target has durably all that it needs, so
// a run that is killed then leaves only the map to write.
func (s *split) switchMap(ctx context.Context) error {
	next := s.cluster.Next([]shardmap.Shard{s.request.Give}, s.cluster.Current.Tables)
	on, err := s.untilPaused(ctx, Switching, func(on sessions) error {
		var checked bool
		err := s.cluster.Commit(ctx, next, func(locked map[string]*metadata.Tx) error {
			if err := s.stopFollowing(ctx, locked); err != nil {
				return err
			}
			err := s.whileLevel(ctx, locked[s.source.Name], on, func(ctx context.Context) error { return s.readyTarget(ctx, on) })
			checked = err == nil
			return err
		})
		if err != nil && checked {
			return fmt.Errorf("%w; buckets %s may be on no shard until this command runs again", err, s.record.buckets)
		}
		return err
	})
	if err == nil {
		on.discard()
	}
	return err
}

// stopFollowing takes effect with the target's new map. From then on, it is for the application to write to the
// target's copy of a shared table, and no change may reach it twice.
func (s *split) stopFollowing(ctx context.Context, locked map[string]*metadata.Tx) error {
	tx := locked[s.target.Name]
	if tx == nil {
		return nil // it has the map already
	}
	return onShard(s.target, "disable the subscription", execute(ctx, tx, s.alterSubscription("DISABLE")))
}

func (s *split) readyTarget(ctx context.Context, on sessions) error {
	stamp, err := stampSchemas(ctx, on.source, on.target)
	if err != nil {
		return fmt.Errorf("read the schemas: %w", err)
	}
	if stamp != s.checkedSchemas {
		return errSchemaChanged
	}
	if err := s.advanceSequences(ctx, on); err != nil {
		return err
	}
	// A subscription commits without waiting for the disk. This commit waits, and so for all that came before it.
	err = execute(ctx, on.target, "SET synchronous_commit = on", "UPDATE snowkey.split SET name = name")
	return onShard(s.target, "flush the copy", err)
}

// completeSwitch writes the map to the shards that an earlier run did not reach.
func (s *split) completeSwitch(ctx context.Context) error {
	s.request.Progress(Switching, 0, 0)
	if err := s.checkTargetKeptUp(ctx); err != nil {
		return err
	}
	return retry(ctx, s.reportBackOff, func() error {
		return s.cluster.Commit(ctx, s.cluster.Current, func(locked map[string]*metadata.Tx) error {
			return s.stopFollowing(ctx, locked)
		})
	})
}

// checkTargetKeptUp refuses a target that has gone back in time since the source gave the buckets up. The last mark
// was sent in that pause.
func (s *split) checkTargetKeptUp(ctx context.Context) error {
	if holds(s.target.Stored.Own(), s.record.buckets) {
		return nil
	}
	last, err := value[int64](ctx, s.source.Session, "SELECT mark FROM snowkey.split_mark")
	if err != nil {
		return onShard(s.source, "read the last mark", err)
	}
	arrived, err := s.hasMark(ctx, s.target.Session, last)
	if arrived || err != nil {
		return err
	}
	return refusal.Problem{
		Object: "shard " + s.target.Name, Cause: "lacks changes that it had at the switch, as after a failover or a restore",
		Remedy: "recover it in full; shard " + s.source.Name + " has not deleted a row",
	}
}
