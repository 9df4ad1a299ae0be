package split

import (
	"context"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

const (
	pollInterval = 50 * time.Millisecond
	// The server restarts a worker that fails, which mends a passing fault. These say when one has not passed.
	errorsTolerated    = 3
	timeWithoutWorkers = 2 * time.Minute
)

// state is the subscription's, as the target sees it.
type state struct {
	tables, copied int64
	errors         int64
	// working means that it has the workers for what it has yet to do.
	working bool
}

func (s *split) readState(ctx context.Context) (now state, err error) {
	const query = `
SELECT count(*), count(*) FILTER (WHERE srsubstate = 'r'),
       coalesce((SELECT apply_error_count + sync_error_count FROM pg_stat_subscription_stats WHERE subid = srsubid), 0),
       EXISTS (SELECT FROM pg_stat_subscription WHERE subid = srsubid AND relid IS NOT NULL) OR
       EXISTS (SELECT FROM pg_stat_subscription WHERE subid = srsubid AND received_lsn IS NOT NULL) AND every(srsubstate = 'r')
FROM pg_subscription_rel WHERE srsubid = ` + thisSubscription + ` GROUP BY srsubid`
	err = s.target.Session.QueryRowContext(ctx, query, s.record.name).Scan(&now.tables, &now.copied, &now.errors, &now.working)
	return now, onShard(s.target, "read the state of the subscription", err)
}

// follow waits until isDone, for as long as the subscription is getting anywhere.
func (s *split) follow(ctx context.Context, isDone func(state) (bool, error)) error {
	var atLastProgress state
	lastWorking := time.Now()
	for {
		now, err := s.readState(ctx)
		if err != nil {
			return err
		}
		if done, err := isDone(now); done || err != nil {
			return err
		}
		if err := s.checkSlot(ctx); err != nil {
			return err
		}
		if now.tables != atLastProgress.tables || now.copied != atLastProgress.copied {
			atLastProgress = now
		}
		if now.working {
			lastWorking = time.Now()
		}
		if now.errors-atLastProgress.errors >= errorsTolerated || time.Since(lastWorking) > timeWithoutWorkers {
			return fmt.Errorf("subscription %s keeps failing, or cannot start; the server log of shard %s says why",
				s.record.name, s.target.Name)
		}
		if err := pause.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (s *split) checkSlot(ctx context.Context) error {
	const query = "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND wal_status <> 'lost')"
	usable, err := value[bool](ctx, s.source.Session, query, s.record.name)
	if usable || err != nil {
		return onShard(s.source, "read the replication slot", err)
	}
	return refusal.Problem{
		Object: "replication slot " + s.record.name,
		Cause:  "is gone or has lost its WAL, as after a failover or beyond max_slot_wal_keep_size",
		Remedy: startAgain,
	}
}

func (s *split) awaitCopy(ctx context.Context) error {
	return s.follow(ctx, func(now state) (bool, error) {
		s.request.Progress(Copying, now.copied, now.tables)
		// A copied table is handed over when the next change arrives, which on a quiet source takes a while.
		_, err := s.sendMark(ctx, s.source.Session)
		return now.copied == now.tables, err
	})
}

// catchUp returns once the target is close behind the source, or is getting no closer.
func (s *split) catchUp(ctx context.Context) error {
	s.request.Progress(CatchingUp, 0, 0)
	for previous := time.Duration(0); ; {
		sent := time.Now()
		mark, err := s.sendMark(ctx, s.source.Session)
		if err != nil {
			return err
		}
		err = s.follow(ctx, func(state) (bool, error) { return s.hasMark(ctx, s.target.Session, mark) })
		lag := time.Since(sent)
		if err != nil || lag < s.request.MaxPause/10 || previous > 0 && lag >= previous {
			return err
		}
		previous = lag
	}
}

func (s *split) sendMark(ctx context.Context, source dialect.RowQuerier) (int64, error) {
	mark, err := value[int64](ctx, source, "UPDATE snowkey.split_mark SET mark = mark + 1 RETURNING mark")
	return mark, onShard(s.source, "send a mark", err)
}

// hasMark reports whether the target has all that was committed before a mark. That holds only once every table has
// been copied.
func (s *split) hasMark(ctx context.Context, target dialect.RowQuerier, mark int64) (bool, error) {
	arrived, err := value[bool](ctx, target, "SELECT EXISTS (SELECT FROM snowkey.split_mark WHERE mark >= $1)", mark)
	return arrived, onShard(s.target, "look for the mark", err)
}
