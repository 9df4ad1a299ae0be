package mysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// inSmallBatches leaves the writers time to work on both sides of the cursor.
var inSmallBatches = migrations.RunOptions{BatchTime: 10 * time.Millisecond, Pause: time.Millisecond}

func TestUnderWriters(t *testing.T) {
	t.Parallel()
	each(t, enginetest.Testdata(t, "ledger.sql"), func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allOnline)
		writers := startWriters(t, db, m, 5*time.Millisecond)
		expect.NoError(t, <-m.Start(t, db, inSmallBatches))
		writers.verify(t)
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		wantFinished(t, db)
		if testdb.Value[int64](t, db, "SELECT MAX(id) FROM audit") < 1<<53 {
			t.Error("the writers made no Snowflake")
		}
	})
}

func TestDownUnderWriters(t *testing.T) {
	t.Parallel()
	unnamedCheck := strings.Replace(enginetest.Testdata(t, "ledger.sql"), "CONSTRAINT some_quantity", "", 1)
	each(t, unnamedCheck, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, allReversible)
		writers := startWriters(t, db, m, 20*time.Millisecond)
		undo := func(from string) {
			t.Helper()
			writers.awaitCommits(t)
			m.Down(t, db, "")
			expect.Same(t, "the schema after down from "+from, before, enginetest.Definitions(t, db))
			expect.Same(t, "what is left after down from "+from, nil, leftovers(t, db))
		}

		m.cancelAfterFirstBatch(t, db, time.Second)
		undo("the middle of the copy")

		m.Up(t, db, migrations.Validate)
		writers.awaitCommits(t)
		// Down would mend a difference, so the mirrors that lead back are held to account first.
		expect.Same(t, "the lapses", 0, testdb.Value[int](t, db, "SELECT COUNT(*) FROM "+m.own("lapses")))
		for _, table := range []string{"accounts", "orders", "items"} {
			expect.Same(t, "the rows that differ in the old "+table, nil, enginetest.Rows(t, db, fmt.Sprintf(
				"(SELECT * FROM %[1]s EXCEPT SELECT * FROM %[2]s) UNION (SELECT * FROM %[2]s EXCEPT SELECT * FROM %[1]s)",
				table, m.shadow(t, db, table))))
		}
		undo("beyond the swap")

		m.Up(t, db, "")
		expect.Eventually(t, "a Snowflake", func() bool { return testdb.Value[bool](t, db, "SELECT MAX(id) > 1 << 53 FROM orders") })
		expect.NoError(t, m.renumber(t, db))
		writers.renumbered = enginetest.Rows(t, db, "SELECT old_id, new_id FROM "+m.mapTable()+" WHERE table_name = 'orders'")
		writers.verify(t)
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		if highest := testdb.Value[int64](t, db, "SELECT MAX(id) FROM audit"); highest > 1<<31 {
			t.Errorf("the audit has the key %d", highest)
		}
	})
}

// cancelAfterFirstBatch counts only a batch that is not its table's last.
func (m migration) cancelAfterFirstBatch(t *testing.T, db *testdb.DB, pause time.Duration) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	options := migrations.RunOptions{Pause: pause, Progress: func(p migrations.Progress) {
		if p.Phase == migrations.Copy && p.Done > 0 {
			cancel()
		}
	}}
	if err := migrations.Up(ctx, db.DB, m.Dir, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v from a cancelled run", err)
	}
	expect.Eventually(t, "the copy to stop", func() bool { return !m.Status(t, db).Running })
}

const twoTables = `
	CREATE TABLE parents (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(10), weight FLOAT);
	CREATE TABLE children (id INT PRIMARY KEY, parent_id INT,
		CONSTRAINT up FOREIGN KEY (parent_id) REFERENCES parents (id));
	INSERT INTO parents VALUES (1, 'a', 1.0000001), (2, NULL, 2), (3, 'c', 3);
	INSERT INTO children VALUES (1, 1), (2, NULL);`

// begin opens a transaction, and runs a statement in it.
func begin(t *testing.T, db *testdb.DB, statement string) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	expect.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), statement)
	expect.NoError(t, err)
	return tx
}

func TestLongTransactionDelaysOnlyTheMigration(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Expand)

		// A trigger cannot be created while this is open. The runner gives up when it is told to.
		long := begin(t, db, "UPDATE parents SET name = 'held' WHERE id = 3")
		err := <-m.Start(t, db, migrations.RunOptions{LockWait: time.Millisecond})
		expect.Error(t, err, "copy: ", "ock")
		expect.NoError(t, long.Commit())
		expect.NoError(t, <-m.Start(t, db, migrations.RunOptions{To: migrations.Verify, LockWait: time.Hour}))

		long = begin(t, db, "SELECT * FROM parents")
		result := m.Start(t, db, migrations.RunOptions{})
		expect.Eventually(t, "the swap to wait", func() bool { return strings.Contains(m.Status(t, db).Progress.Waiting, "lock") })
		db.Must(t, "INSERT INTO parents (id) VALUES (4)") // this would never return if the RENAME kept its place
		expect.Error(t, m.Try(t, db, ""), "another migration is running")
		expect.Same(t, "the next phase", migrations.Swap, m.Status(t, db).Progress.Phase)
		expect.NoError(t, long.Commit())
		expect.NoError(t, <-result)
		expect.Same(t, "the rows", 4, testdb.Value[int](t, db, "SELECT COUNT(*) FROM parents"))
	})
}

