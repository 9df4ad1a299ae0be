package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// MyISAM allows less than the planner knows of.
func TestAnAlterThatWouldFailStopsBeforeAnyForeignKeyIsDropped(t *testing.T) {
	t.Parallel()
	each(t, twoTables+`CREATE TABLE tight (id INT AUTO_INCREMENT PRIMARY KEY, s VARBINARY(996), KEY (id, s))
		ENGINE = MyISAM`, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		options := migrations.PlanOptions{All: true, Strategy: migrations.Blocking, WidenOnly: true}
		expect.Error(t, write(t, db, options).Try(t, db, ""), "check: ", "key was too long")
		expect.Same(t, "the schema", before, enginetest.Definitions(t, db))
	})
}

func TestUpRefusesWhatThePlanDidNotSee(t *testing.T) {
	t.Parallel()
	changes := []struct{ change, undo, want string }{
		{"ALTER TABLE children ADD extra INT", "ALTER TABLE children DROP extra", "children has changed since the plan"},
		{"CREATE INDEX late ON parents (name)", "DROP INDEX late ON parents", "parents has changed"},
		{"CREATE TRIGGER late AFTER DELETE ON parents FOR EACH ROW DO 0", "DROP TRIGGER late", "parents has changed"},
		{"CREATE TABLE late (k INT, FOREIGN KEY (k) REFERENCES children (id))", "DROP TABLE late", "a foreign key that"},
	}
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		for _, next := range []migrations.Phase{migrations.Verify, ""} {
			for _, c := range changes {
				db.Must(t, c.change)
				enginetest.Refused(t, m.Try(t, db, ""), c.want)
				db.Must(t, c.undo)
			}
			if m.Up(t, db, next); next != "" {
				_, err := migrations.NewPlan(t.Context(), db.DB, allOnline)
				enginetest.Refused(t, err, "migration "+m.ID+" is half run", "finish it with up")
			}
		}
		expect.NoError(t, planFor(t, db, allOnline, "children"))

		bare := testdb.New(t, db.Target)
		bare.Script(t, twoTables)
		enginetest.Refused(t, m.Try(t, bare, ""), "run snowkey init")
		load(t, bare, 1, "DO 0")
		m.Up(t, bare, migrations.Validate)
		bare.Must(t, "INSERT INTO parents (id) VALUES (1 << 62)")
		enginetest.Refused(t, m.Try(t, bare, ""), "parents.id holds a key above today's Snowflakes")
		bare.Must(t, "UPDATE parents SET id = 9 WHERE id = 1 << 62")
		m.Up(t, bare, "")
	})
}

func TestMismatchStopsTheSwap(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		before, rows := enginetest.Definitions(t, db), enginetest.Contents(t, db)
		m := write(t, db, allOnline)
		for _, damage := range []string{
			"UPDATE $ SET name = 'A' WHERE id = 1", "UPDATE $ SET name = 'a ' WHERE id = 1",
			"UPDATE $ SET name = '' WHERE id = 2", "UPDATE $ SET weight = 1 WHERE id = 1",
			"DELETE FROM $ WHERE id = 3", "INSERT INTO $ (id) VALUES (-1)", "INSERT INTO $ (id) VALUES (4)",
		} {
			m.Up(t, db, migrations.Verify) // the swap must not rely on a check that another run made
			db.Must(t, strings.Replace(damage, "$", m.shadow(t, db, "parents"), 1))
			enginetest.Refused(t, m.Try(t, db, ""), "swap: parents differs from its shadow")
			db.Must(t, "CALL "+m.own("repair")+"()")
		}
		expect.Same(t, "the originals", rows, enginetest.Contents(t, db))
		expect.Same(t, "the key", before["parents"][1], enginetest.Definitions(t, db)["parents"][1])

		db.Script(t, "SET foreign_key_checks = 0; INSERT INTO children VALUES (9, 99)")
		enginetest.Refused(t, m.Try(t, db, ""), "children has orphans under up")
		db.Must(t, "DELETE FROM children WHERE id = 9")
		m.Up(t, db, "")
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}

// A table with TEXT is compared by searching for each row, and one without by a hash join.
func TestBothComparisonsFindEveryKindOfDifferenceInAnyBatch(t *testing.T) {
	t.Parallel()
	const rows = ` (id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name %s)
		WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 49)
		SELECT 2 + 2 * (a.i + 50 * b.i) AS id, 'a' AS name FROM d AS a, d AS b;`
	script := "CREATE TABLE hashed" + fmt.Sprintf(rows, "VARCHAR(9)") + "CREATE TABLE searched" + fmt.Sprintf(rows, "TEXT")
	each(t, script, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Verify)
		for _, table := range []string{"hashed", "searched"} {
			// The first batch ends at 1000. A changed row counts twice, once in each direction.
			db.Script(t, strings.ReplaceAll(`UPDATE $ SET name = 'A' WHERE id = 1000; UPDATE $ SET name = 'a ' WHERE id = 1002;
				UPDATE $ SET name = NULL WHERE id = 5000; DELETE FROM $ WHERE id IN (2, 3000);
				INSERT INTO $ VALUES (1001, 'a'), (5001, 'a')`, "$", m.shadow(t, db, table)))
			enginetest.Refused(t, m.Try(t, db, ""), table+" differs from its shadow")
			for _, want := range []string{"10", "0"} {
				expect.Same(t, "the differences in "+table, want, lastResult(t, db, "CALL "+m.own("repair")+"()"))
			}
		}
		m.Up(t, db, "")
	})
}

func TestOrphanStopsTheCopyUntilItIsMended(t *testing.T) {
	t.Parallel()
	script := strings.Replace(twoTables, "parents (id))", "parents (id) ON DELETE CASCADE)", 1)
	each(t, script+"SET foreign_key_checks = 0; INSERT INTO children VALUES (9, 99)", func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		enginetest.Refused(t, m.Try(t, db, ""), "copy: children has rows whose parent is missing")
		db.Must(t, "UPDATE children SET id = -9, parent_id = 1 WHERE id = 9")
		rows := enginetest.Contents(t, db)
		m.Up(t, db, "")
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}

func TestARowThatStrictModeRejectsStopsTheCopyByName(t *testing.T) {
	t.Parallel()
	each(t, `CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT, head VARCHAR(2) AS (body) STORED);
		SET sql_mode = ''; INSERT INTO notes (body) VALUES ('long')`, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		expect.Error(t, m.Try(t, db, ""), "copy: notes: ", "'head'", "mend that row")
		db.Must(t, "UPDATE notes SET body = 'ok'")
		m.Up(t, db, "")
		expect.Same(t, "the head", "ok", testdb.Value[string](t, db, "SELECT head FROM notes"))
	})
}

// A handler for an error's number catches a note of that number too, and rounding gives note 1265.
func TestANoteDoesNotStopTheCopy(t *testing.T) {
	t.Parallel()
	each(t, `CREATE TABLE sales (id INT AUTO_INCREMENT PRIMARY KEY, price DECIMAL(10, 2),
			tax DECIMAL(10, 2) AS (price * 0.075) STORED);
		INSERT INTO sales (price) VALUES (9.99)`, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Copy)
		db.Script(t, "UPDATE sales SET price = 19.99; INSERT INTO sales (price) VALUES (0.99)")
		rows := enginetest.Contents(t, db)
		m.Up(t, db, "")
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}
