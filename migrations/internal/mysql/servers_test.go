package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// These tests are of what some versions and settings do otherwise than the rest.

const readings = `
	CREATE TABLE readings (id INT AUTO_INCREMENT PRIMARY KEY, v INT) COMMENT 'it''s 5 \\ größe';
	CREATE TABLE trail (v INT);
	CREATE TRIGGER mine BEFORE INSERT ON readings FOR EACH ROW INSERT INTO trail VALUES (NEW.v);
	CREATE TRIGGER mine_too AFTER INSERT ON readings FOR EACH ROW DO 0;
	INSERT INTO readings (v) VALUES (1), (2), (3);`

// keeper prepares statements on one connection, and keeps them all.
type keeper struct {
	conn       *sql.Conn
	statements []*sql.Stmt
}

func newKeeper(t *testing.T, db *testdb.DB) *keeper {
	t.Helper()
	return &keeper{conn: newClient(t, db, kept).conn}
}

func (k *keeper) prepare(t *testing.T) {
	t.Helper()
	statement, err := k.conn.PrepareContext(t.Context(), "INSERT INTO readings (v) VALUES (9)")
	expect.NoError(t, err)
	k.statements = append(k.statements, statement)
}

// execute runs every statement, and returns the last one's ID.
func (k *keeper) execute(t *testing.T, when string) (id int64) {
	t.Helper()
	for i, statement := range k.statements {
		result, err := statement.ExecContext(t.Context())
		if err != nil {
			t.Fatalf("%s, statement %d of %d: %v", when, i+1, len(k.statements), err)
		}
		id, _ = result.LastInsertId() // the driver returns no error from this
	}
	return id
}

func TestKeptStatementsWorkAfterEveryPhase(t *testing.T) {
	t.Parallel()
	each(t, readings, func(t *testing.T, db *testdb.DB) {
		before, m, k := enginetest.Definitions(t, db), write(t, db, allOnline), newKeeper(t, db)
		k.prepare(t)
		k.execute(t, "at first")
		m.Up(t, db, migrations.Copy)
		k.prepare(t)
		k.execute(t, "after the copy")
		m.Down(t, db, "")
		for _, step := range m.Steps {
			k.prepare(t)
			k.execute(t, "before "+string(step.Phase))
			m.Up(t, db, step.Phase)
		}
		if id := k.execute(t, "at the end"); id < 1<<53 {
			t.Errorf("a kept statement got the ID %d", id)
		}
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
	})
}

func TestStatementsPreparedWhileATriggerWaitsForItsLock(t *testing.T) {
	t.Parallel()
	each(t, strings.ReplaceAll(readings, "CREATE TRIGGER", "-- "), func(t *testing.T, db *testdb.DB) {
		m, k := write(t, db, allOnline), newKeeper(t, db)
		done := make(chan struct{})
		var holders sync.WaitGroup
		defer holders.Wait()
		defer close(done)
		for n := range 2 {
			holder := newClient(t, db, plain)
			slow := []change{{statement: fmt.Sprint("UPDATE readings SET v = v + 1 WHERE id = ", n+1)}, {statement: "DO SLEEP(0.3)"}}
			holders.Go(func() {
				for {
					select {
					case <-done:
						return
					default:
						_, _ = holder.transact(t.Context(), slow) // the ledger's tests judge such errors
					}
				}
			})
		}
		// The swap renews every statement, so those from the copy are tried before it.
		for _, phase := range []migrations.Phase{migrations.Copy, migrations.Validate, migrations.Switch} {
			result := m.Start(t, db, migrations.RunOptions{To: phase})
			for ; len(result) == 0; time.Sleep(50 * time.Millisecond) {
				k.prepare(t)
			}
			expect.NoError(t, <-result)
			k.execute(t, "after "+string(phase))
		}
	})
}

