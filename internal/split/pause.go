package split

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/internal/placement"
)

const (
	// afterPause is what a writer may still wait once the source's lock has gone: for the readers' grace, the
	// target's commit, and its own next try.
	afterPause = 500 * time.Millisecond
	// MinPause is the least bound that can be kept.
	MinPause = placement.LockWait + afterPause
)

var errPauseTooLong = errors.New("the new shard did not catch up within " + option.MaxPause)

// setFailsafe has the source's server end a pause, should this process hang or be cut off while it holds a lock there.
func (s *split) setFailsafe(ctx context.Context) error {
	set := fmt.Sprintf("SET idle_in_transaction_session_timeout = %d", 2*s.request.MaxPause.Milliseconds())
	return onShard(s.source, "set up the session", execute(ctx, s.source.Session, set))
}

// sessions are a second connection to each shard. They can commit while the members' own hold the map's lock, and a
// deadline can end them without harm.
type sessions struct{ source, target *dbconn.Session }

func (s *split) openSessions(ctx context.Context) (on sessions, err error) {
	if on.source, err = dbconn.Open(ctx, s.source.DB, dialect.Postgres, settings); err != nil {
		return on, onShard(s.source, "connect", err)
	}
	if on.target, err = dbconn.Open(ctx, s.target.DB, dialect.Postgres, settings); err != nil {
		on.source.Discard()
	}
	return on, onShard(s.target, "connect", err)
}

func (on sessions) discard() {
	on.source.Discard()
	on.target.Discard()
}

// untilPaused calls attempt, which locks the source's map, until it does not back off. Each attempt has the target
// close behind, and sessions of its own. The caller must discard those of the last.
func (s *split) untilPaused(ctx context.Context, step Step, attempt func(sessions) error) (on sessions, err error) {
	err = retry(ctx, s.reportBackOff, func() (err error) {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		if on, err = s.openSessions(ctx); err != nil {
			return err
		}
		s.request.Progress(step, 0, 0)
		began := time.Now()
		err = attempt(on)
		s.result.LongestPause = max(s.result.LongestPause, time.Since(began))
		if err != nil {
			on.discard()
		}
		return err
	})
	return on, err
}

// whileLevel runs work when the target has every change to the moving rows. lock is the transaction that holds the
// source's map. If time runs out, the error is errPauseTooLong.
func (s *split) whileLevel(ctx context.Context, lock *metadata.Tx, on sessions, work func(context.Context) error) error {
	waited, err := value[float64](ctx, lock, "SELECT extract(epoch FROM clock_timestamp() - now())::float8")
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, s.request.MaxPause-afterPause-time.Duration(waited*float64(time.Second)))
	defer cancel()
	if err = s.drain(bounded, on); err == nil {
		err = work(bounded)
	}
	if ctx.Err() == nil && bounded.Err() != nil {
		return errPauseTooLong
	}
	return err
}

func (s *split) drain(ctx context.Context, on sessions) error {
	mark, err := s.sendMark(ctx, on.source)
	if err != nil {
		return err
	}
	for {
		arrived, err := s.hasMark(ctx, on.target, mark)
		if arrived || err != nil {
			return err
		}
		if err := pause.For(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
}
