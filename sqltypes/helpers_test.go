package sqltypes_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type (
	noteID = sqltypes.IDOf[note]
	notes  = sqltypes.Table[note, noteID]
)

type note struct {
	ID   noteID
	Slug string
	Body string
}

const createNotes = `CREATE TABLE notes (id bigint PRIMARY KEY, slug varchar(40) NOT NULL, body text NOT NULL)`

func newGenerator(tb testing.TB, node int64) *idgen.Generator {
	tb.Helper()
	gen, err := idgen.New(node)
	must(tb, err)
	return gen
}

func newNotes(tb testing.TB, db *testdb.DB) *notes {
	tb.Helper()
	db.Must(tb, createNotes)
	return openNotes(tb, db)
}

func openNotes(tb testing.TB, db sqltypes.DB) *notes {
	tb.Helper()
	table, err := sqltypes.NewTable[note, noteID](tb.Context(), db, "notes", newGenerator(tb, 1))
	must(tb, err)
	return table
}

func insertIDs(tb testing.TB, table *notes, ids ...noteID) {
	tb.Helper()
	rows := make([]note, len(ids))
	for i, id := range ids {
		rows[i].ID = id
	}
	must(tb, table.InsertMany(tb.Context(), rows))
}

func idsOf(rows []note) []noteID {
	ids := make([]noteID, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	return ids
}

func wantIDs(tb testing.TB, rows []note, want ...noteID) {
	tb.Helper()
	if got := idsOf(rows); !slices.Equal(got, want) {
		tb.Fatalf("got IDs %v, want %v", got, want)
	}
}

func collect[R any](tb testing.TB, rows iter.Seq2[R, error]) []R {
	tb.Helper()
	var all []R
	for row, err := range rows {
		must(tb, err)
		all = append(all, row)
	}
	return all
}

func wantCount(tb testing.TB, db *testdb.DB, want int) {
	tb.Helper()
	if got := testdb.Value[int](tb, db, "SELECT count(*) FROM notes"); got != want {
		tb.Fatalf("the table has %d rows, want %d", got, want)
	}
}
