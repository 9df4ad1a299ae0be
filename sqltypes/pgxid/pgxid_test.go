package pgxid_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/pgxid"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type note struct {
	ID       sqltypes.ID
	ParentID sqltypes.NullID
	Tags     []string
}

const createNotes = `CREATE TABLE notes (id bigint PRIMARY KEY, parent_id bigint, tags text[])`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, db *testdb.DB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), db.URL())
	must(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func open(t *testing.T, db pgxid.DB) *sqltypes.Table[note, sqltypes.ID] {
	t.Helper()
	gen, err := idgen.New(1)
	must(t, err)
	table, err := pgxid.NewTable[note, sqltypes.ID](t.Context(), db, "notes", gen, sqltypes.WithSchema("public"))
	must(t, err)
	return table
}

func TestInsertAndPageOnEveryHandle(t *testing.T) {
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		ctx := t.Context()
		db.Script(t, createNotes+`; CREATE TABLE statements (text text);
			CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN INSERT INTO statements VALUES (left(upper(current_query()), 4)); RETURN NULL; END';
			CREATE TRIGGER log AFTER INSERT ON notes EXECUTE FUNCTION log()`)
		pool, err := pgxpool.New(ctx, db.URL())
		must(t, err)
		defer pool.Close()
		tx, err := connect(t, db).Begin(ctx)
		must(t, err)

		var want []sqltypes.ID
		table := open(t, pool)
		for _, handle := range []pgxid.DB{pool, connect(t, db), tx} {
			on, rows := pgxid.With(table, handle), make([]note, 1501)
			must(t, on.Insert(ctx, &rows[0]))
			rows[1500] = note{ParentID: sqltypes.NullID{ID: rows[0].ID, Valid: true}, Tags: []string{"a"}}
			must(t, on.InsertMany(ctx, rows[1:]))
			for _, row := range rows {
				want = append(want, row.ID)
			}
			query := sqltypes.Query{Descending: true, Where: "parent_id = $1", Args: []any{rows[0].ID}}
			page, err := on.Page(ctx, query)
			must(t, err)
			if !reflect.DeepEqual(page.Rows, rows[1500:]) {
				t.Errorf("%T: got %+v", handle, page)
			}
			if _, err := on.Poll(ctx, sqltypes.Feed{CommitWithin: time.Second}); (err != nil) != (handle == tx) {
				t.Errorf("a feed on a %T gave %v", handle, err)
			}
		}
		must(t, tx.Commit(ctx))

		if !slices.Equal(testdb.Column[sqltypes.ID](t, db, "SELECT id FROM notes ORDER BY id"), want) {
			t.Error("the stored IDs differ from those in memory")
		}
		if copies := testdb.Value[int](t, db, "SELECT count(*) FROM statements WHERE text = 'COPY'"); copies != 3 {
			t.Errorf("%d of the 3 bulk inserts used COPY", copies)
		}
	})
}

func TestInsertManyIsAllOrNothingWithOrWithoutCopy(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	db.Must(t, createNotes)
	conn := connect(t, db.NewUser(t, "GRANT ALL ON notes TO {user}"))
	const secure = "ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON notes USING (true)"
	for _, setUp := range []string{"", secure} {
		db.Script(t, "TRUNCATE notes;"+setUp)
		table, rows := open(t, conn), make([]note, 1002)
		rows[0].ID, rows[1001].ID = 1, 1
		if err := table.InsertMany(t.Context(), rows); err == nil {
			t.Error("a duplicate was accepted")
		}
		gen, err := idgen.New(2)
		must(t, errors.Join(err, gen.Close()))
		closed, err := pgxid.NewTable[note, sqltypes.ID](t.Context(), conn, "notes", gen)
		must(t, err)
		err = closed.InsertMany(t.Context(), append(slices.Clone(rows[1:]), note{}))
		if !errors.Is(err, idgen.ErrClosed) {
			t.Errorf("with no ID for the last row: %v", err)
		}
		must(t, table.InsertMany(t.Context(), rows[1:])) // a duplicate if any row had stayed
	}
}

func TestScanningAllocatesNoMoreThanInt64(t *testing.T) {
	conn := connect(t, testdb.New(t, testserver.Postgres18))
	const count, last = 1000, 1<<62 + 1000
	allocationsPerRow := func(format int16, dest any) int {
		return int(testing.AllocsPerRun(3, func() {
			rows, _ := conn.Query(t.Context(), "SELECT (1::bigint << 62) + generate_series(1, $1::int)",
				pgx.QueryResultFormats{format}, count)
			_, err := pgx.ForEachRow(rows, []any{dest}, func() error { return nil })
			must(t, err)
		})) / count
	}
	if allocationsPerRow(pgtype.BinaryFormatCode, new(sqltypes.ID)) == 0 {
		t.Error("pgx no longer allocates for a sql.Scanner, so Register is not needed")
	}
	must(t, pgxid.Register(t.Context(), conn))
	for _, format := range []int16{pgtype.BinaryFormatCode, pgtype.TextFormatCode} {
		var (
			id    sqltypes.ID
			typed sqltypes.IDOf[note]
			null  sqltypes.NullID
		)
		plain := allocationsPerRow(format, new(int64))
		for _, dest := range []any{&id, &typed, &null} {
			if got := allocationsPerRow(format, dest); got > plain {
				t.Errorf("format %d: a %T takes %d allocations a row, and an int64 %d", format, dest, got, plain)
			}
		}
		if id != last || typed != last || null != (sqltypes.NullID{ID: last, Valid: true}) {
			t.Errorf("scanned %v, %v and %v", id, typed, null)
		}
	}
}

func TestRegisterChangesNoResult(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	plain, registered := connect(t, db), connect(t, db)
	must(t, pgxid.Register(t.Context(), registered))
	for _, conn := range []*pgx.Conn{plain, registered} {
		var (
			null    = sqltypes.NullID{ID: 1, Valid: true}
			pointer *sqltypes.ID
			list    sqltypes.IDs
			slice   []sqltypes.ID
		)
		must(t, conn.QueryRow(t.Context(), "SELECT NULL::bigint, 5::bigint, $1::bigint[], $1", sqltypes.IDs{6, 7}).
			Scan(&null, &pointer, &list, &slice))
		if null.Valid || *pointer != 5 || !slices.Equal(list, sqltypes.IDs{6, 7}) || !slices.Equal(slice, list) {
			t.Errorf("scanned %v, %v, %v and %v", null, *pointer, list, slice)
		}
		must(t, conn.QueryRow(t.Context(), "SELECT $1::bigint[]", sqltypes.IDs(nil)).Scan(&list))
		if list == nil || len(list) > 0 {
			t.Errorf("a nil list came back as %#v", list)
		}
		for _, array := range []string{"{1,NULL,NULL,NULL}", "{-1}", "{{1},{2}}"} {
			if conn.QueryRow(t.Context(), "SELECT $1::bigint[]", array).Scan(&list) == nil {
				t.Errorf("%s was scanned as %v", array, list)
			}
		}
		for _, query := range []string{"SELECT NULL::bigint", "SELECT -1::bigint"} {
			if conn.QueryRow(t.Context(), query).Scan(new(sqltypes.ID)) == nil {
				t.Errorf("%s was scanned into an ID", query)
			}
		}
	}
}
