//go:build vitess

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

func testReshardUnderWriters(t *testing.T, k *keyspace) {
	quarters := []string{"-40", "40-80", "80-c0", "c0-"}
	newShards := k.addShards(t, quarters...)
	copySchema(t, k.shards[0], newShards)
	book := newLedger(t, k.shards...)
	stop := book.startWriters(t, k.DB)
	book.waitForWrites(t)

	workflow := []string{"--target-keyspace", k.name, "--workflow", "split"}
	run := func(command string, args ...string) string {
		return k.control(t, append(append([]string{command}, workflow...), args...)...)
	}
	run("Reshard", "create", "--skip-schema-copy", "--defer-secondary-keys=false",
		"--source-shards", "-80,80-", "--target-shards", strings.Join(quarters, ","))
	k.waitForCopy(t, "split")
	book.waitForWrites(t)
	k.snowkey(t, "inspect").expect(t, exitDone, "on 2 shards")
	expect.Same(t, "whether VDiff is content", true,
		strings.Contains(run("VDiff", "create", "--wait", "--wait-update-interval", "2s"), "HasMismatch:  false"))
	run("Reshard", "switchtraffic", "--timeout", "2m")
	book.waitForWrites(t)

	// The leases have moved with the first shard's rows, and their holders go on renewing them.
	const versions = "SELECT sum(version) FROM snowkey_nodes"
	moved := testdb.Value[int](t, newShards[0], versions)
	expect.Eventually(t, "a renewal", func() bool { return testdb.Value[int](t, newShards[0], versions) > moved })
	k.snowkey(t, "nodes").expect(t, exitDone, "3 held")
	run("Reshard", "complete")
	book.waitForWrites(t)
	stop()

	k.shards = newShards
	book.check(t, k.shards)
	for key := range book.rows {
		if key.Table == "orders" {
			place := k.shardsWith(t, "orders", key.ID)[0]
			expect.Same(t, "the shards that a query by ID reaches", quarters[place:place+1],
				k.shardsReached(t, fmt.Sprint("SELECT * FROM orders WHERE id = ", key.ID)))
			break
		}
	}
	k.snowkey(t, "inspect").expect(t, exitDone, "on 4 shards", "256 of 1,024")
	testListensOnLoopbackAlone(t, k)
}

// copySchema is needed since Reshard would create the tables in order of name, and fail at a foreign key.
func copySchema(t *testing.T, from *testdb.DB, to []*testdb.DB) {
	t.Helper()
	port := testdb.Value[string](t, from, "SELECT @@port")
	dump, err := testdb.Require(t, from.Target.Program()).Command(t.Context(), "mysqldump", "--no-defaults",
		"--host=127.0.0.1", "--port="+port, "--user=root", "--no-data", "--set-gtid-purged=OFF", from.DSN.Database()).Output()
	expect.NoError(t, err)
	for _, shard := range to {
		shard.Script(t, string(dump))
	}
}

// waitForCopy returns once every stream of a workflow has copied its tables, and follows the binary log.
func (k *keyspace) waitForCopy(t *testing.T, workflow string) {
	t.Helper()
	// A stream catches up after each table, which on a busy machine takes longer than expect.Eventually allows.
	const patience = 20 * time.Minute
	for began := time.Now(); !k.hasCopied(t, workflow); time.Sleep(3 * time.Second) {
		if time.Since(began) > patience {
			t.Fatal("still waiting for the copy")
		}
	}
}

func (k *keyspace) hasCopied(t *testing.T, workflow string) bool {
	t.Helper()
	// Reshard's own status is the same command.
	output := k.control(t, "MoveTables", "--target-keyspace", k.name, "--workflow", workflow, "status", "--format", "json")
	status := decodeJSON[struct {
		Copying      map[string]any `json:"table_copy_state"`
		ShardStreams map[string]struct {
			Streams []struct{ Status, Position, Info string }
		} `json:"shard_streams"`
	}](t, output)
	copied := len(status.ShardStreams) > 0 && len(status.Copying) == 0
	for _, shard := range status.ShardStreams {
		for _, stream := range shard.Streams {
			if stream.Status == "Error" {
				t.Fatal(stream.Info)
			}
			// A stream that has yet to start is Running too.
			copied = copied && stream.Status == "Running" && stream.Position != ""
		}
	}
	return copied
}
