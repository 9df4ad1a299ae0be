package sqltypes_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestPagesInBothDirections(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		table := newNotes(t, db)
		insertIDs(t, table, -3, 2, 3, 4, 5, 6, math.MaxInt64)
		db.Must(t, "UPDATE notes SET slug = '$9?' WHERE id = 4")
		for descending, pages := range map[bool][][]noteID{
			false: {{-3, 2}, {3, 5}, {6, math.MaxInt64}},
			true:  {{math.MaxInt64, 6}, {5, 3}, {2, -3}},
		} {
			// Without parentheses around it, the OR would let every page start again.
			query := sqltypes.Query{
				Where: "slug <> '$9?' OR body = " + db.Engine.Placeholder(1) + " -- a comment", Args: []any{"none"},
				Limit: 2, Descending: descending,
			}
			if got := collect(t, table.All(t.Context(), query)); !slices.Equal(idsOf(got), slices.Concat(pages...)) {
				t.Errorf("All gave %v", idsOf(got))
			}
			for step, at := range []int{0, 1, 2, 1, 0} {
				page, err := table.Page(t.Context(), query)
				must(t, err)
				wantIDs(t, page.Rows, pages[at]...)
				if (page.Prev == "") != (at == 0) || (page.Next == "") != (at == 2) {
					t.Fatalf("page %d has Prev %q and Next %q", at, page.Prev, page.Next)
				}
				if query.Cursor = page.Next; step >= 2 {
					query.Cursor = page.Prev
				}
			}
		}
	})
}

func TestConditionCannotTakeABoundForItsArgument(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		table, where := newNotes(t, db), "id >= "+db.Engine.Placeholder(1)
		for _, args := range [][]any{nil, {1, 2}} {
			_, err := table.Page(t.Context(), sqltypes.Query{Where: where, Args: args})
			wantError(t, err, "arguments")
		}
		if db.Engine == dialect.Postgres {
			_, err := table.Page(t.Context(), sqltypes.Query{Where: "slug = ?", Args: []any{"a"}})
			wantError(t, err, "writes the first as $1")
		}
	})
}

func TestTimeRanges(t *testing.T) {
	layout, err := idgen.ParseLayout("sonyflake")
	must(t, err)
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	atNoon, err := layout.FirstID(noon)
	must(t, err)
	old, before, after := noteID(42), noteID(atNoon-1), noteID(atNoon)
	ancient, remote := layout.Epoch().AddDate(-1, 0, 0), layout.End().AddDate(1, 0, 0)

	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		insertIDs(t, newNotes(t, db), old, before, after)
		table, err := sqltypes.NewTable[note, noteID](t.Context(), db, "notes", nil, sqltypes.WithLayout(layout))
		must(t, err)
		for _, c := range []struct {
			since, until time.Time
			want         []noteID
		}{
			{since: noon, want: []noteID{after}},
			{until: noon, want: []noteID{old, before}},
			{noon.Add(-time.Hour), noon.In(time.FixedZone("east", 3600)), []noteID{before}},
			{noon, noon, nil},
			{ancient, remote, []noteID{old, before, after}},
			{until: ancient},
			{since: remote},
		} {
			wantIDs(t, collect(t, table.All(t.Context(), sqltypes.Query{Since: c.since, Until: c.until})), c.want...)
		}
	})
}

func TestBadQueriesAndCursors(t *testing.T) {
	db := testdb.New(t, testserver.SQLite)
	table, ctx := newNotes(t, db), t.Context()
	insertIDs(t, table, 1541815603606036480, 1541815603606036481)
	first, err := table.Page(ctx, sqltypes.Query{Limit: 1})
	must(t, err)
	// Cursors outlive releases, in bookmarks and in the tables where feeds save them.
	if first.Next != "AQAVZaEfYhegAAABThEF4w" {
		t.Errorf("the cursor's stored form changed: %s", first.Next)
	}

	db.Must(t, "CREATE TABLE others AS SELECT * FROM notes")
	others, err := sqltypes.NewTable[note, noteID](ctx, db, "others", nil)
	must(t, err)
	if _, err := others.Page(ctx, sqltypes.Query{Cursor: first.Next}); !errors.Is(err, sqltypes.ErrInvalidCursor) {
		t.Errorf("another table's cursor gave %v", err)
	}
	for want, queries := range map[error][]sqltypes.Query{
		sqltypes.ErrInvalidCursor: {
			{Cursor: first.Next, Descending: true}, {Cursor: first.Next[1:]}, {Cursor: "1541815603606036480"},
			{Cursor: first.Next[:9] + "_" + first.Next[10:]},
		},
		sqltypes.ErrInvalidQuery: {{Limit: -1}, {Limit: 100_001}, {Since: time.Unix(2, 0), Until: time.Unix(1, 0)}},
	} {
		for _, query := range queries {
			if _, err := table.Page(ctx, query); !errors.Is(err, want) {
				t.Errorf("Page(%+v) gave %v", query, err)
			}
			var last error
			for _, last = range table.All(ctx, query) { //nolint:revive // only the last matters
			}
			if !errors.Is(last, want) {
				t.Errorf("All(%+v) gave %v", query, last)
			}
		}
	}
}

func TestAllHoldsNoConnection(t *testing.T) {
	db := testdb.New(t, testserver.SQLite)
	db.SetMaxOpenConns(1)
	table := newNotes(t, db)
	insertIDs(t, table, 1, 2, 3, 4)
	for row, err := range table.All(t.Context(), sqltypes.Query{Limit: 2}) {
		must(t, err)
		if db.Stats().InUse != 0 {
			t.Fatal("a connection is held")
		}
		if db.Must(t, "DELETE FROM notes WHERE id = ?", row.ID); row.ID == 3 {
			break
		}
	}
	wantCount(t, db, 1)
}
