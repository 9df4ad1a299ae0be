package sqltypes

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/snowkey-go/snowkey/internal/keyset"
	"github.com/snowkey-go/snowkey/internal/ordersql"
	"github.com/snowkey-go/snowkey/internal/rowstore"
)

// The errors that the client of a listing can cause, and that an HTTP handler answers with 400.
var (
	// ErrInvalidCursor means that a cursor was altered, or came from another table or order.
	ErrInvalidCursor = keyset.ErrInvalidCursor
	// ErrInvalidQuery means that a limit is out of range, that a time range ends before it starts, or that a
	// column cannot be sorted by.
	ErrInvalidQuery = keyset.ErrInvalidQuery
)

// ErrRepeatedID means that a listing's query gave one row's ID twice, as a join to many rows does. No cursor can
// stand between two such rows, so the listing fails rather than lose one.
var ErrRepeatedID = keyset.ErrRepeatedID

// Cursor is a place in a listing or a feed, in characters that need no escaping in a URL: 22 of them, and more
// with sort columns. It stays valid when rows are deleted, and in later releases.
//
// Its checksum catches accidents, and is not a signature. A cursor reveals one row's ID and sort values. It
// grants nothing, since the query's condition applies whatever it says.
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

	// Descending lists the newest row first. With OrderBy, it does so among rows that tie.
	Descending bool
	// Limit is the number of rows in a page, up to 100,000. The default is 100.
	Limit int
	// Cursor is the Next or Prev of an earlier page, or empty for the first.
	Cursor Cursor

	// OrderBy sorts by up to 16 columns before the ID.
	OrderBy []Order
	// Joins is SQL that follows the table's name, such as "JOIN users u ON u.id = orders.user_id", so that Where and
	// OrderBy can use other tables. It must match each row at most once. Its markers come before those of Where.
	Joins string
}

// Order is a column to sort by. Names are quoted, never parsed.
type Order struct {
	// Table is a joined table's name or alias. Left empty, Column must be one of the row's own.
	Table      string
	Column     string
	Descending bool
	// With neither of these, NULLs go where the engine's ORDER BY puts them, which is what its indexes serve:
	// above every value on PostgreSQL, and below elsewhere.
	NullsFirst, NullsLast bool
}

// Page is a part of a listing.
type Page[R any] struct {
	// Rows is in the query's order, whichever way the page was reached. It is never nil.
	Rows []R `json:"rows"`
	// Next is empty on the last page, and Prev on the first.
	Next Cursor `json:"next,omitempty"`
	Prev Cursor `json:"prev,omitempty"`
}

// Page returns one page, at the same cost however deep it is, given an index on any sort columns and the ID.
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
func (s *Shards[R, K]) Page(ctx context.Context, query Query) (page Page[R], err error) {
	err = s.onTables(ctx, func(s *Shards[R, K]) error {
		page, err = s.page(ctx, query)
		return err
	})
	return page, err
}

func (s *Shards[R, K]) page(ctx context.Context, query Query) (Page[R], error) {
	listing, err := s.listing(ctx, query)
	if err != nil {
		return Page[R]{}, err
	}
	page, err := listing.Page(ctx, string(query.Cursor))
	return Page[R]{Rows: page.Rows, Next: Cursor(page.Next), Prev: Cursor(page.Prev)}, err
}

// All is [Table.All] over every shard. It holds up to Limit rows of each in memory.
func (s *Shards[R, K]) All(ctx context.Context, query Query) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		// Once a row has been yielded, the listing cannot start again.
		var lateErr error
		err := s.onTables(ctx, func(s *Shards[R, K]) error {
			listing, err := s.listing(ctx, query)
			if err != nil {
				return err
			}
			begun := false
			for row, err := range listing.All(ctx, string(query.Cursor)) {
				if err != nil && !begun {
					return err
				}
				begun, lateErr = true, err
				if err != nil || !yield(row, nil) {
					break
				}
			}
			return nil
		})
		if err = cmp.Or(err, lateErr); err != nil {
			yield(*new(R), err)
		}
	}
}

func (s *Shards[R, K]) listing(ctx context.Context, query Query) (keyset.Listing[R], error) {
	first := s.tables[0].store()
	ids, err := keyset.Between(first.Layout(), query.Since, query.Until)
	if err != nil {
		return keyset.Listing[R]{}, err
	}
	listing := keyset.Listing[R]{ID: first.ID, Range: ids, Descending: query.Descending, Limit: query.Limit}
	listing.MaxRead = first.Capabilities().MaxResultRows

	filter := rowstore.Filter{Joins: query.Joins, Where: query.Where, Args: query.Args}
	terms := make([]ordersql.Term, len(query.OrderBy))
	for i, term := range query.OrderBy {
		terms[i] = ordersql.Term(term)
	}
	orders := make([]*ordersql.Order, len(s.tables))
	err = keyset.EachShard(ctx, len(s.tables), func(ctx context.Context, shard int) (err error) {
		table := s.tables[shard].store()
		if len(terms) > 0 && table.Engine() != first.Engine() {
			return errors.New("it is on another engine than shard 0, so only their IDs sort together")
		}
		orders[shard], err = table.Order(ctx, filter, terms)
		return err
	})
	if err != nil {
		return keyset.Listing[R]{}, err
	}
	for shard, t := range s.tables {
		listing.Sources = append(listing.Sources, t.store().Source(filter, orders[shard]))
	}
	listing.Name = keyset.PagesName(first.Name(), query.Descending) + orders[0].Name()
	listing.Columns = len(terms)
	listing.Sort = first.Sorter(filter, orders[0])
	return listing, nil
}
