package split_test

import (
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/split"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestSplitUnderWriters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	writers := startWriters(t, f)
	result := f.mustSplit(t)
	writers.audit(t, f)
	expect.Same(t, "countries", [2]int{1, 1}, f.counts(t, "countries"))
	t.Logf("the longest pause was %s, and the longest write took %s", result.LongestPause, writers.longestWait())
	expect.Same(t, "a second run", split.Result{}, f.mustSplit(t))
}

// A write that is not routed is the hardest to keep: it is open when the pause begins, and the target is held back.
func TestAPauseBacksOffUntilTheTargetHasEveryWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newest, newest, "")
	f.copyOnly(t)
	f.request.MaxPause = 2 * time.Second
	begin := func(db *testdb.DB, statement string) *sql.Tx {
		tx, err := db.BeginTx(t.Context(), nil)
		expect.NoError(t, err)
		_, err = tx.ExecContext(t.Context(), statement)
		expect.NoError(t, err)
		return tx
	}
	var open *sql.Tx
	obstacles := []func(){
		func() { open = begin(f.a, "INSERT INTO orders VALUES (1624, 600, 'open', 0)") },
		func() {
			open = begin(f.b, "LOCK orders IN SHARE MODE")
			f.a.Must(t, "INSERT INTO orders VALUES (2648, 600, 'held back', 0)")
		},
	}
	expect.NoError(t, f.splitWith(t, func(step split.Step, _ func()) {
		switch {
		case step == split.Switching && len(obstacles) > 0:
			obstacles[0]()
			obstacles = obstacles[1:]
		case step == split.BackingOff && open != nil:
			f.a.Must(t, "UPDATE customers SET name = 'still writable' WHERE id = 700")
			expect.NoError(t, open.Commit())
			open = nil
		case step == split.CleaningUp && (open != nil || len(obstacles) > 0):
			t.Fatal("the map changed while a write was outstanding")
		}
	}))
	expect.Same(t, "orders", [2]int{0, 2}, f.counts(t, "orders"))
	expect.Same(t, "name", "still writable", testdb.Value[string](t, f.b, "SELECT name FROM customers WHERE id = 700"))
}

func TestOldCopiesAreFencedAndNeverListed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	app := f.Start(t, 100)
	f.copyOnly(t)
	early, err := f.a.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	expect.NoError(t, err)
	_, err = early.ExecContext(t.Context(), "SELECT")
	expect.NoError(t, err)
	f.splitUntil(t, split.CleaningUp)
	expect.Same(t, "customers", [2]int{10, 5}, f.counts(t, "customers"))

	_, err = early.ExecContext(t.Context(), "INSERT INTO customers VALUES (601, '')")
	expect.Error(t, err, "has moved to another shard")
	expect.NoError(t, early.Rollback())
	for _, write := range []string{"UPDATE customers SET name = '' WHERE id = 600", "DELETE FROM customers WHERE id = 600"} {
		_, err = f.a.ExecContext(t.Context(), write)
		expect.Error(t, err, "has moved to another shard")
	}
	f.a.Script(t, "UPDATE customers SET name = '' WHERE id = 100; UPDATE countries SET name = 'Chile'")
	page, err := app.Customers.Page(t.Context(), sqltypes.Query{})
	expect.NoError(t, err)
	expect.Same(t, "listed", 10, len(page.Rows))
	expect.Same(t, "deleted", 5, f.mustSplit(t).Deleted)
}

const awkwardTables = `
CREATE TABLE events (id bigint, customer_id bigint NOT NULL REFERENCES customers ON DELETE CASCADE, day int, note text,
    PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE events_2 PARTITION OF events DEFAULT;
CREATE TABLE "No ""Key""" ("Owner" int NOT NULL, filler text);
CREATE TABLE invoices (number bigserial PRIMARY KEY, customer_id bigint NOT NULL, previous bigint REFERENCES invoices,
    cents int, doubled int GENERATED ALWAYS AS (cents * 2) STORED, UNIQUE (number, customer_id));
CREATE FUNCTION count_writes() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN UPDATE public.countries SET name = name || '!'; RETURN NULL; END $$;
CREATE TRIGGER counted AFTER INSERT OR DELETE ON invoices FOR EACH ROW EXECUTE FUNCTION count_writes()`

