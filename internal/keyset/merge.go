package keyset

import (
	"context"
	"fmt"
	"sync"
)

// Source reads a span of one shard's rows.
type Source[R any] func(ctx context.Context, span Span) ([]R, error)

// stream is one shard's part in a merge.
type stream[R any] struct {
	read   Source[R]
	unread Span
	rows   []R // read, and not taken yet
}

func (s *stream[R]) fill(ctx context.Context, id func(*R) int64) (err error) {
	if s.unread.Min > s.unread.Max {
		return nil
	}
	if s.rows, err = s.read(ctx, s.unread); err != nil {
		return err
	}
	switch {
	case len(s.rows) < s.unread.Limit:
		s.unread.Range = nothing
	case s.unread.Descending:
		s.unread.Range = s.unread.below(id(&s.rows[len(s.rows)-1]))
	default:
		s.unread.Range = s.unread.above(id(&s.rows[len(s.rows)-1]))
	}
	return nil
}

// merger yields the rows of several streams in one order.
type merger[R any] struct {
	streams    []stream[R]
	id         func(*R) int64
	descending bool
}

func (m *merger[R]) start(ctx context.Context) error {
	return EachShard(ctx, len(m.streams), func(ctx context.Context, shard int) error {
		return m.streams[shard].fill(ctx, m.id)
	})
}

// next returns the next row, or nil at the end, and the gap just below that row.
func (m *merger[R]) next(ctx context.Context) (*R, gap, error) {
	best := gap{shard: -1}
	for shard := range m.streams {
		s := &m.streams[shard]
		if len(s.rows) == 0 {
			if err := s.fill(ctx, m.id); err != nil {
				return nil, gap{}, shardError(shard, len(m.streams), err)
			}
		}
		if len(s.rows) == 0 {
			continue
		}
		// Of equal IDs, the lower shard comes first going up, and last going down.
		if id := m.id(&s.rows[0]); best.shard < 0 || (id < best.id) != m.descending {
			best = gap{id, shard}
		}
	}
	if best.shard < 0 {
		return nil, gap{}, nil
	}
	s := &m.streams[best.shard]
	row := &s.rows[0]
	s.rows = s.rows[1:]
	return row, best, nil
}

// EachShard runs work for every shard at once, and returns the first error, which cancels the rest.
func EachShard(ctx context.Context, shards int, work func(ctx context.Context, shard int) error) error {
	if shards == 1 {
		return work(ctx, 0)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		running sync.WaitGroup
		once    sync.Once
		first   error
	)
	for shard := range shards {
		running.Go(func() {
			if err := work(ctx, shard); err != nil {
				once.Do(func() { first = shardError(shard, shards, err) })
				cancel()
			}
		})
	}
	running.Wait()
	return first
}

func shardError(shard, shards int, err error) error {
	if shards == 1 {
		return err
	}
	return fmt.Errorf("shard %d: %w", shard, err)
}
