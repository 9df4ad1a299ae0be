package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

// pasteFix runs a fix in a shell, as a user would, with this binary as snowkey.
func pasteFix(t *testing.T, fix string, env ...string) {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, filepath.Join(dir, "snowkey"))
	}
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", fix)
	shell.Dir = dir
	shell.Env = append(append(os.Environ(), asCommandVariable+"=1", "PATH="+dir+":"+os.Getenv("PATH")), env...)
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%s\n%v\n%s", fix, err, out)
	}
}

// onlyFix requires one finding, and returns its fix with the passwords and parameters that it leaves out.
func onlyFix(t *testing.T, check string, dbs []*testdb.DB, args ...string) string {
	t.Helper()
	var whole []string
	for _, db := range dbs {
		args, whole = append(args, "--dsn", db.URL()), append(whole, db.DSN.String(), shellWord(db.URL()))
	}
	findings := inspectJSON(t, exitRefused, args...).Findings
	if len(findings) != 1 || findings[0].Check != check {
		t.Fatalf("want one %s, got %+v", check, findings)
	}
	return strings.NewReplacer(whole...).Replace(findings[0].Fix)
}

func TestInspectFixesThatMigrate(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		name, key := db.Engine.Quote("My Orders"), "SMALLINT AUTO_INCREMENT"
		if db.Engine == dialect.Postgres {
			key = "smallserial"
		}
		db.Script(t, "CREATE TABLE "+name+" (id "+key+
			" PRIMARY KEY); CREATE TABLE notes (id INT PRIMARY KEY, about SMALLINT); "+
			"INSERT INTO "+name+" VALUES (30000); INSERT INTO notes VALUES (1, 30000)")
		ref := []string{"--ref", "notes.about=My Orders"}
		// The plan tells its reader to accept the hazards and choose nodes, and then how to run it.
		dsn := " --dsn " + shellWord(db.URL())
		carryOut := " --allow all\nsnowkey init --nodes 0-15" + dsn + "\nsnowkey migrate up --dir migrate-*" + dsn
		pasteFix(t, onlyFix(t, "key_range", []*testdb.DB{db}, ref...)+carryOut)
		inspectJSON(t, exitDone, append(ref, "--dsn", db.URL())...)

		db.Must(t, "INSERT INTO "+name+" VALUES (1796708361830404097)")
		pasteFix(t, onlyFix(t, "live_counter", []*testdb.DB{db}, ref...)+carryOut)
		inspectJSON(t, exitDone, append(ref, "--dsn", db.URL())...)
	})
}

func TestInspectFixesThatMoveNodes(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		shards := []*testdb.DB{db, testdb.New(t, db.Target)}
		for _, ranges := range [][]string{{"0-15", "8-23"}, {"0-1023", "0-1023"}} {
			for i, shard := range shards {
				snowkey(t, "", "init", "--dsn", shard.URL(), "--nodes", ranges[i]).expect(t, exitDone)
			}
			pasteFix(t, onlyFix(t, "overlapping_nodes", shards))
			inspectJSON(t, exitDone, "--dsn", shards[0].URL(), "--dsn", shards[1].URL())
		}
	})
}

func TestInspectFixesThatMerge(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.Servers, func(t *testing.T, first *testdb.DB) {
		t.Parallel()
		second, merged, replacement := testdb.New(t, first.Target), testdb.New(t, first.Target),
			testdb.New(t, first.Target)
		for _, db := range []*testdb.DB{first, second, merged, replacement} {
			db.Must(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, created_at TIMESTAMP NULL)")
		}
		shards := []*testdb.DB{first, second}
		for _, db := range shards {
			db.Must(t, "INSERT INTO t VALUES (396708361830404097, '2024-06-01')")
		}
		snowkey(t, "", "init", "--dsn", merged.URL(), "--nodes", "0-15").expect(t, exitDone)
		pasteFix(t, onlyFix(t, "duplicate_ids", shards), "NEW_DSN="+merged.URL())
		if ids := testdb.Value[int](t, merged, "SELECT count(DISTINCT id) FROM t"); ids != 2 {
			t.Errorf("the merged table has %d IDs", ids)
		}

		first.Must(t, "DELETE FROM t")
		snowkey(t, "", "init", "--dsn", first.URL(), "--nodes", "0-15").expect(t, exitDone)
		snowkey(t, "", "init", "--dsn", second.URL(), "--nodes", "16-31", "--layout", "discord").expect(t, exitDone)
		pasteFix(t, onlyFix(t, "layout_mismatch", shards), "NEW_DSN="+replacement.URL())
		inspectJSON(t, exitDone, "--dsn", first.URL(), "--dsn", replacement.URL())
		if id := testdb.Value[string](t, replacement, "SELECT id FROM t"); !strings.HasPrefix(id, "1796") {
			t.Errorf("the row's new ID, %s, is not of June 2024 in the common layout", id)
		}
	})
}
