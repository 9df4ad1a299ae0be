package mysql_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// killer kills the runner at each new place that it comes to.
type killer struct {
	*cutter
	proxied   *testdb.DB
	killed    chan struct{}
	afterKill func()
}

func newKiller(t *testing.T, db *testdb.DB, afterKill func()) killer {
	t.Helper()
	killed := make(chan struct{}, 100)
	proxy := &cutter{onCut: func() { killed <- struct{}{} }}
	return killer{proxy, db.As(t, proxy.listen(t, db)), killed, afterKill}
}

// run runs up or down until it passes.
func (k killer) run(t *testing.T, run func(context.Context, *testdb.DB) error) {
	t.Helper()
	for {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- run(ctx, k.proxied) }()
		select {
		case <-k.killed:
			cancel()
			_ = <-result //nolint:staticcheck // it was cancelled
			k.afterKill()
		case err := <-result:
			cancel()
			if err == nil {
				return
			}
			// The killed session may still be at work, or the cut may be about to be announced.
			if !errors.Is(err, migrations.ErrBusy) && !strings.Contains(err.Error(), "invalid connection") {
				t.Fatal(err)
			}
		}
	}
}

func TestKilledAtEveryStatement(t *testing.T) {
	t.Parallel()
	each(t, enginetest.Testdata(t, "ledger.sql"), func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allOnline)
		writers := startWriters(t, db, m, 100*time.Millisecond)

		m.Up(t, db, migrations.Verify)
		killer := newKiller(t, db, func() {})
		killer.run(t, func(ctx context.Context, db *testdb.DB) error {
			return migrations.Down(ctx, db.DB, m.Dir, migrations.RunOptions{})
		})
		expect.Same(t, "the schema after down", before, enginetest.Definitions(t, db))
		expect.Same(t, "what is left after down", nil, leftovers(t, db))

		killer.run(t, func(ctx context.Context, db *testdb.DB) error {
			return migrations.Up(ctx, db.DB, m.Dir, migrations.RunOptions{})
		})
		if t.Logf("met %d places", killer.placesMet()); killer.placesMet() < 50 {
			t.Error("the proxy did not recognise the statements")
		}
		writers.verify(t)
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		wantFinished(t, db)
	})
}

// onlyAlter leaves out the switch, which is the same after either strategy.
var onlyAlter = migrations.PlanOptions{All: true, Strategy: migrations.Blocking, WidenOnly: true}

func TestBlockingKilledAtEveryStatement(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		before, rows := enginetest.Definitions(t, db), enginetest.Contents(t, db)
		m := write(t, db, onlyAlter)
		newKiller(t, db, func() {}).run(t, func(ctx context.Context, db *testdb.DB) error {
			return migrations.Up(ctx, db.DB, m.Dir, migrations.RunOptions{})
		})
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		wantFinished(t, db)
		db.Must(t, "INSERT INTO parents (id) VALUES (5000000000)")
	})
}

func TestBlockingResumesWithItsForeignKeysDropped(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allBlocking)
		m.Up(t, db, migrations.Check)
		// This is what a crash in the middle of the CALL leaves, with a write that came in afterwards.
		db.Script(t, `CREATE TABLE `+m.own("progress")+` (number INT PRIMARY KEY) SELECT 1 AS number;
			ALTER TABLE children DROP FOREIGN KEY up; INSERT INTO children VALUES (3, 77)`)
		enginetest.Refused(t, m.TryDown(t, db, ""), "half altered")
		expect.Error(t, m.Try(t, db, ""), "foreign key constraint fails")
		db.Must(t, "DELETE FROM children WHERE id = 3")
		m.Up(t, db, "")
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
	})
}

// runWithCuts runs the stock command until it passes. It reconnects silently after each new kind of statement.
func (m migration) runWithCuts(t *testing.T, db *testdb.DB, command ...string) {
	t.Helper()
	proxy := &cutter{quiet: true}
	proxied := proxy.listen(t, db)
	for runs, noticed := 1, 0; ; runs++ {
		met := proxy.placesMet()
		out, err := m.Goose(t, proxied, command...).CombinedOutput()
		if err == nil {
			if t.Logf("%d places, and %d runs", proxy.placesMet(), runs); noticed == 0 {
				t.Error("no step noticed that its connection was replaced")
			}
			return
		}
		noticed += strings.Count(string(out), "Error 45003")
		if proxy.placesMet() == met && !strings.Contains(string(out), "try restarting transaction") {
			t.Fatalf("goose failed with no cut: %v\n%s", err, out[max(0, len(out)-500):])
		}
	}
}

