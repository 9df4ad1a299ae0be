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
	// MaxRead, unless it is zero, is the most rows to ask a source for at once. A larger page takes several reads.
	MaxRead int

	// Columns is how many sort columns come before the ID. With any, several sources need Sort.
	Columns int
	Sort    Sorter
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
		row, after, err := m.next(ctx)
		if err != nil {
			return Page[R]{}, err
		}
		if more = row != nil; !more || len(page.Rows) == limit {
			break
		}
		page.Rows = append(page.Rows, *row)
		end = after
	}
	if len(page.Rows) > 0 {
		page.End = end.encode(l.Name)
	}
	if more {
		page.Next = page.End
	}
	if at != "" {
		page.Prev = cursor{from.gap, !from.descending, from.values}.encode(l.Name)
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
		if from, err = decodeCursor(at, l.Name, l.Columns); err != nil {
			return nil, from, err
		}
	}
	m := &merger[R]{
		id: l.ID, descending: from.descending, backward: from.descending != l.Descending,
		streams: make([]stream[R], len(l.Sources)),
	}
	if l.Columns > 0 && len(l.Sources) > 1 {
		if len(l.Sources) > MaxSorted {
			return nil, from, fmt.Errorf("there are %d shards, and at most %d can be listed by other columns than the ID",
				len(l.Sources), MaxSorted)
		}
		m.sort = l.Sort
	}
	limit := cmp.Or(l.Limit, defaultLimit) + extra
	if l.MaxRead > 0 {
		limit = min(limit, l.MaxRead)
	}
	for shard, source := range l.Sources {
		span := Span{Range: l.Range, Descending: m.descending, Backward: m.backward, Limit: limit}
		if at != "" {
			span = span.at(from, shard)
		}
		m.streams[shard] = stream[R]{read: source, unread: span}
	}
	return m, from, m.start(ctx)
}