func TestStatementsPreparedJustBeforeATriggerWhoseRunnerThenDies(t *testing.T) {
	t.Parallel()
	db := load(t, testdb.New(t, testserver.MariaDB), 0, readings)
	m, k := write(t, db, allOnline), newKeeper(t, db)
	var mu sync.Mutex // the proxy's goroutines share the keeper with the test's
	met := map[string]bool{}
	runner := newKiller(t, db, func() {
		mu.Lock()
		defer mu.Unlock()
		k.execute(t, "after the runner died")
	})
	runner.chooses = func(statement string) bool {
		mu.Lock()
		defer mu.Unlock()
		if met[statement] || !strings.Contains(statement, "TRIGGER IF NOT EXISTS") {
			return false
		}
		met[statement] = true
		k.prepare(t)
		return true
	}
	runner.run(t, func(ctx context.Context, proxied *testdb.DB) error {
		return migrations.Up(ctx, proxied.DB, m.Dir, migrations.RunOptions{})
	})
	if len(k.statements) < 6 {
		t.Errorf("the runner died at only %d triggers", len(k.statements))
	}
}

func TestATransactionOlderThanTheCopyMayWriteUnderSnapshotIsolation(t *testing.T) {
	t.Parallel()
	db := load(t, testdb.New(t, testserver.MariaDB), 0, twoTables+"CREATE TABLE other (n INT); INSERT INTO other VALUES (1)")
	m := write(t, db, allOnline)
	m.Up(t, db, migrations.Expand)
	app := db.Session(t, "innodb_snapshot_isolation=ON")
	app.Must(t, "BEGIN")
	app.Must(t, "SELECT * FROM other")
	m.Up(t, db, migrations.Copy)
	for _, statement := range []string{
		"UPDATE parents SET name = 'late' WHERE id = 1", "DELETE FROM parents WHERE id = 3",
		"INSERT INTO children VALUES (7, 2)", "COMMIT",
	} {
		app.Must(t, statement)
	}
	rows := enginetest.Contents(t, db)
	m.Up(t, db, "")
	expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
}

// What REPLACE does to children differs between versions, and the shadows must follow whichever it is.
func TestShadowsFollowReplace(t *testing.T) {
	t.Parallel()
	const script = `
		CREATE TABLE parents (id INT AUTO_INCREMENT PRIMARY KEY, code INT UNIQUE);
		CREATE TABLE by_id (id INT PRIMARY KEY, k INT, FOREIGN KEY (k) REFERENCES parents (id) ON DELETE CASCADE);
		CREATE TABLE by_code (id INT PRIMARY KEY, k INT, FOREIGN KEY (k) REFERENCES parents (code) ON DELETE CASCADE);
		CREATE TABLE nulled (id INT PRIMARY KEY, k INT, seen TIMESTAMP DEFAULT '2020-02-02' ON UPDATE CURRENT_TIMESTAMP,
			FOREIGN KEY (k) REFERENCES parents (code) ON DELETE SET NULL);
		INSERT INTO parents VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6);
		INSERT INTO by_id SELECT * FROM parents; INSERT INTO by_code SELECT * FROM parents;
		INSERT INTO nulled (id, k) SELECT * FROM parents;`
	const replacements = `REPLACE INTO parents VALUES (1, 1), (2, 20), (30, 3), (4, 5); DELETE FROM parents WHERE id = 6`
	each(t, script, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Copy)
		app := db.Session(t, "multiStatements=true")
		app.Must(t, replacements)
		expect.Same(t, "foreign_key_checks afterwards", true, testdb.Value[bool](t, app, "SELECT @@foreign_key_checks"))
		m.Up(t, db, "")

		undisturbed := testdb.New(t, db.Target)
		undisturbed.Script(t, script+replacements)
		expect.Same(t, "the rows", enginetest.Contents(t, undisturbed), enginetest.Contents(t, db))
	})
}

