package split

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// verify compares every moving row. Writers pause only while each shard takes a snapshot.
func (s *split) verify(ctx context.Context) error {
	if err := s.checkAgain(ctx); err != nil {
		return err
	}
	// Otherwise the application's first queries there would be planned for empty tables.
	for _, t := range s.mapped(s.target) {
		if err := execute(ctx, s.target.Session, "ANALYZE "+t.Quoted); err != nil {
			return onShard(s.target, "analyze "+t.String(), err)
		}
	}
	snapshots, err := s.untilPaused(ctx, Verifying, func(on sessions) error { return s.takeSnapshots(ctx, on) })
	if err != nil {
		return err
	}
	defer snapshots.discard()

	var problems refusal.Problems
	for i, t := range s.tables {
		s.request.Progress(Verifying, int64(i), int64(len(s.tables)))
		if err := s.compareRows(ctx, snapshots, t, &problems); err != nil {
			return err
		}
	}
	return problems.Err()
}

// checkAgain is for what may have changed in the hours of a copy. The stamp comes first, so that the switch notices
// any change that these checks miss.
func (s *split) checkAgain(ctx context.Context) (err error) {
	if s.checkedSchemas, err = stampSchemas(ctx, s.source.Session, s.target.Session); err != nil {
		return fmt.Errorf("read the schemas: %w", err)
	}
	for _, m := range []*placement.Member{s.source, s.target} {
		if err := m.LoadCatalog(ctx); err != nil {
			return onShard(m, "read the schema", err)
		}
	}
	return s.checkContents(ctx)
}

func (s *split) takeSnapshots(ctx context.Context, on sessions) error {
	const snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT"
	return inTx(ctx, s.source, func(lock *metadata.Tx) error {
		if err := placement.BoundLockWaits(ctx, lock); err != nil {
			return err
		}
		if err := shardmap.Lock(ctx, lock); err != nil {
			return onShard(s.source, "lock the map", err)
		}
		return s.whileLevel(ctx, lock, on, func(ctx context.Context) error {
			return errors.Join(execute(ctx, on.source, snapshot), execute(ctx, on.target, snapshot))
		})
	})
}

// digest stands for a set of rows, in any order.
type digest struct {
	rows int64
	sum  string // of a 64-bit hash of each
}

func (s *split) compareRows(ctx context.Context, snapshots sessions, t table, problems *refusal.Problems) error {
	var onSource, onTarget digest
	var sourceErr, targetErr error
	var reading sync.WaitGroup
	reading.Go(func() { onSource, sourceErr = readDigest(ctx, snapshots.source, t, s.moving(t, "")) })
	reading.Go(func() { onTarget, targetErr = readDigest(ctx, snapshots.target, t, "true") })
	reading.Wait()
	doing := "read " + t.String()
	if err := errors.Join(onShard(s.source, doing, sourceErr), onShard(s.target, doing, targetErr)); err != nil {
		return err
	}
	if onSource != onTarget {
		problems.Add("table "+t.String(),
			fmt.Sprintf("has %s on shard %s that are not the same as the %s to move from shard %s",
				figure.Counted(int(onTarget.rows), "row"), s.target.Name, figure.Count(onSource.rows), s.source.Name),
			"let nothing else write to the new shard, "+startAgain)
	}
	s.result.Verified += onSource.rows
	return nil
}

func readDigest(ctx context.Context, session *dbconn.Session, t table, condition string) (d digest, err error) {
	columns := list(t.Columns, func(name string) string { return quote(name) })
	query := fmt.Sprintf(`SELECT count(*), coalesce(sum(hashtextextended(ROW(%s)::text COLLATE "C", 0)), 0)::text
		FROM ONLY %s WHERE %s`, columns, t.quoted(), condition)
	err = session.QueryRowContext(ctx, query).Scan(&d.rows, &d.sum)
	return d, err
}
