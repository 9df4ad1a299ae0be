package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/internal/testshop"
)

func splitShards(t *testing.T, shards testshop.Shards, flags ...string) outcome {
	t.Helper()
	return snowkey(t, "", slices.Concat([]string{"shards", "split"}, shards.Flags(), flags)...)
}

func TestShardsSplitBetweenDatabasesOfOneServer(t *testing.T) {
	t.Parallel()
	a, _ := testdb.Private(t, testserver.Postgres18,
		testserver.Options{Settings: []string{"wal_level=logical", "wal_retrieve_retry_interval=50ms"}})
	a.Must(t, "ALTER ROLE postgres SET array_nulls = on") // which a hostile server has off
	const password = "never-printed"
	a = a.As(t, a.DSN.WithUser("postgres", password))
	database := func(name string) *testdb.DB {
		a.Must(t, "CREATE DATABASE "+name)
		return a.As(t, a.DSN.WithDatabase(name))
	}
	shards := testshop.Shards{}.With(t, a).With(t, database("b"))
	a.Must(t, "INSERT INTO customers SELECT n, '' FROM generate_series(1, 1024) n")
	give := []string{"--give", "b=768-1023", "--max-pause", "1m"}
	splitShards(t, shards, give...).expect(t, exitRefused, "have no map")
	setShards(t, shards[:1], shopTables...).expect(t, exitDone)
	if a.Target.Major() < 15 {
		splitShards(t, shards, give...).expect(t, exitRefused, "no row filters")
		return
	}

	got := splitShards(t, shards, append(give, "--via", "dbname=absent")...).expect(t, exitRefused, "with --via")
	if strings.Contains(got.stderr, password) {
		t.Errorf("the password was printed: %s", got.stderr)
	}
	splitShards(t, shards, append(give, "--no-switch")...).expect(t, exitDone, "Verified 256 rows", "the map has not changed")
	splitShards(t, shards, "--give", "b=512-1023").expect(t, exitRefused, "finish it with --give b=768-1023")
	splitShards(t, shards, "--abandon").expect(t, exitDone, "Abandoned the split from shard a to shard b")
	splitShards(t, shards, give...).expect(t, exitDone, "deleted 256 rows from shard a", "version 2", "0-767")
	splitShards(t, shards, give...).expect(t, exitDone, "has buckets 768-1023 already")
	splitShards(t, shards, "--abandon").expect(t, exitDone, "None of these shards")

	// The next split has a bystander, and a target that is in the map already.
	shards = shards.With(t, database("c"))
	setShards(t, shards).expect(t, exitDone, "version 3")
	splitShards(t, shards, "--give", "c=800-809,1000", "--max-pause", "1m").expect(t, exitDone, "deleted 11 rows from shard b")
	snowkey(t, "", "shards", "show", "--dsn", a.URL()).expect(t, exitDone, "version 4")
	inspectShards(t, shards).expect(t, exitDone)
}

func TestShardsSplitRejectsWrongUsageAndOtherEngines(t *testing.T) {
	shards := testshop.New(t, testserver.SQLite, 2)
	splitShards(t, shards).expect(t, exitUsage, "pass --give once")
	splitShards(t, shards, "--give", "b=1", "--max-pause", "10ms").expect(t, exitUsage, "from 1s")
	splitShards(t, shards, "--give", "b=1", "--via", "postgres://127.0.0.1:1/a").expect(t, exitUsage, "libpq's keywords")
	splitShards(t, shards, "--give", "b=1").expect(t, exitRefused, "needs PostgreSQL")
}

func TestASubscriptionKeepsTheAccountAndTheSecurityOfItsDSN(t *testing.T) {
	for _, mode := range []string{"disable", "prefer", "require", "verify-ca", "verify-full"} {
		d, err := dsn.Parse("postgres://shop:it%27s%20a%5C@127.0.0.1:1/orders?sslmode=" + mode)
		expect.NoError(t, err)
		address, err := subscriptionAddress(d, "port=2")
		expect.NoError(t, err)
		config, err := pgconn.ParseConfig(address)
		expect.NoError(t, err)
		expect.Same(t, "address", []any{"127.0.0.1", uint16(2), "orders", "shop", `it's a\`},
			[]any{config.Host, config.Port, config.Database, config.User, config.Password})
		if !strings.Contains(address, " sslmode="+mode+" ") {
			t.Errorf("sslmode %s became %s", mode, address)
		}
	}
}