func TestStockGooseWithItsConnectionCut(t *testing.T) {
	t.Parallel()
	// The triggers get a sql_mode that a new connection does not have.
	each(t, "SET sql_mode = 'STRICT_ALL_TABLES';"+enginetest.Testdata(t, "ledger.sql"), func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allOnline)
		writers := startWriters(t, db, m, 100*time.Millisecond)
		m.runWithCuts(t, db, "up")
		writers.verify(t)
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		wantFinished(t, db)
		expect.Same(t, "the pending phases", nil, m.Status(t, db).Pending)
	})
}

func TestStockGooseBlockingWithItsConnectionCut(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		write(t, db, onlyAlter).runWithCuts(t, db, "up")
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		wantFinished(t, db)
	})
}

func TestCopyStopsWhenStockGooseIsKilled(t *testing.T) {
	t.Parallel()
	// The audit is copied first, and a table's last batch does not count as progress.
	each(t, enginetest.Testdata(t, "ledger.sql")+"DELETE FROM audit", func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Expand)
		db.Must(t, "UPDATE "+m.own("control")+" SET held_until = UTC_TIMESTAMP() + INTERVAL 1 DAY")
		goose := m.Goose(t, db.DSN, "up")
		expect.NoError(t, goose.Start())
		expect.Eventually(t, "the first batch", func() bool { return m.Status(t, db).Progress.Done > 0 })
		if !m.Status(t, db).Running {
			t.Error("status does not see the stock command")
		}
		expect.NoError(t, goose.Process.Kill())
		_ = goose.Wait() // it reports the signal
		expect.Eventually(t, "the server's loop to end", func() bool { return !m.Status(t, db).Running })

		if out, err := m.Goose(t, db.DSN, "down-to", "0").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		expect.Same(t, "the schema", before, enginetest.Definitions(t, db))
		expect.Same(t, "what is left", []string{"version"}, leftovers(t, db))
	})
}

// The handover of a trigger is cut short at each point where a snapshot could mislead its stand-in.
func TestTriggerFiresOnceWhenItsHandoverIsCut(t *testing.T) {
	t.Parallel()
	const trigger = "CREATE TRIGGER counts BEFORE UPDATE ON parents FOR EACH ROW SET NEW.weight = NEW.weight + 1"
	each(t, twoTables+trigger, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Swap)
		const touch = "UPDATE parents SET name = 'x' WHERE id = 2"
		db.Must(t, touch)
		// An older snapshot may be told to start again, but must never get a wrong answer.
		touchFromBefore := func(change string) {
			stale := begin(t, db, "SELECT * FROM snowkey_migrations")
			db.Script(t, change)
			if _, err := stale.ExecContext(t.Context(), touch); err == nil {
				expect.NoError(t, stale.Commit())
			} else {
				expect.Error(t, err, "Error 1205")
				expect.NoError(t, stale.Rollback())
				db.Must(t, "UPDATE "+m.own("gate")+" SET handover_at = UTC_TIMESTAMP() - INTERVAL 1 HOUR")
				db.Must(t, touch)
			}
		}
		justNow := "UPDATE " + m.own("gate") + " SET handover_at = UTC_TIMESTAMP() + INTERVAL 1 HOUR"
		touchFromBefore("DROP TRIGGER counts; " + justNow)
		db.Script(t, "SET sql_mode = ''; "+trigger+"; "+justNow)
		touchFromBefore("DROP TRIGGER counts")
		db.Must(t, justNow)
		touchFromBefore(trigger)

		m.Up(t, db, "")
		db.Must(t, touch)
		expect.Same(t, "2 and five firings", 7, testdb.Value[int](t, db, "SELECT weight FROM parents WHERE id = 2"))
	})
}
