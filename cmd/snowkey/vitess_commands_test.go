//go:build vitess

package main

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func testRefusalsOfVtgate(t *testing.T, k *keyspace) {
	const named = "is Vitess's vtgate"
	before := testdb.Column[string](t, k.shards[0], "SHOW TABLES")

	// A migration that was planned elsewhere must not run here either.
	elsewhere := testdb.Open(t, testserver.MySQL, k.shards[1].DSN.WithDatabase("").String())
	elsewhere.Must(t, "CREATE DATABASE elsewhere")
	elsewhere = elsewhere.As(t, elsewhere.DSN.WithDatabase("elsewhere"))
	elsewhere.Must(t, "CREATE TABLE notes (id int AUTO_INCREMENT PRIMARY KEY)")
	planned := t.TempDir()
	snowkey(t, "", "init", "--dsn", elsewhere.URL(), "--nodes", "100-101").expect(t, exitDone)
	snowkey(t, "", "migrate", "plan", "--dsn", elsewhere.URL(), "--all", "--allow", "all", "--out", planned).expect(t, exitDone)

	oneShard := k.As(t, k.DSN.WithDatabase(k.name+":80-")).URL()
	for name, args := range map[string][]string{
		"plan on a shard": {"migrate", "plan", "--dsn", oneShard, "--all", "--out", t.TempDir()},
		"plan":            {"migrate", "plan", "--dsn", k.URL(), "--all", "--out", t.TempDir()},
		"up":              {"migrate", "up", "--dsn", k.URL(), "--dir", planned},
		"down":            {"migrate", "down", "--dsn", k.URL(), "--dir", planned},
		"status":          {"migrate", "status", "--dsn", k.URL(), "--dir", planned},
		"merge from":      {"merge", "--from", k.URL(), "--into", elsewhere.URL()},
		"merge into":      {"merge", "--from", elsewhere.URL(), "--into", k.URL()},
		"sim":             {"sim", "--dsn", k.URL(), "--rows", "1000"},
		"refs":            {"refs", "--dsn", k.URL()},
		"shards set":      {"shards", "set", "--shard", "a=" + k.URL(), "--by", "customers.id"},
		"layout":          {"init", "--dsn", k.URL(), "--nodes", "0-63", "--layout", "dense"},
	} {
		t.Run(name, func(t *testing.T) { snowkey(t, "", args...).expect(t, exitRefused, named) })
	}
	k.snowkey(t, "shards", "show").expect(t, exitRefused, "no shard map")
	snowkey(t, "", "refs", "--dsn", oneShard).expect(t, exitDone, "customer_id")
	snowkey(t, "", "init", "--dsn", oneShard, "--nodes", "0-63").expect(t, exitRefused, "leases belong to the whole keyspace")
	snowkey(t, "", "vschema", "--dsn", oneShard, "--by", "customers.id").expect(t, exitRefused, "names shard 80-")
	snowkey(t, "", "inspect", "--dsn", k.cluster.URL("")).expect(t, exitRefused, "has no keyspace")
	expect.Same(t, "the tables after the refusals", before, testdb.Column[string](t, k.shards[0], "SHOW TABLES"))
}

type inspectedKeyspace struct {
	Placements []struct {
		Name  string `json:"name"`
		Rows  int    `json:"rows"`
		Exact bool   `json:"exact"`
	} `json:"placement"`
	Notes []struct {
		Problem string `json:"problem"`
	} `json:"notes"`
}

func testInspectingAKeyspace(t *testing.T, k *keyspace) {
	k.snowkey(t, "inspect", "--analyze").expect(t, exitDone, "No problems found in 14 tables on 2 shards", "shop:-80", "shop:80-")
	primaries := k.As(t, k.DSN.WithDatabase("shop@primary")).URL()
	output := snowkey(t, "", "inspect", "--dsn", primaries, "--json", "--table", "customers").
		expect(t, exitDone, "shop:-80@primary").stdout
	result := decodeJSON[inspectedKeyspace](t, output)
	expect.Same(t, "the notes", 0, len(result.Notes))
	expect.Same(t, "the shards", 2, len(result.Placements))
	for i, placement := range result.Placements {
		expect.Same(t, "the rows of "+placement.Name, testdb.Value[int](t, k.shards[i], "SELECT count(*) FROM customers"), placement.Rows)
	}

	t.Run("a stray copy", func(t *testing.T) {
		// An even key belongs on the first shard.
		for _, shard := range k.shards {
			shard.Must(t, "INSERT INTO accounts VALUES (1024, 'free', 'stray@example.com')")
			defer shard.Must(t, "DELETE FROM accounts WHERE id = 1024")
		}
		const query = "SELECT * FROM `accounts` WHERE NOT ((`id` & 1) = 1);"
		k.snowkey(t, "inspect").expect(t, exitRefused,
			"accounts has 1 row outside the key range of shard 80-", query, "1 ID of accounts.id occurs on more than one shard")
		k.snowkey(t, vschemaArguments...).expect(t, exitRefused, "table accounts has 1 row on shard 80-")
	})

	t.Run("a table that is not in the VSchema", func(t *testing.T) {
		k.Must(t, "CREATE TABLE forgotten (id bigint PRIMARY KEY)")
		defer k.Must(t, "DROP TABLE forgotten")
		k.snowkey(t, "inspect").expect(t, exitDone, "forgotten is not in the VSchema")
	})

	t.Run("a locked table", func(t *testing.T) {
		locker := k.shards[1].Session(t)
		locker.Must(t, "LOCK TABLES accounts WRITE")
		defer locker.Must(t, "UNLOCK TABLES")
		output := k.snowkey(t, "inspect", "--json", "--table", "accounts").expect(t, exitDone, "another session holds a lock").stdout
		placements := decodeJSON[inspectedKeyspace](t, output).Placements
		expect.Same(t, "which shards were read", []bool{true, false}, []bool{placements[0].Exact, placements[1].Exact})
	})
}
