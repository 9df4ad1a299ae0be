package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/merge"
)

const mergeTables = `
	CREATE TABLE users (id {key} PRIMARY KEY, boss bigint, bio text, made date,
		FOREIGN KEY (boss) REFERENCES users (id));
	CREATE TABLE notes (subject bigint, kind varchar(20), author bigint);`

func mergeTarget(t *testing.T, server testdb.Target) *testdb.DB {
	t.Helper()
	db := testdb.New(t, server)
	snowkey(t, "", "init", "--dsn", db.URL(), "--nodes", "0-7").expect(t, exitDone)
	trigger := "CREATE TRIGGER shout BEFORE INSERT ON users FOR EACH ROW SET NEW.bio = 'fired'"
	if db.Engine == dialect.Postgres {
		trigger = `CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN NEW.bio := ''fired''; RETURN NEW; END';
			CREATE TRIGGER shout BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION shout()`
	}
	db.Script(t, strings.ReplaceAll(mergeTables, "{key}", "bigint")+trigger)
	return db
}

// mergeSource has 2^doublings users of 1 kB each.
func mergeSource(t *testing.T, server testdb.Target, doublings int) *testdb.DB {
	t.Helper()
	db, key := testdb.New(t, server), "BIGINT AUTO_INCREMENT"
	if db.Engine == dialect.Postgres {
		key = "bigserial"
	}
	script := strings.ReplaceAll(mergeTables, "{key}", key) + `
		INSERT INTO users VALUES (1, NULL, repeat('x', 1000), '2024-01-02');
		INSERT INTO notes VALUES (1, 'Admin::User', 0);`
	for i := range doublings {
		script += fmt.Sprintf("INSERT INTO users SELECT id + %d, id, bio, made FROM users;", 1<<i)
	}
	db.Script(t, script)
	return db
}

func TestMergeResumesAfterAKillToTheSameResult(t *testing.T) {
	for _, server := range testdb.Servers {
		t.Run(string(server), func(t *testing.T) {
			t.Parallel()
			source, calm, killed := mergeSource(t, server, 12), mergeTarget(t, server), mergeTarget(t, server)
			args := []string{"merge", "--from", source.URL(), "--time-column", "made", "--into"}
			snowkey(t, "", append(args, calm.URL())...).expect(t, exitDone)
			snowkey(t, "", "nodes", "--dsn", calm.URL()).expect(t, exitDone, "\n1 ", "\n2-7 ")

			// The copy is held up at the source's 3,000th row: by an uncommitted row with the same ID or, where the
			// primary key is set aside, by a check that waits for a lock.
			id := testdb.Value[string](t, calm,
				"SELECT new_id FROM "+metadata.Table(calm.Engine, "id_map")+" WHERE old_id = 3000")
			obstruction := "INSERT INTO users (id) VALUES (" + id + ")"
			if killed.Engine == dialect.Postgres {
				obstruction = "SELECT pg_advisory_xact_lock(1)"
				killed.Must(t,
					"ALTER TABLE users ADD CHECK (id <> "+id+" OR pg_advisory_xact_lock_shared(1)::text = '')")
			}
			killMidCopy(t, killed, append(args, killed.URL()), obstruction)
			journal := "SELECT count(*) FROM " + metadata.Table(killed.Engine, "merge_journal")
			if copied := testdb.Value[int](t, killed, "SELECT count(*) FROM users"); copied == 0 || copied >= 4096 ||
				testdb.Value[int](t, killed, journal) == 0 {
				t.Fatalf("the kill came after %d rows, or left no journal", copied)
			}

			snowkey(t, "", append(args, killed.URL())...).expect(t, exitDone, "Merged 4097 rows")
			const users = "SELECT concat_ws(' ', id, boss, length(bio), made) FROM users ORDER BY id"
			diff := cmp.Diff(testdb.Column[string](t, calm, users), testdb.Column[string](t, killed, users))
			if diff != "" {
				t.Fatalf("%.1000s", diff)
			}
			killed.Must(t, "INSERT INTO users (id) VALUES (1)")
			if bio := testdb.Value[string](t, killed, "SELECT bio FROM users WHERE id = 1"); bio != "fired" ||
				testdb.Value[int](t, killed, journal) != 0 {
				t.Errorf("the trigger left %q, or the journal is not empty", bio)
			}
		})
	}
}

