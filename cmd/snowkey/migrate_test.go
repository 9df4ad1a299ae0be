package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestMigrateAsANewcomerWould(t *testing.T) {
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		db.LoadShop(t)
		t.Setenv(dsnVariable, db.URL())
		dir := filepath.Join(t.TempDir(), "new folder")
		plan := []string{"migrate", "plan", "--table", "Customers", "--out", dir, "--strategy", "online"}

		first := snowkey(t, "", plan...).expect(t, exitRefused, "public.customers", "2000", "integer to bigint, Snowflakes",
			"ACCESS EXCLUSIVE", "more on disk", "customer_audit.customer_id is widened as a likely", "snowkey init",
			"reading the schema", "reading what depends on 6 columns")
		if _, err := os.Stat(dir); err == nil {
			t.Fatal("plan wrote before its hazards were accepted")
		}
		allow := regexp.MustCompile(`--allow (\S+)`).FindStringSubmatch(first.stderr)[1]
		snowkey(t, "", append(plan, "--allow", "retryable-errors")...).expect(t, exitRefused, "materialized-views,cached-statements,")
		plan = append(plan, "--allow", allow, "--ref", "customer_audit.customer_id=customers")
		for range 2 {
			snowkey(t, "", plan...).expect(t, exitDone, "goose -dir '"+dir+"' -table snowkey.migration_")
		}
		snowkey(t, "", append(plan, "--widen-only")...).expect(t, exitRefused, "is not part of this plan")

		run := func(args ...string) outcome {
			return snowkey(t, "", append([]string{"migrate", "--dir", dir}, args...)...)
		}
		run("status").expect(t, exitDone, "is not started")
		run("up").expect(t, exitRefused, "snowkey init")
		snowkey(t, "", "init", "--nodes", "0-7").expect(t, exitDone)
		run("up", "--to", "nowhere").expect(t, exitRefused, "[check expand")
		run("up", "--replica", db.URL()).expect(t, exitRefused, "reports its replicas' lag itself")
		run("up", "--to", "copy", "--max-lag", "0").expect(t, exitDone, "is stopped", "copy      done", "index     pending")
		run("down").expect(t, exitDone, "is not started")
		run("up").expect(t, exitDone, "is complete")
		run("up").expect(t, exitDone, "is complete")
		run("down").expect(t, exitRefused, "one way")
		snowkey(t, "", plan...).expect(t, exitDone, "Nothing to do")
	})
}

func TestMigrateRejectsWrongUsage(t *testing.T) {
	t.Setenv(dsnVariable, testdb.New(t, testserver.SQLite).URL())
	dir := t.TempDir()
	for line, want := range map[string]string{
		"plan --out DIR":                          "[table all]",
		"plan --all --table t --out DIR":          "[table all]",
		"plan --all":                              `"out"`,
		"plan --all --out DIR --strategy quick":   "use auto, online, blocking",
		"plan --all --out DIR --ref orders":       "CHILD.COLUMN=PARENT",
		"plan --all --out DIR --allow everything": "use any of all, column-order",
		"up --dir DIR/missing":                    "is not a directory",
		"up --dir DIR --connections 0":            "from 1 to 32",
		"up --dir DIR --connections 33":           "from 1 to 32",
		"up --dir DIR --lock-timeout 0":           "at least 1ms",
		"upward":                                  "upward",
	} {
		snowkey(t, "", strings.Fields("migrate "+strings.ReplaceAll(line, "DIR", dir))...).expect(t, exitUsage, want)
	}
	snowkey(t, "", "migrate", "plan", "--all", "--out", dir).expect(t, exitRefused, "SQLite has no key migration")
	snowkey(t, "", "migrate", "up", "--dir", dir).expect(t, exitRefused, "holds no migration files")
}

// A trigger on the control table stops each step just short of its commit, where the command is then killed.
func TestMigrateResumesAfterKillInEveryStep(t *testing.T) {
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		db.Script(t, `CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (a_id integer NOT NULL REFERENCES a);
			INSERT INTO a SELECT FROM generate_series(1, 5000); INSERT INTO b TABLE a`)
		t.Setenv(dsnVariable, db.URL())
		dir := t.TempDir()
		snowkey(t, "", "init", "--nodes", "0-7").expect(t, exitDone)
		planned := snowkey(t, "", "migrate", "plan", "--all", "--strategy", "online", "--allow", "all", "--out", dir)
		control := regexp.MustCompile(`snowkey\.migration_\w{8}`).FindString(planned.stdout)
		snowkey(t, "", "migrate", "up", "--dir", dir, "--to", "check").expect(t, exitDone)
		db.Script(t, `CREATE TABLE stall AS SELECT 0 AS step;
			CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN PERFORM pg_sleep(600) FROM stall WHERE step = NEW.step; RETURN NEW; END';
			CREATE TRIGGER stall AFTER UPDATE OF step ON `+control+` FOR EACH ROW EXECUTE FUNCTION stall()`)

		for i, phase := range []string{"expand", "copy", "index", "verify", "swap", "validate", "switch"} {
			db.Must(t, "UPDATE stall SET step = $1", i+2)
			up := snowkeyProcess(t.Context(), "migrate", "up", "--dir", dir)
			if err := up.Start(); err != nil {
				t.Fatal(err)
			}
			awaitStalled(t, db, true)
			snowkey(t, "", "migrate", "status", "--dir", dir).expect(t, exitDone, "is running", phase+strings.Repeat(" ", 10-len(phase))+"running")
			_ = up.Process.Kill()
			_ = up.Wait()
			awaitStalled(t, db, false)
		}
		db.Must(t, "DELETE FROM stall")
		snowkey(t, "", "migrate", "up", "--dir", dir).expect(t, exitDone, "is complete")
		if sum := testdb.Value[int](t, db, "SELECT sum(id) FROM a JOIN b ON a_id = id"); sum != 5000*5001/2 {
			t.Errorf("the joined keys add up to %d", sum)
		}
		if id := testdb.Value[int64](t, db, "INSERT INTO a DEFAULT VALUES RETURNING id"); id < 1<<60 {
			t.Errorf("a new row has the ID %d", id)
		}
	})
}