// MySQL 8.0 allows such a key, and 8.4 keeps one but by default refuses to add it.
func TestAForeignKeyToAParentThatIsNotUniqueSurvives(t *testing.T) {
	t.Parallel()
	const script = `SET foreign_key_checks = 1 /*!80400 , restrict_fk_on_non_standard_key = OFF */;
		CREATE TABLE beds (id INT AUTO_INCREMENT, wing INT NOT NULL, PRIMARY KEY (id, wing));
		CREATE TABLE visits (id INT AUTO_INCREMENT PRIMARY KEY, bed_id INT NOT NULL, KEY by_bed (bed_id),
			CONSTRAINT visits_bed FOREIGN KEY (bed_id) REFERENCES beds (id));
		INSERT INTO beds VALUES (1, 1);
		INSERT INTO visits (bed_id) VALUES (1);`
	for _, options := range []migrations.PlanOptions{allOnline, allBlocking} {
		each(t, script, func(t *testing.T, db *testdb.DB) {
			before := enginetest.Definitions(t, db)
			m := write(t, db, options)
			if out, err := m.Goose(t, db.DSN, "up").CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			wantOnlyWidened(t, before, enginetest.Definitions(t, db))
			_, err := db.ExecContext(t.Context(), "INSERT INTO visits (bed_id) VALUES (2)")
			expect.Error(t, err, "visits_bed")
		})
	}
}

func TestAForeignKeyThatCouldNotBeAddedAgainIsNeverDropped(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		before, m := enginetest.Definitions(t, db), write(t, db, allBlocking)
		// Whatever the reason, the server now rejects the key.
		m.edit(t, "REFERENCES", "REFERENCES nowhere (id), ADD FOREIGN KEY (parent_id) REFERENCES", "00001", "probe_key")
		expect.Error(t, m.Try(t, db, ""), "check: ")
		expect.Same(t, "the schema", before, enginetest.Definitions(t, db))
		expect.Same(t, "what is left", []string{"version"}, leftovers(t, db))
	})
}

func TestKeysKeepTheirSignedness(t *testing.T) {
	t.Parallel()
	each(t, `
		CREATE TABLE posts (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE replies (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_id BIGINT UNSIGNED NOT NULL,
			FOREIGN KEY (post_id) REFERENCES posts (id));
		CREATE TABLE narrow (id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE padded (id INT(6) ZEROFILL AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE signed_key (id INT AUTO_INCREMENT PRIMARY KEY);
		INSERT INTO posts VALUES (1); INSERT INTO replies (post_id) VALUES (1);
		INSERT INTO narrow VALUES (4294967295); INSERT INTO padded VALUES (7); INSERT INTO signed_key VALUES (-1)`,
		func(t *testing.T, db *testdb.DB) {
			wide := write(t, db, migrations.PlanOptions{Tables: []string{"posts", "replies"}, Strategy: migrations.Online})
			expect.Same(t, "the steps for keys that are wide", 2, len(wide.Steps))
			wide.Up(t, db, "")
			rows := enginetest.Contents(t, db)
			write(t, db, allOnline).Up(t, db, "")
			expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
			expect.Same(t, "the padding", "000007", testdb.Value[string](t, db, "SELECT CONCAT(id) FROM padded"))
			for parent, childType := range map[string]string{
				"posts": "BIGINT UNSIGNED", "narrow": "BIGINT UNSIGNED", "signed_key": "BIGINT",
			} {
				db.Must(t, fmt.Sprintf("CREATE TABLE of_%s (k %s, FOREIGN KEY (k) REFERENCES %[1]s (id))", parent, childType))
				db.Must(t, "INSERT INTO of_"+parent+" VALUES (?)", insertSnowflake(t, db, "INSERT INTO "+parent+" () VALUES ()"))
			}
		})
}

