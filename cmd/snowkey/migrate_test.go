package main

import (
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
			"ACCESS EXCLUSIVE", "disk space", "--ref public.customer_audit.customer_id=public.customers", "snowkey init")
		if _, err := os.Stat(dir); err == nil {
			t.Fatal("plan wrote before its hazards were accepted")
		}
		allow := regexp.MustCompile(`--allow (\S+)`).FindStringSubmatch(first.stderr)[1]
		snowkey(t, "", append(plan, "--allow", "column-order")...).expect(t, exitRefused, "--allow cached-statements,")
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
		"plan --all --out DIR --strategy quick":   "use auto, online or blocking",
		"plan --all --out DIR --ref orders":       "CHILD.COLUMN=PARENT",
		"plan --all --out DIR --allow everything": "use any of all, column-order",
		"up --dir DIR/missing":                    "is not a directory",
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
	const stalled = `SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE datname = current_database() AND relation = 'stall'::regclass AND wait_event = 'PgSleep')`
	for deadline := time.Now().Add(2 * time.Minute); testdb.Value[bool](t, db, stalled) != want; {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("still waiting for stalled = %v", want)
		}
	}
}
