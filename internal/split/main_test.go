package split_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/internal/split"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/internal/testshop"
)

const (
	oldest = testserver.Postgres15
	newest = testserver.Postgres18
)

// The shared servers need not have wal_level logical, so this package has its own.
var servers struct {
	sync.Mutex
	started map[testdb.Target]*testserver.Server
}

func TestMain(m *testing.M) {
	servers.started = map[testdb.Target]*testserver.Server{}
	testdb.Main(m)
	for _, server := range servers.started {
		if err := server.Remove(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

func serverFor(tb testing.TB, target testdb.Target) *testserver.Server {
	tb.Helper()
	target, found := target.Resolve()
	if !found || target.Major() < 15 || target.IsHostile() {
		tb.Skipf("%s is %s; a split needs PostgreSQL 15, and has a hostile test of its own", testserver.OnlyVariable, target)
	}
	testdb.Require(tb, target.Program())
	servers.Lock()
	defer servers.Unlock()
	if servers.started[target] == nil {
		settings := []string{
			"wal_level=logical", "wal_retrieve_retry_interval=50ms", "max_replication_slots=50", "max_wal_senders=50",
			"max_logical_replication_workers=40", "max_worker_processes=50", "max_sync_workers_per_subscription=4",
			"autovacuum=off", "max_connections=100",
		}
		if target.Major() >= 18 {
			settings = append(settings, "max_active_replication_origins=50")
		}
		server, err := testserver.Start(tb.Context(), target, testserver.Options{Settings: settings})
		expect.NoError(tb, err)
		servers.started[target] = server
	}
	return servers.started[target]
}

func newDatabase(tb testing.TB, target testdb.Target) *testdb.DB {
	tb.Helper()
	server := serverFor(tb, target)
	d, err := dsn.Parse(server.URL)
	expect.NoError(tb, err)
	admin := (&testdb.DB{Target: server.Target, DSN: d.WithDatabase("")}).As(tb, d)
	name := "shard_" + strings.ToLower(rand.Text()[:12])
	admin.Must(tb, "CREATE DATABASE "+name+" STRATEGY FILE_COPY") // or every open slot would read it from the WAL
	return admin.As(tb, d.WithDatabase(name))
}

// fixture is a shop whose shard a has every bucket, and whose shard b is not yet in the map.
type fixture struct {
	testshop.Shards
	a, b    *testdb.DB
	request split.Request
}

// newFixture adds a script's tables to both shards, and places them by the given columns.
func newFixture(tb testing.TB, from, to testdb.Target, script string, by ...string) *fixture {
	tb.Helper()
	return fixtureOn(tb, newDatabase(tb, from), newDatabase(tb, to), script, by...)
}

func fixtureOn(tb testing.TB, a, b *testdb.DB, script string, by ...string) *fixture {
	tb.Helper()
	f := &fixture{Shards: testshop.Shards{}.With(tb, a).With(tb, b), a: a, b: b}
	if script != "" {
		f.onBoth(tb, script)
	}
	tables := testshop.Tables
	tables.By = append(by, tables.By...)
	expect.NoError(tb, f.Shards[:1].Set(tb.Context(), tables))
	a.Script(tb, `INSERT INTO countries VALUES (1, 'Peru');
		INSERT INTO customers SELECT n, 'Zoë', 1 FROM generate_series(100, 1000, 100) n`)
	f.request = split.Request{
		Give:     shardmap.Shard{Name: "b", Buckets: shardmap.Buckets{{First: 512, Last: 1023}}},
		Address:  func(string) (string, error) { return address(f.a.DSN) },
		MaxPause: time.Minute, // only the test of the bound depends on the machine's speed
		Progress: func(split.Step, int64, int64) {},
	}
	return f
}

func address(d dsn.DSN) (string, error) {
	_, source := d.Native()
	c, err := pgconn.ParseConfig(source)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("host=%s port=%d dbname=%s user=%s password='%s'", c.Host, c.Port, c.Database, c.User, c.Password), nil
}

func (f *fixture) onBoth(tb testing.TB, script string) {
	tb.Helper()
	f.a.Script(tb, script)
	f.b.Script(tb, script)
}

// withCluster waits out the sessions of a run that has just been cut off.
func withCluster(tb testing.TB, pools []*sql.DB, work func(*placement.Cluster) error) (err error) {
	tb.Helper()
	var databases []placement.Database
	for i, pool := range pools {
		databases = append(databases, placement.Database{Name: testshop.Name(i), DB: pool})
	}
	var cluster *placement.Cluster
	expect.Eventually(tb, "the last run's sessions to end", func() bool {
		cluster, err = placement.Open(tb.Context(), databases)
		return err == nil || !strings.Contains(err.Error(), "in use by another")
	})
	expect.NoError(tb, err)
	defer cluster.Close()
	return work(cluster)
}

func (f *fixture) run(ctx context.Context, tb testing.TB, request split.Request) (result split.Result, err error) {
	tb.Helper()
	err = withCluster(tb, []*sql.DB{f.a.DB, f.b.DB}, func(cluster *placement.Cluster) error {
		result, err = split.Run(ctx, cluster, request)
		return err
	})
	return result, err
}

func (f *fixture) split(tb testing.TB) (split.Result, error) {
	tb.Helper()
	return f.run(tb.Context(), tb, f.request)
}

func (f *fixture) mustSplit(tb testing.TB) split.Result {
	tb.Helper()
	result, err := f.split(tb)
	expect.NoError(tb, err)
	f.expectNoTraces(tb)
	return result
}

// splitWith calls hook each time that a step is reported.
func (f *fixture) splitWith(tb testing.TB, hook func(step split.Step, interrupt func())) error {
	tb.Helper()
	ctx, interrupt := context.WithCancel(tb.Context())
	defer interrupt()
	request := f.request
	request.Progress = func(step split.Step, _, _ int64) { hook(step, interrupt) }
	_, err := f.run(ctx, tb, request)
	return err
}

func (f *fixture) splitUntil(tb testing.TB, last split.Step) {
	tb.Helper()
	err := f.splitWith(tb, func(step split.Step, interrupt func()) {
		if step == last {
			interrupt()
		}
	})
	if !errors.Is(err, context.Canceled) {
		tb.Fatalf("a split that was interrupted at %q gave %v", last, err)
	}
}

func (f *fixture) copyOnly(tb testing.TB) {
	tb.Helper()
	request := f.request
	request.NoSwitch = true
	_, err := f.run(tb.Context(), tb, request)
	expect.NoError(tb, err)
}

func abandon(tb testing.TB, shards ...*testdb.DB) (abandoned split.Abandoned, err error) {
	tb.Helper()
	var pools []*sql.DB
	for _, db := range shards {
		pools = append(pools, db.DB)
	}
	err = withCluster(tb, pools, func(cluster *placement.Cluster) error {
		abandoned, err = split.Abandon(tb.Context(), cluster)
		return err
	})
	return abandoned, err
}

func expectRefusal(tb testing.TB, err error, phrases ...string) {
	tb.Helper()
	expect.Error(tb, err, phrases...)
	if !errors.Is(err, refusal.Err) {
		tb.Fatalf("not a refusal: %v", err)
	}
}

// traces lists what a split makes or changes in a database, but for rows and the map.
func traces(tb testing.TB, db *testdb.DB) []string {
	tb.Helper()
	return testdb.Column[string](tb, db, `
SELECT 'slot ' || slot_name FROM pg_replication_slots WHERE database = current_database()
UNION ALL SELECT 'publication ' || pubname FROM pg_publication WHERE pubname LIKE 'snowkey%'
UNION ALL SELECT 'subscription ' || subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
    WHERE datname = current_database()
UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgname LIKE 'snowkey%'
UNION ALL SELECT 'function ' || proname FROM pg_proc WHERE proname = 'split_fence'
UNION ALL SELECT 'table ' || relname FROM pg_class WHERE relname LIKE 'split%'
UNION ALL SELECT 'identity of ' || relname FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relreplident <> 'd'`)
}

func (f *fixture) expectNoTraces(tb testing.TB) {
	tb.Helper()
	expect.Same(tb, "left on shard a", nil, traces(tb, f.a))
	expect.Same(tb, "left on shard b", nil, traces(tb, f.b))
}

func (f *fixture) counts(tb testing.TB, table string) [2]int {
	tb.Helper()
	query := "SELECT count(*) FROM " + table
	return [2]int{testdb.Value[int](tb, f.a, query), testdb.Value[int](tb, f.b, query)}
}