func TestTableNamesInAnyCase(t *testing.T) {
	t.Parallel()
	each(t, `CREATE TABLE Größe (ID INT AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE OrderLines (ID INT PRIMARY KEY, CONSTRAINT UpWard FOREIGN KEY (ID) REFERENCES Größe (ID));
		CREATE TRIGGER Noted AFTER INSERT ON OrderLines FOR EACH ROW DO 0;
		INSERT INTO Größe VALUES (1); INSERT INTO OrderLines VALUES (1)`, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		write(t, db, migrations.PlanOptions{Tables: []string{"Größe"}, Strategy: migrations.Online}).Up(t, db, "")
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		db.Must(t, "INSERT INTO OrderLines VALUES (?)", insertSnowflake(t, db, "INSERT INTO Größe () VALUES ()"))
	})
}

// Versions apply cascades differently. With one writer, a difference shows at the statement that made it.
func TestShadowsFollowEachWrite(t *testing.T) {
	t.Parallel()
	each(t, enginetest.Testdata(t, "ledger.sql")+"DELETE FROM accounts WHERE id > 60", func(t *testing.T, db *testdb.DB) {
		db.Must(t, "UPDATE accounts SET sponsor_id = id - 16 WHERE id > 32")
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Copy)
		var pairs [][2]string
		for _, table := range []string{"accounts", "orders", "items"} {
			pairs = append(pairs, [2]string{table, m.shadow(t, db, table)})
		}
		app, random := newClient(t, db, kept), rand.New(rand.NewPCG(3, 4))
		for range 200 {
			ch := randomChange(random, writesOn(t, db), 1)
			for i, value := range ch.values {
				ch.values[i] = value.(int) % 64
			}
			_, err := app.execute(t.Context(), ch)
			expect.NoError(t, err)
			for _, pair := range pairs {
				expect.Same(t, pair[0]+" after "+ch.String(), enginetest.Rows(t, db, "SELECT * FROM "+pair[0]+" ORDER BY 1, 2"),
					enginetest.Rows(t, db, "SELECT * FROM "+pair[1]+" ORDER BY 1, 2"))
			}
		}
	})
}

// MySQL 9.6.0 corrupts tables in two ways that fire no trigger, with or without a migration. It cascades a REPLACE only
// one level down, and it keeps the cascade of a row that UPDATE IGNORE then skips.
func TestACascadeThatTheServerGetsWrongStopsTheSwap(t *testing.T) {
	t.Parallel()
	const script = `
		CREATE TABLE parents (id INT AUTO_INCREMENT PRIMARY KEY, code INT UNIQUE);
		CREATE TABLE children (id INT PRIMARY KEY, k INT,
			FOREIGN KEY (k) REFERENCES parents (code) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE below (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES children (id) ON DELETE CASCADE);
		INSERT INTO parents VALUES (1, 1), (2, 2), (3, 3);
		INSERT INTO children SELECT * FROM parents; INSERT INTO below SELECT id FROM parents;`
	const (
		writes  = "REPLACE INTO parents VALUES (2, 20); UPDATE IGNORE parents SET code = 1 WHERE id = 3;"
		orphans = "FROM below WHERE id NOT IN (SELECT id FROM children)"
		damage  = "SELECT (SELECT COUNT(*) " + orphans + ") + (SELECT COUNT(*) FROM children WHERE k <> id)"
	)
	each(t, script, func(t *testing.T, db *testdb.DB) {
		undisturbed := testdb.New(t, db.Target)
		undisturbed.Script(t, script+writes)
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Copy)
		db.Script(t, writes)
		rows := enginetest.Contents(t, db)
		expect.Same(t, "the rows, against those with no migration", enginetest.Contents(t, undisturbed), rows)
		if testdb.Value[bool](t, db, "SELECT ("+damage+") > 0") {
			enginetest.Refused(t, m.Try(t, db, ""), "differs from its shadow")
			expect.Same(t, "the rows after the refusal", rows, enginetest.Contents(t, db))
			db.Must(t, "DELETE "+orphans)
			db.Must(t, "CALL "+m.own("repair")+"()")
			rows = enginetest.Contents(t, db)
		}
		m.Up(t, db, "")
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}