func awaitStalled(t *testing.T, db *testdb.DB, want bool) {
	t.Helper()
	awaitQuery(t, db, fmt.Sprintf(`SELECT %t = EXISTS (SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE datname = current_database() AND relation = 'stall'::regclass AND wait_event = 'PgSleep')`, want))
}

// A trigger on the control table holds the runner in each step, where the command is then killed. The server goes on
// with that one statement, as it would after any kill.
func TestMigrateResumesAfterKillInEveryStepOnMySQL(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		db.Script(t, `CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY, firings INT NOT NULL DEFAULT 0);
			CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE);
			INSERT INTO a (id) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
			SELECT 50 * (x.i - 1) + y.i FROM n AS x, n AS y;
			INSERT INTO b SELECT id FROM a;
			CREATE TRIGGER counts BEFORE UPDATE ON a FOR EACH ROW SET NEW.firings = OLD.firings + 1`)
		t.Setenv(dsnVariable, db.URL())
		dir := t.TempDir()
		snowkey(t, "", "init", "--nodes", "0-7").expect(t, exitDone)
		planned := snowkey(t, "", "migrate", "plan", "--all", "--strategy", "online", "--allow", "all", "--out", dir)
		control := regexp.MustCompile(`snowkey_[0-9a-f]{8}_`).FindString(planned.stdout) + "control"
		snowkey(t, "", "migrate", "up", "--dir", dir, "--to", "check").expect(t, exitDone)
		db.Script(t, `CREATE TRIGGER stall BEFORE UPDATE ON `+control+` FOR EACH ROW BEGIN
			DECLARE place VARCHAR(64) DEFAULT CONCAT(DATABASE(), IF(NEW.rows_done > OLD.rows_done, ' batch ', ' end '),
				NEW.steps_done);
			IF NEW.steps_done > OLD.steps_done OR NEW.rows_done > OLD.rows_done THEN
				DO GET_LOCK(place, 600), RELEASE_LOCK(place);
			END IF;
		END`)

		places := []string{"end 2", "batch 2", "end 3", "batch 3", "end 4", "end 5", "end 6", "end 7"}
		holder := db.Session(t)
		for _, place := range places {
			holder.Must(t, "DO GET_LOCK(CONCAT(DATABASE(), ' ', ?), 0)", place)
		}
		for _, place := range places {
			up := snowkeyProcess(t.Context(), "migrate", "up", "--dir", dir)
			if err := up.Start(); err != nil {
				t.Fatal(err)
			}
			awaitQuery(t, db, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'"+
				" AND info NOT LIKE '%SHA2%'")
			_ = up.Process.Kill()
			_ = up.Wait()
			holder.Must(t, "DO RELEASE_LOCK(CONCAT(DATABASE(), ' ', ?))", place)
			awaitQuery(t, db, "SELECT IS_FREE_LOCK(CONCAT('snowkey.', LEFT(SHA2(DATABASE(), 256), 40)))")
			db.Must(t, "UPDATE a SET firings = 0 WHERE id = 1")
		}
		snowkey(t, "", "migrate", "up", "--dir", dir).expect(t, exitDone, "is complete")
		if got, want := testdb.Value[string](t, db, "SELECT CONCAT(SUM(id), ' ', SUM(firings)) FROM a JOIN b USING (id)"),
			fmt.Sprint(2500*2501/2, len(places)); got != want {
			t.Errorf("the joined keys and the trigger's firings add up to %s, want %s", got, want)
		}
		db.Must(t, "INSERT INTO a () VALUES ()")
		if id := testdb.Value[int64](t, db, "SELECT MAX(id) FROM a"); id < 1<<60 {
			t.Errorf("a new row has the ID %d", id)
		}
	})
}

func awaitQuery(t *testing.T, db *testdb.DB, query string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !testdb.Value[bool](t, db, query); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", query)
		}
	}
}