func TestSplitMovesAwkwardTables(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newest, oldest, awkwardTables, "events.customer_id", `"No ""Key"""."Owner"`, "invoices.customer_id")
	f.a.Script(t, `
INSERT INTO events SELECT id, id, 1 FROM customers;
INSERT INTO "No ""Key""" SELECT n % 1024, repeat('x', 500) FROM generate_series(1, 4096) n; -- several batches
INSERT INTO invoices (customer_id, previous, cents) VALUES (600, NULL, 1), (600, 1, 2), (100, NULL, 3);
ALTER SEQUENCE invoices_number_seq INCREMENT 2`)
	f.b.Must(t, "ALTER SEQUENCE invoices_number_seq INCREMENT 2 RESTART 2")
	f.copyOnly(t)
	f.a.Script(t, `
UPDATE events SET day = 20 WHERE id IN (100, 600);
DELETE FROM customers WHERE id = 700;
UPDATE "No ""Key""" SET filler = NULL WHERE "Owner" = 600;
DELETE FROM "No ""Key""" WHERE "Owner" = 601;
UPDATE invoices SET cents = 10 WHERE number = 2;
INSERT INTO invoices (customer_id) VALUES (100), (600)`)
	f.mustSplit(t)

	expect.Same(t, "events", [2]int{4, 3}, f.counts(t, "events_1"))
	expect.Same(t, "events that changed partition", [2]int{1, 1}, f.counts(t, "events_2"))
	expect.Same(t, "rows with no key", [2]int{2048, 2044}, f.counts(t, `"No ""Key"""`))
	expect.Same(t, "generated", 20, testdb.Value[int](t, f.b, "SELECT doubled FROM invoices WHERE number = 2"))
	expect.Same(t, "triggers fired once for each insert", [2]int{1, 1}, f.counts(t, "countries WHERE name = 'Peru!!!!!'"))
	expect.Same(t, "the next even number after 7", 8,
		testdb.Value[int](t, f.b, "INSERT INTO invoices (customer_id) VALUES (600) RETURNING number"))
}

func TestADamagedCopyIsNeverSwitchedTo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	f.copyOnly(t)
	f.b.Must(t, "UPDATE customers SET name = 'Zoe' WHERE id = 600")
	_, err := f.split(t)
	expectRefusal(t, err, "customers has 5 rows on shard b that are not the same", "unfinished")

	f.b.Must(t, "INSERT INTO customers VALUES (601, '')")
	f.a.Must(t, "INSERT INTO customers VALUES (601, '')")
	_, err = f.split(t)
	expect.Error(t, err, "keeps failing")

	// The source frees its WAL with no help from the target.
	abandoned, err := abandon(t, f.a)
	expect.NoError(t, err)
	expect.Same(t, "abandoned", split.Abandoned{Source: "a", Target: "b", TargetMissed: true}, abandoned)
	expect.Same(t, "left on shard a", nil, traces(t, f.a))
	_, err = abandon(t, f.a, f.b)
	expect.NoError(t, err)
	f.expectNoTraces(t)
	expect.Same(t, "customers", [2]int{11, 0}, f.counts(t, "customers"))
}

func TestChangesThatReplicationMissesStopTheSwitch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "CREATE TABLE events (id bigint PRIMARY KEY) PARTITION BY RANGE (id)", "events.id")
	var once sync.Once
	err := f.splitWith(t, func(step split.Step, _ func()) {
		if step == split.Switching {
			once.Do(func() {
				f.onBoth(t, "CREATE TABLE late PARTITION OF events DEFAULT")
				f.a.Script(t, "INSERT INTO events VALUES (600); UPDATE events SET id = id")
			})
		}
	})
	expect.Error(t, err, "a table was made or altered")
	_, err = f.split(t)
	expectRefusal(t, err, "late is newer than the split")
	expect.Same(t, "the map's version", 1, testdb.Value[int](t, f.a, "SELECT since FROM snowkey.shard_map"))
}

func TestALostSlotIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	f.copyOnly(t)
	name := testdb.Value[string](t, f.a, "SELECT name FROM snowkey.split")
	f.b.Must(t, "ALTER SUBSCRIPTION "+name+" DISABLE")
	expect.Eventually(t, "the slot to be free", func() bool {
		_, err := f.a.ExecContext(t.Context(), "SELECT pg_drop_replication_slot($1)", name)
		return err == nil
	})
	_, err := f.split(t)
	expectRefusal(t, err, "is gone or has lost its WAL")
	_, err = abandon(t, f.a, f.b)
	expect.NoError(t, err)
	f.expectNoTraces(t)
}

func TestAReferenceAcrossTheCutIsReportedHoweverLate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	f.a.Must(t, "INSERT INTO orders VALUES (1624, 600, '', 0)")
	err := f.splitWith(t, func(step split.Step, _ func()) {
		if step == split.Switching {
			f.a.Must(t, "INSERT INTO items VALUES (100, 100, 1624) ON CONFLICT DO NOTHING")
		}
	})
	expectRefusal(t, err, "is complete, but", "public.items (order_id) ties 1 row")
	f.expectNoTraces(t)
}
