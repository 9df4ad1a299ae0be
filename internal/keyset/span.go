package keyset

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

// ErrInvalidQuery is matched by the error for a limit or time range that makes no sense.
var ErrInvalidQuery = errors.New("invalid query")

// Range is the IDs from Min to Max, both included. It is empty if Min is the greater.
type Range struct{ Min, Max int64 }

var (
	everything = Range{math.MinInt64, math.MaxInt64}
	nothing    = Range{math.MaxInt64, math.MinInt64}
)

// Between returns the IDs from the tick that holds since up to, but without, the tick that holds until. So
// ranges that meet share no ID and skip none. A zero time leaves its end open.
func Between(layout idgen.Layout, since, until time.Time) (Range, error) {
	if !since.IsZero() && !until.IsZero() && until.Before(since) {
		return nothing, fmt.Errorf("%w: the time range ends (%s) before it starts (%s)", ErrInvalidQuery,
			until.Format(time.RFC3339Nano), since.Format(time.RFC3339Nano))
	}
	ids := everything
	if since.After(layout.Epoch()) {
		first, err := layout.FirstID(since)
		if err != nil {
			return nothing, ignore(err, idgen.ErrLayoutEnded)
		}
		ids.Min = first
	}
	if until.IsZero() {
		return ids, nil
	}
	return ids.Before(layout, until)
}

// Before returns the part of r that is older than the tick that holds t.
func (r Range) Before(layout idgen.Layout, t time.Time) (Range, error) {
	if t.Before(layout.Epoch()) {
		return nothing, nil
	}
	first, err := layout.FirstID(t)
	if err != nil {
		return r, ignore(err, idgen.ErrLayoutEnded)
	}
	return r.below(first), nil
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (r Range) below(id int64) Range {
	if id == math.MinInt64 {
		return nothing
	}
	return Range{r.Min, min(r.Max, id-1)}
}

func (r Range) above(id int64) Range {
	if id == math.MaxInt64 {
		return nothing
	}
	return Range{max(r.Min, id+1), r.Max}
}

// from returns the part of r that one shard has left to read at a cursor.
func (r Range) from(c cursor, shard int) Range {
	tieIsBelow := shard < c.shard
	switch {
	case c.descending && tieIsBelow:
		return Range{r.Min, min(r.Max, c.id)}
	case c.descending:
		return r.below(c.id)
	case tieIsBelow:
		return r.above(c.id)
	}
	return Range{max(r.Min, c.id), r.Max}
}

// Span is one read from one source: the first Limit rows of a range, in order of ID.
type Span struct {
	Range
	Descending bool
	Limit      int
}