func TestTruncateWhileTheSwapWaitsStopsIt(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Verify)
		long := begin(t, db, "SELECT * FROM "+m.own("open_gate"))
		result := m.Start(t, db, migrations.RunOptions{})
		expect.Eventually(t, "the swap to wait", func() bool { return strings.Contains(m.Status(t, db).Progress.Waiting, "lock") })
		db.Must(t, "TRUNCATE children")
		enginetest.Refused(t, <-result, "children has lost rows")
		expect.NoError(t, long.Commit())
	})
}

// InnoDB applies foreign keys in the order of their names, and this delete passes only in the original order.
func TestKeysKeepTheirOrderBesideTablesThatAreNotCopied(t *testing.T) {
	t.Parallel()
	each(t, `
		CREATE TABLE tenant (code CHAR PRIMARY KEY);
		CREATE TABLE team (code CHAR PRIMARY KEY, FOREIGN KEY (code) REFERENCES tenant (code) ON DELETE CASCADE);
		CREATE TABLE user (id INT AUTO_INCREMENT PRIMARY KEY, a CHAR, b CHAR, FOREIGN KEY (a) REFERENCES tenant (code),
			FOREIGN KEY (b) REFERENCES team (code) ON DELETE CASCADE);
		INSERT INTO tenant VALUES ('x'), ('y'); INSERT INTO team SELECT * FROM tenant;
		INSERT INTO user (a, b) SELECT code, code FROM tenant`, func(t *testing.T, db *testdb.DB) {
		before, m := enginetest.Definitions(t, db), write(t, db, allOnline)
		if summary := m.Hazards[0].Summary; !strings.Contains(summary, "still refer to team, tenant") {
			t.Errorf("the hazard does not name the parents that are not copied: %s", summary)
		}
		m.Up(t, db, migrations.Copy)
		db.Must(t, "DELETE FROM tenant WHERE code = 'x'")
		m.Up(t, db, "")
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
	})
}

func TestTransactionOlderThanTheShadowsGetsALockTimeout(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		old := begin(t, db, "SELECT * FROM snowkey_migrations")
		m.Up(t, db, migrations.Copy)
		_, err := old.ExecContext(t.Context(), "UPDATE parents SET name = 'late' WHERE id = 1")
		want := "a"
		if err == nil && db.Target == testserver.HostileMariaDB { // SERIALIZABLE reads need no snapshot, so it may go through
			want = "late"
		} else {
			expect.Error(t, err, "Error 1205", "try restarting transaction")
		}
		expect.NoError(t, old.Commit())
		m.Up(t, db, "")
		expect.Same(t, "the name", want, testdb.Value[string](t, db, "SELECT name FROM parents WHERE id = 1"))
	})
}

func TestASnapshotOlderThanTheCopyHoldsBackTheSwap(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Expand)
		dump := begin(t, db, "SELECT * FROM snowkey_migrations") // it has not come to the tables yet
		var connection, rows int
		expect.NoError(t, dump.QueryRowContext(t.Context(), "SELECT CONNECTION_ID()").Scan(&connection))
		expect.Eventually(t, "the server to list it", func() bool {
			time.Sleep(150 * time.Millisecond) // a list that is read more often is never refreshed
			return testdb.Value[bool](t, db,
				"SELECT COUNT(*) FROM information_schema.innodb_trx WHERE trx_mysql_thread_id = ?", connection)
		})
		expect.NoError(t, <-m.Start(t, db, migrations.RunOptions{To: migrations.Copy}))
		expect.Error(t, <-m.Start(t, db, migrations.RunOptions{LockWait: time.Millisecond}),
			fmt.Sprint("verify: gave up waiting for connection ", connection))

		result := m.Start(t, db, migrations.RunOptions{LockWait: time.Hour})
		expect.Eventually(t, "it to wait", func() bool { return strings.Contains(m.Status(t, db).Progress.Waiting, "snapshot") })
		expect.NoError(t, dump.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM parents").Scan(&rows))
		expect.Same(t, "the rows in the snapshot", 3, rows)
		expect.NoError(t, dump.Commit())
		expect.NoError(t, <-result)
	})
}

func TestDDLInAnotherDatabaseDoesNotStopTheMigration(t *testing.T) {
	t.Parallel()
	db, _ := testdb.Private(t, testserver.MariaDB, testserver.Options{}) // it would delay every other test too
	m := write(t, load(t, db, 0, twoTables), allReversible)
	m.Up(t, db, migrations.Verify)
	db.Script(t, "CREATE DATABASE other; CREATE TABLE other.a (n INT); CREATE TABLE other.b (n INT)")
	db.Must(t, "CREATE TRIGGER other.t BEFORE INSERT ON other.a FOR EACH ROW SET NEW.n = 1")
	// The RENAME holds a while it waits for b.
	reader, renamer := begin(t, db, "SELECT * FROM other.b"), make(chan error)
	go func() {
		_, err := db.ExecContext(t.Context(), "RENAME TABLE other.a TO other.c, other.b TO other.d")
		renamer <- err
	}()
	expect.Eventually(t, "the RENAME to wait", func() bool {
		return testdb.Value[bool](t, db, "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'")
	})
	err := <-m.Start(t, db, migrations.RunOptions{To: migrations.Validate, LockWait: time.Millisecond})
	expect.NoError(t, errors.Join(err, reader.Commit(), <-renamer))
}