// killMidCopy kills the command while it waits behind the obstruction. That can go in only once the triggers are
// set aside, so until then a lock on the nodes keeps the command from beginning to copy.
func killMidCopy(t *testing.T, target *testdb.DB, args []string, obstruction string) {
	t.Helper()
	hold := func(statement string) (release func()) {
		tx, err := target.BeginTx(t.Context(), nil)
		if err == nil {
			_, err = tx.ExecContext(t.Context(), statement)
		}
		if err != nil {
			t.Fatal(err)
		}
		return func() { _ = tx.Rollback() }
	}
	await := func(query string) {
		for deadline := time.Now().Add(2 * time.Minute); !testdb.Value[bool](t, target, query); {
			if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("never true: %s", query)
			}
		}
	}
	releaseNodes := hold("SELECT node FROM " + metadata.Table(target.Engine, "nodes") + " FOR UPDATE")
	process := snowkeyProcess(t.Context(), args...)
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	if target.Engine == dialect.Postgres {
		await("SELECT tgenabled = 'D' FROM pg_trigger WHERE tgname = 'shout'")
	} else {
		await("SELECT count(*) = 0 FROM information_schema.triggers " +
			"WHERE event_object_schema = DATABASE() AND trigger_name = 'shout'")
	}
	defer hold(obstruction)()
	releaseNodes()
	await("SELECT count(*) > 0 FROM " + metadata.Table(target.Engine, "merge_steps") + " WHERE kind = 'rows' AND " +
		"table_name = 'users' AND rows_done > 0")
	_ = process.Process.Kill()
	_ = process.Wait() // which reports the kill
}

func TestMergeFlagsReportAndLookup(t *testing.T) {
	source, target := mergeSource(t, testserver.Postgres18, 1), mergeTarget(t, testserver.Postgres18)
	args := []string{
		"merge", "--from", source.URL(), "--into", target.URL(),
		"--time-column", "users = made", "--time-zone", "+02:00",
		"--poly", "notes.subject:kind:Admin::User=users", "--ref", "notes.author=users",
	}
	lookup := []string{"merge", "lookup", "--dsn", target.URL(), "--table", "public.users"}
	refusal := snowkey(t, "", args...).expect(t, exitRefused, "--sentinel")
	if want := `unmapped: notes: source 1 row (subject=1, kind="Admin::User", author=0) has author=0, ` +
		"and users has no such row there\n"; refusal.stdout != want {
		t.Errorf("got %q", refusal.stdout)
	}
	args = slices.Clip(append(args, "--sentinel", "notes.author=0"))
	snowkey(t, "", append(args, "--dry-run")...).expect(t, exitDone, "no problem in 3 rows")
	snowkey(t, "", append(lookup, "--new", "1")...).expect(t, exitRefused, "nothing was merged")

	var report merge.Report
	done := snowkey(t, "", append(args, "--json")...).expect(t, exitDone)
	if err := json.Unmarshal([]byte(done.stdout), &report); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]merge.TableReport{
		{Table: "notes", Rows: 1, References: []string{"subject", "author"}},
		{Table: "users", Rows: 2, Key: "id", TimeColumn: "made", References: []string{"boss"}},
	}, report.Tables); diff != "" {
		t.Error(diff)
	}

	const id = "1741942372561850368" // 2024-01-01T22:00:00Z, node 1
	for flags, want := range map[string]string{
		"--source 1 --old 1": id + "\n",
		"--new " + id:        "1\t1\n",
		"--json --new " + id: `{"source":1,"old_id":"1","new_id":"` + id + `"}` + "\n",
	} {
		if got := snowkey(t, "", append(lookup, strings.Fields(flags)...)...).expect(t, exitDone).stdout; got != want {
			t.Errorf("%s gave %q, want %q", flags, got, want)
		}
	}
	snowkey(t, "", append(lookup, "--source", "1", "--old", "3")...).expect(t, exitRefused, "not in the map")
	snowkey(t, "", append(lookup, "--old", "1")...).expect(t, exitUsage, "source")
	snowkey(t, "", append(lookup, "--new", "1.7e18")...).expect(t, exitUsage, "decimal")
}

func TestMergeRejectsMalformedFlagsBeforeConnecting(t *testing.T) {
	unused := "sqlite:" + t.TempDir() + "/absent/db"
	for flags, phrase := range map[string]string{
		"--ref audit=customers":           "CHILD.COLUMN=PARENT",
		"--poly notes.subject=users":      "TYPE_COLUMN",
		"--sentinel notes.author=none":    "INTEGER",
		"--time-zone Mars/Olympus":        "Europe/Berlin",
		"--time-column orders.made":       "TABLE=NAME",
		"--time-column a --time-column b": "only one",
		"--match tags":                    "TABLE=COLUMN",
		"--match t=a --match t=b":         "t=COLUMN,COLUMN",
		"--from nonsense":                 "--from number 2",
	} {
		args := append([]string{"merge", "--from", unused, "--into", unused}, strings.Fields(flags)...)
		snowkey(t, "", args...).expect(t, exitUsage, phrase)
	}
}
