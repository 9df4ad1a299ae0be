package main

import (
	"regexp"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// It follows docs/undoing.md. A trigger on the control table stops each of down's transactions just short of its
// commit, where the command is then killed.
func TestMigrateGoesBackThoughItIsKilled(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	db.Script(t, `CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (a_id integer NOT NULL REFERENCES a);
		INSERT INTO a DEFAULT VALUES; INSERT INTO b TABLE a`)
	const addRow = "INSERT INTO a DEFAULT VALUES; INSERT INTO b SELECT max(id) FROM a"
	t.Setenv(dsnVariable, db.URL())
	dir := t.TempDir()
	run := func(args ...string) outcome {
		return snowkey(t, "", append([]string{"migrate", "--dir", dir}, args...)...)
	}
	snowkey(t, "", "init", "--layout", "sharded", "--nodes", "0-7").expect(t, exitDone)
	planned := snowkey(t, "", "migrate", "plan", "--all", "--strategy", "online", "--reversible", "--max-swap", "1m",
		"--allow", "all", "--out", dir).expect(t, exitDone, "the old tables stay", "migrate up --to validate", "up-to 7")
	run("finish").expect(t, exitRefused, "run up --to validate first")
	run("up", "--to", "validate").expect(t, exitDone, "keeps its old storage")

	control := regexp.MustCompile(`snowkey\.migration_\w{8}`).FindString(planned.stdout)
	db.Script(t, `CREATE TABLE stall (undoing boolean);
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_sleep(600) FROM stall WHERE undoing = NEW.undoing; RETURN NEW; END';
		CREATE TRIGGER stall AFTER UPDATE OF undoing ON `+control+` FOR EACH ROW EXECUTE FUNCTION stall()`)
	killTwice := func(args ...string) {
		for _, undoing := range []bool{true, false} {
			db.Must(t, addRow)
			db.Must(t, "INSERT INTO stall VALUES ($1)", undoing)
			down := snowkeyProcess(t.Context(), append([]string{"migrate", "down", "--dir", dir}, args...)...)
			expect.NoError(t, down.Start())
			awaitStalled(t, db, true)
			_ = down.Process.Kill()
			_ = down.Wait()
			awaitStalled(t, db, false)
			db.Must(t, "DELETE FROM stall")
		}
		run("status").expect(t, exitDone, "stopped on its way down")
		run("up").expect(t, exitRefused, "run that down again")
	}

	killTwice("--to", "check")
	run("down", "--to", "check").expect(t, exitDone)
	expect.Same(t, "the key's type", "integer", testdb.Value[string](t, db, "SELECT pg_typeof(id)::text FROM a LIMIT 1"))

	run("up", "--to", "validate").expect(t, exitDone)
	run("finish").expect(t, exitDone, "finish    done", "switch    pending")
	run("down").expect(t, exitRefused, "has dropped its old storage")
	run("up").expect(t, exitDone, "is complete")
	killTwice("--to", "validate", "--renumber")
	run("down", "--to", "validate", "--renumber").expect(t, exitDone, "blocks writes", "switch    pending")
	db.Must(t, addRow)
	keys := testdb.Column[int](t, db, "SELECT id FROM a JOIN b ON a_id = id ORDER BY id")
	if len(keys) != 6 || keys[5] > 10 {
		t.Errorf("the keys are %v, and should be six small ones", keys)
	}

	run("up").expect(t, exitDone)
	snowkey(t, "", "shards", "set", "--shard", "only="+db.URL(), "--by", "a.id", "--shared", "stall", "--by", "b.a_id").expect(t, exitDone)
	run("down", "--to", "validate").expect(t, exitRefused, "is shard only of a shard map")
}
