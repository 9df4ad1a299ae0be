package keyset

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
)

const (
	defaultLimit = 100
	maxLimit     = 100_000
)

// Listing is an ordered view of the rows of some shards.
type Listing[R any] struct {
	// Name is part of each cursor's checksum, so it must stay the same from release to release.
	Name       string
	Sources    []Source[R]
	ID         func(*R) int64
	Range      Range
	Descending bool
	// Limit is the size of a page, and of each read. Zero means the default.
	Limit int
}

// PagesName returns the Name of the pages of a table.
func PagesName(table string, descending bool) string {
	if descending {
		return "descending pages of " + table
	}
	return "ascending pages of " + table
}

// FeedName returns the Name of the feed of a table.
func FeedName(table string) string { return "feed of " + table }

// Page is some rows in the listing's order, and the cursors on either side, where there may be more.
type Page[R any] struct {
	Rows       []R
	Next, Prev string
	// End is the cursor at which the read stopped, even if no row follows yet.
	End string
}

// Page returns the rows at a cursor, or the first ones if it is empty.
func (l Listing[R]) Page(ctx context.Context, at string) (Page[R], error) {
	m, from, err := l.open(ctx, at, 1)
	if err != nil {
		return Page[R]{}, err
	}
	limit := cmp.Or(l.Limit, defaultLimit)
	page := Page[R]{Rows: make([]R, 0, min(limit, len(m.streams[0].rows))), End: at}
	end, more := from, false
	for {
		row, below, err := m.next(ctx)
		if err != nil {
			return Page[R]{}, err
		}
		if more = row != nil; !more || len(page.Rows) == limit {
			break
		}
		page.Rows = append(page.Rows, *row)
		if end.gap = below; !end.descending {
			end.shard++
		}
	}
	if len(page.Rows) > 0 {
		page.End = end.encode(l.Name)
	}
	if more {
		page.Next = page.End
	}
	if at != "" {
		page.Prev = cursor{from.gap, !from.descending}.encode(l.Name)
	}
	if from.descending != l.Descending {
		slices.Reverse(page.Rows)
		page.Next, page.Prev = page.Prev, page.Next
	}
	return page, nil
}

// All yields every row from a cursor on, in the cursor's direction. An error is the last thing yielded.
func (l Listing[R]) All(ctx context.Context, at string) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		m, _, err := l.open(ctx, at, 0)
		for err == nil {
			var row *R
			if row, _, err = m.next(ctx); err == nil && (row == nil || !yield(*row, nil)) {
				return
			}
		}
		var zero R
		yield(zero, err)
	}
}

// open makes each shard's first read, of extra rows more than the limit.
func (l Listing[R]) open(ctx context.Context, at string, extra int) (*merger[R], cursor, error) {
	from := cursor{descending: l.Descending}
	if l.Limit < 0 || l.Limit > maxLimit {
		return nil, from, fmt.Errorf("%w: the limit is %d; it must be from 1 to %d", ErrInvalidQuery, l.Limit, maxLimit)
	}
	if at != "" {
		var err error
		if from, err = decodeCursor(at, l.Name); err != nil {
			return nil, from, err
		}
	}
	m := &merger[R]{id: l.ID, descending: from.descending, streams: make([]stream[R], len(l.Sources))}
	for shard, source := range l.Sources {
		span := Span{Range: l.Range, Descending: from.descending, Limit: cmp.Or(l.Limit, defaultLimit) + extra}
		if at != "" {
			span.Range = span.from(from, shard)
		}
		m.streams[shard] = stream[R]{read: source, unread: span}
	}
	return m, from, m.start(ctx)
}
