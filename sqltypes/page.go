package sqltypes

import (
	"context"
	"iter"
	"time"

	"github.com/snowkey-go/snowkey/internal/keyset"
)

// The errors that the client of a listing can cause, and that an HTTP handler answers with 400.
var (
	// ErrInvalidCursor means that a cursor was altered, or came from another table or order.
	ErrInvalidCursor = keyset.ErrInvalidCursor
	// ErrInvalidQuery means that a limit is out of range, or that a time range ends before it starts.
	ErrInvalidQuery = keyset.ErrInvalidQuery
)

// Cursor is a place in a listing or a feed: 22 characters that need no escaping in a URL. It stays valid when
// rows are deleted, and in later releases.
//
// Its checksum catches accidents, and is not a signature. A cursor reveals one ID and grants nothing, since
// the query's condition applies whatever it says.
type Cursor string

// Query chooses rows and their order. The zero value lists everything, oldest first.
type Query struct {
	// Where is an SQL condition, with the engine's own markers for Args: $1 on PostgreSQL, ? elsewhere. It is
	// pasted into the statement, so values from outside belong in Args.
	Where string
	Args  []any

	// Since and Until choose rows by the time in their IDs, to the layout's tick: from Since up to, but
	// without, Until. A zero time leaves that end open.
	Since, Until time.Time

	// Descending lists the newest row first.
	Descending bool
	// Limit is the number of rows in a page, up to 100,000. The default is 100.
	Limit int
	// Cursor is the Next or Prev of an earlier page, or empty for the first.
	Cursor Cursor
}

// Page is a part of a listing.
type Page[R any] struct {
	// Rows is in the query's order, whichever way the page was reached. It is never nil.
	Rows []R `json:"rows"`
	// Next is empty on the last page, and Prev on the first.
	Next Cursor `json:"next,omitempty"`
	Prev Cursor `json:"prev,omitempty"`
}

// Page returns one page, at the same cost however deep it is.
//
// Rows do not commit in order of ID, so one may yet appear behind a cursor. To see every new row, use
// [Table.Follow].
func (t *Table[R, K]) Page(ctx context.Context, query Query) (Page[R], error) {
	return t.asShards().Page(ctx, query)
}

// All yields every row of a listing, reading Limit at a time and holding no connection in between. With a
// cursor it starts there and goes the cursor's way, so backwards from a Prev. An error ends the sequence.
func (t *Table[R, K]) All(ctx context.Context, query Query) iter.Seq2[R, error] {
	return t.asShards().All(ctx, query)
}

// Page is [Table.Page] over every shard. Rows with equal IDs, as migrated shards may hold, are all listed.
func (s *Shards[R, K]) Page(ctx context.Context, query Query) (Page[R], error) {
	listing, err := s.listing(query)
	if err != nil {
		return Page[R]{}, err
	}
	page, err := listing.Page(ctx, string(query.Cursor))
	return Page[R]{Rows: page.Rows, Next: Cursor(page.Next), Prev: Cursor(page.Prev)}, err
}

// All is [Table.All] over every shard. It holds up to Limit rows of each in memory.
func (s *Shards[R, K]) All(ctx context.Context, query Query) iter.Seq2[R, error] {
	listing, err := s.listing(query)
	if err != nil {
		return func(yield func(R, error) bool) { yield(*new(R), err) }
	}
	return listing.All(ctx, string(query.Cursor))
}

func (s *Shards[R, K]) listing(query Query) (keyset.Listing[R], error) {
	first := s.tables[0].store()
	ids, err := keyset.Between(first.Layout(), query.Since, query.Until)
	return keyset.Listing[R]{
		Name:       keyset.PagesName(first.Name(), query.Descending),
		Sources:    s.sources(query.Where, query.Args),
		ID:         first.ID,
		Range:      ids,
		Descending: query.Descending,
		Limit:      query.Limit,
	}, err
}
