package sqltypes_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// eachHandle runs test on a pool, a connection and a transaction, each with an empty table, and returns the
// IDs that each left stored to check.
func eachHandle(t *testing.T, db *testdb.DB, test func(t *testing.T, table *notes) (want []noteID)) {
	t.Helper()
	table := newNotes(t, db)
	for _, kind := range []string{"DB", "Conn", "Tx"} {
		t.Run(kind, func(t *testing.T) {
			db.Must(t, "DELETE FROM notes")
			conn, err := db.Conn(t.Context())
			must(t, err)
			defer conn.Close()
			var want []noteID
			switch kind {
			case "DB":
				want = test(t, table)
			case "Conn":
				want = test(t, table.With(conn))
			case "Tx":
				tx, err := conn.BeginTx(t.Context(), nil)
				must(t, err)
				defer tx.Rollback() //nolint:errcheck // only for a failed test
				want = test(t, openNotes(t, tx))
				must(t, tx.Commit())
			}
			if got := testdb.Column[noteID](t, db, "SELECT id FROM notes ORDER BY id"); !slices.Equal(got, want) {
				t.Errorf("%d IDs are stored, and differ from the %d in memory", len(got), len(want))
			}
		})
	}
}

func TestInsertAssignsMissingIDsAndKeepsGivenOnes(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		eachHandle(t, db, func(t *testing.T, table *notes) []noteID {
			given, fresh, many := note{ID: 1}, note{}, make([]note, 1002)
			many[0].ID = 2
			must(t, table.Insert(t.Context(), &given))
			must(t, table.Insert(t.Context(), &fresh))
			must(t, table.InsertMany(t.Context(), many))
			must(t, table.InsertMany(t.Context(), nil))
			return append([]noteID{1, 2, fresh.ID}, idsOf(many[1:])...)
		})
	})
}

func TestInsertManyIsAllOrNothing(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		eachHandle(t, db, func(t *testing.T, table *notes) []noteID {
			insertIDs(t, table, 1)
			rows := make([]note, 1002)
			rows[1001].ID = 1 // in the second statement
			wantError(t, table.InsertMany(t.Context(), rows), "insert into")
			if rows[0].ID == 0 {
				t.Error("the rows lost their IDs, so a retry could store them twice")
			}
			insertIDs(t, table, 2) // a transaction is still usable
			return []noteID{1, 2}
		})
	})
}

func TestInsertWithoutIDs(t *testing.T) {
	db := testdb.New(t, testserver.SQLite)
	db.Must(t, createNotes)
	table, err := sqltypes.NewTable[note, noteID](t.Context(), db, "notes", nil)
	must(t, err)
	insertIDs(t, table, 1)
	wantError(t, table.InsertMany(t.Context(), []note{{ID: 2}, {}}), "without a generator")
	wantError(t, table.Insert(t.Context(), nil), "nil")

	gen := newGenerator(t, 1)
	table, err = sqltypes.NewTable[note, noteID](t.Context(), db, "notes", gen)
	must(t, err)
	must(t, gen.Close())
	if err := table.Insert(t.Context(), &note{}); !errors.Is(err, idgen.ErrClosed) {
		t.Errorf("got %v", err)
	}
	wantCount(t, db, 1)
}

func TestInsertManyChunksByParameters(t *testing.T) {
	type wide struct {
		ID                                     noteID
		A0, A1, A2, A3, A4, A5, A6, A7, A8, A9 int64
		B0, B1, B2, B3, B4, B5, B6, B7, B8, B9 int64
		C0, C1, C2, C3, C4, C5, C6, C7, C8, C9 int64
		D0, D1, D2, D3, D4, D5, D6, D7, D8, D9 int64
		E0, E1, E2, E3, E4, E5, E6, E7, E8, E9 int64
		F0, F1, F2, F3, F4, F5, F6, F7, F8, F9 int64
		G0, G1, G2, G3, G4, G5, G6, G7, G8, G9 int64
	}
	create := "CREATE TABLE notes (id bigint PRIMARY KEY"
	for i := range 70 {
		create += fmt.Sprintf(", %c%d int", 'a'+i/10, i%10)
	}
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		db.Must(t, create+")")
		table, err := sqltypes.NewTable[wide, noteID](t.Context(), db, "notes", newGenerator(t, 1))
		must(t, err)
		count := 65535/71 + 1
		if db.Engine == dialect.SQLite {
			count = 32766/71 + 1
		}
		must(t, table.InsertMany(t.Context(), make([]wide, count)))
		wantCount(t, db, count)
	})
}

func TestInsertManyChunksByBytes(t *testing.T) {
	type blob struct {
		ID   noteID
		Body sql.NullString // whose size is known only through its Value method
	}
	// MariaDB takes 16 MiB at once, while its driver assumes 64.
	db := testdb.New(t, testserver.MariaDB)
	db.Must(t, "CREATE TABLE notes (id bigint PRIMARY KEY, body longtext)")
	packet := testdb.Value[int](t, db, "SELECT @@max_allowed_packet")
	for _, interpolate := range []string{"false", "true"} {
		db.Must(t, "TRUNCATE notes")
		tx, err := db.As(t, db.DSN.WithParam("interpolateParams", interpolate)).BeginTx(t.Context(), nil)
		must(t, err)
		table, err := sqltypes.NewTable[blob, noteID](t.Context(), tx, "notes", newGenerator(t, 1))
		must(t, err)

		quotes := sql.NullString{String: strings.Repeat("'", packet/900), Valid: true}
		must(t, table.InsertMany(t.Context(), slices.Repeat([]blob{{Body: quotes}}, 1000)))
		huge := blob{Body: sql.NullString{String: strings.Repeat("x", packet), Valid: true}}
		wantError(t, table.Insert(t.Context(), &huge), "raise max_allowed_packet")
		wantError(t, table.InsertMany(t.Context(), []blob{{}, huge}), "raise max_allowed_packet")
		must(t, tx.Commit())
		wantCount(t, db, 1000)
	}
}

func TestInsertManyRefusesWhatItCouldNotUndo(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		wrapped := newNotes(t, db).With(struct{ sqltypes.DB }{db})
		wantError(t, wrapped.InsertMany(t.Context(), make([]note, 1001)), "cannot start a transaction")
		db.Must(t, "ALTER TABLE notes ENGINE = MyISAM")
		wantError(t, openNotes(t, db).InsertMany(t.Context(), make([]note, 2)), "no transactions")
		wantCount(t, db, 0)
	})
}
