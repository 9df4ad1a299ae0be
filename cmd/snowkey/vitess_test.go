//go:build vitess

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// TestVitess is what `make test-vitess` runs. Its parts share one keyspace of two shards, which the last one reshards.
func TestVitess(t *testing.T) {
	k := newKeyspace(t, startVitess(t), "shop", "-80", "80-")
	k.setUp(t)
	for _, part := range []struct {
		name string
		test func(*testing.T, *keyspace)
	}{
		{"loopback", testListensOnLoopbackAlone},
		{"leases", testLeasesThroughVtgate},
		{"routing", testRelatedRowsAreOnOneShard},
		{"upserts", testUpsertsThroughVtgate},
		{"pages", testPagesThroughVtgate},
		{"sorting", testSortedPagesThroughVtgate},
		{"gorm", testGORMThroughVtgate},
		{"refusals", testRefusalsOfVtgate},
		{"inspect", testInspectingAKeyspace},
		{"reshard", testReshardUnderWriters},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, k) })
	}
}

func startVitess(t *testing.T, gateFlags ...string) *testserver.Vitess {
	t.Helper()
	cluster, err := testserver.StartVitess(t.Context(), gateFlags...)
	expect.NoError(t, err)
	t.Cleanup(func() {
		if err := cluster.Remove(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// keyspace is a sharded one. The embedded database goes through vtgate, and shards round it.
type keyspace struct {
	*testdb.DB
	cluster *testserver.Vitess
	name    string
	shards  []*testdb.DB // in order of key range
}

func newKeyspace(t *testing.T, cluster *testserver.Vitess, name string, shards ...string) *keyspace {
	t.Helper()
	k := &keyspace{cluster: cluster, name: name}
	k.shards = k.addShards(t, shards...)
	k.DB = testdb.Open(t, testserver.MySQL, cluster.URL(name))
	for _, shard := range shards {
		k.waitForShard(t, name+":"+shard)
	}
	return k
}

func (k *keyspace) waitForShard(t *testing.T, target string) {
	t.Helper()
	shard := k.As(t, k.DSN.WithDatabase(target))
	expect.Eventually(t, "vtgate to reach "+target, func() bool {
		_, err := shard.ExecContext(t.Context(), "SELECT 1 FROM information_schema.schemata LIMIT 1")
		return err == nil
	})
}

func (k *keyspace) addShards(t *testing.T, names ...string) (shards []*testdb.DB) {
	t.Helper()
	urls, err := k.cluster.AddShards(t.Context(), k.name, names...)
	expect.NoError(t, err)
	for _, url := range urls {
		shards = append(shards, testdb.Open(t, testserver.MySQL, url))
	}
	return shards
}

func (k *keyspace) control(t *testing.T, args ...string) string {
	t.Helper()
	output, err := k.cluster.Control(t.Context(), args...)
	expect.NoError(t, err)
	return output
}

// snowkey runs a command on the keyspace.
func (k *keyspace) snowkey(t *testing.T, args ...string) outcome {
	t.Helper()
	return snowkey(t, "", append(args, "--dsn", k.URL())...)
}

// extraTables are beside the shop's. posts has an old key, and so is routed by its customer.
const extraTables = `
CREATE TABLE posts (id bigint PRIMARY KEY, customer_id bigint NOT NULL, slug varchar(40) NOT NULL, body varchar(40) NOT NULL,
	UNIQUE (customer_id, slug), UNIQUE (customer_id, body));
CREATE TABLE accounts (id bigint PRIMARY KEY, plan enum('free', 'paid') NOT NULL, email varchar(40) NOT NULL UNIQUE);
CREATE TABLE traits (id bigint PRIMARY KEY, word varchar(20), amount decimal(30, 4), ratio float, seen datetime(6),
	stamped timestamp(3) NULL, span time(6), raw varbinary(8), size enum('small', 'large', 'huge'), big bigint unsigned)`

var vschemaArguments = []string{
	"vschema", "--by", "customers.id", "--by", "orders.customer_id", "--by", "items.customer_id", "--shared", "countries",
	"--by", "posts.customer_id", "--by", "accounts.id", "--unique-per-shard", "accounts", "--by", "traits.id",
}

// setUp takes the steps that the manual gives for a new keyspace, and tries the wrong ones on the way.
func (k *keyspace) setUp(t *testing.T) {
	t.Helper()
	k.applyVSchema(t, `{"sharded": true}`)
	for statement := range strings.SplitSeq(testshop.Schema+extraTables, ";") {
		k.Must(t, statement)
	}
	k.shards[0].Must(t, "INSERT INTO posts VALUES (1, 2, 'old', 'from a counter')")
	for _, shard := range k.shards {
		shard.Must(t, "INSERT INTO countries VALUES (1, 'Peru')")
	}

	initialize := []string{"init", "--nodes", "0-31", "--layout", "sharded"}
	k.snowkey(t, initialize...).expect(t, exitRefused, "has no vindex for snowkey_migrations", "snowkey vschema")
	printed := k.snowkey(t, vschemaArguments...).expect(t, exitDone, "by customer_id, since older keys have no bucket")
	k.applyVSchema(t, printed.stdout)
	expect.Eventually(t, "vtgate to have the VSchema", func() bool {
		_, err := k.ExecContext(t.Context(), "SHOW VSCHEMA VINDEXES ON snowkey_nodes")
		return err == nil
	})
	k.snowkey(t, "init", "--nodes", "0-31").expect(t, exitRefused, "layout twitter has no buckets")
	k.snowkey(t, initialize...).expect(t, exitDone, "Installed snowkey", "Generator:  none")
	k.snowkey(t, initialize...).expect(t, exitDone, "up to date")
	expect.Same(t, "the VSchema after init", printed.stdout, k.snowkey(t, vschemaArguments...).expect(t, exitDone).stdout)
}

func (k *keyspace) applyVSchema(t *testing.T, text string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "vschema.json")
	expect.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	k.control(t, "ApplyVSchema", "--strict", "--vschema-file", file, k.name)
}

func leaseFrom(t *testing.T, db *testdb.DB) *idgen.Generator {
	t.Helper()
	gen, err := idgen.Lease(t.Context(), sqllease.New(db.DB))
	expect.NoError(t, err)
	t.Cleanup(func() {
		if err := gen.Close(); err != nil {
			t.Error(err)
		}
	})
	return gen
}

func openTable[R any](t *testing.T, db *testdb.DB, name string, gen *idgen.Generator) *sqltypes.Table[R, sqltypes.ID] {
	t.Helper()
	table, err := sqltypes.NewTable[R, sqltypes.ID](t.Context(), db.DB, name, gen)
	expect.NoError(t, err)
	return table
}

// shardsReached runs a query under VEXPLAIN, which lists what vtgate sent to each shard.
func (k *keyspace) shardsReached(t *testing.T, query string) []string {
	t.Helper()
	shards, err := dbconn.Rows(t.Context(), dbconn.On(k.DB), "VEXPLAIN QUERIES "+query,
		func(shard *string) []any { return []any{new(int), new(string), shard, new(string)} })
	expect.NoError(t, err)
	slices.Sort(shards)
	return slices.Compact(shards)
}

// shardsWith returns the places of the shards whose own MySQL has a row.
func (k *keyspace) shardsWith(t *testing.T, table string, id sqltypes.ID) (places []int) {
	t.Helper()
	for i, shard := range k.shards {
		if testdb.Value[int](t, shard, "SELECT count(*) FROM "+table+" WHERE id = ?", id) > 0 {
			places = append(places, i)
		}
	}
	return places
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return value
}
