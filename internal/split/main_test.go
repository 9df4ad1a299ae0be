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

func serverFor(t *testing.T, target testdb.Target) *testserver.Server {
	t.Helper()
	target, found := target.Resolve()
	if !found || target.Major() < 15 || target.IsHostile() {
		t.Skipf("%s is %s; a split needs PostgreSQL 15, and has a hostile test of its own", testserver.OnlyVariable, target)
	}
	testdb.Require(t, target.Program())
	servers.Lock()
	defer servers.Unlock()
	if servers.started[target] == nil {
		server, err := testserver.Start(t.Context(), target, testserver.Options{Settings: []string{
			"wal_level=logical", "wal_retrieve_retry_interval=50ms", "max_replication_slots=50", "max_wal_senders=50",
			"max_logical_replication_workers=40", "max_worker_processes=50", "max_sync_workers_per_subscription=4",
		}})
		expect.NoError(t, err)
		if target.Major() >= 18 {
			expect.NoError(t, server.Restart(t.Context(), "max_active_replication_origins=50"))
		}
		servers.started[target] = server
	}
	return servers.started[target]
}

func newDatabase(t *testing.T, target testdb.Target) *testdb.DB {
	t.Helper()
	server := serverFor(t, target)
	d, err := dsn.Parse(server.URL)
	expect.NoError(t, err)
	admin := (&testdb.DB{Target: server.Target, DSN: d.WithDatabase("")}).As(t, d)
	name := "shard_" + strings.ToLower(rand.Text()[:12])
	admin.Must(t, "CREATE DATABASE "+name)
	return admin.As(t, d.WithDatabase(name))
}

// fixture is a shop whose shard a has every bucket, and whose shard b is not yet in the map.
type fixture struct {
	testshop.Shards
	a, b    *testdb.DB
	request split.Request
}

// newFixture adds a script's tables to both shards, and places them by the given columns.
func newFixture(t *testing.T, from, to testdb.Target, script string, by ...string) *fixture {
	t.Helper()
	return fixtureOn(t, newDatabase(t, from), newDatabase(t, to), script, by...)
}

func fixtureOn(t *testing.T, a, b *testdb.DB, script string, by ...string) *fixture {
	t.Helper()
	f := &fixture{Shards: testshop.Shards{}.With(t, a).With(t, b), a: a, b: b}
	if script != "" {
		f.onBoth(t, script)
	}
	tables := testshop.Tables
	tables.By = append(by, tables.By...)
	expect.NoError(t, f.Shards[:1].Set(t.Context(), tables))
	a.Script(t, `INSERT INTO countries VALUES (1, 'Peru');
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

func (f *fixture) onBoth(t *testing.T, script string) {
	t.Helper()
	f.a.Script(t, script)
	f.b.Script(t, script)
}

// withCluster waits out the sessions of a run that has just been cut off.
func withCluster(t *testing.T, pools []*sql.DB, work func(*placement.Cluster) error) (err error) {
	t.Helper()
	var databases []placement.Database
	for i, pool := range pools {
		databases = append(databases, placement.Database{Name: testshop.Name(i), DB: pool})
	}
	var cluster *placement.Cluster
	expect.Eventually(t, "the last run's sessions to end", func() bool {
		cluster, err = placement.Open(t.Context(), databases)
		return err == nil || !strings.Contains(err.Error(), "in use by another")
	})
	expect.NoError(t, err)
	defer cluster.Close()
	return work(cluster)
}

func (f *fixture) run(ctx context.Context, t *testing.T, request split.Request) (result split.Result, err error) {
	t.Helper()
	err = withCluster(t, []*sql.DB{f.a.DB, f.b.DB}, func(cluster *placement.Cluster) error {
		result, err = split.Run(ctx, cluster, request)
		return err
	})
	return result, err
}

func (f *fixture) split(t *testing.T) (split.Result, error) {
	t.Helper()
	return f.run(t.Context(), t, f.request)
}

func (f *fixture) mustSplit(t *testing.T) split.Result {
	t.Helper()
	result, err := f.split(t)
	expect.NoError(t, err)
	f.expectNoTraces(t)
	return result
}

// splitWith calls hook each time that a step is reported.
func (f *fixture) splitWith(t *testing.T, hook func(step split.Step, interrupt func())) error {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	request := f.request
	request.Progress = func(step split.Step, _, _ int64) { hook(step, interrupt) }
	_, err := f.run(ctx, t, request)
	return err
}

func (f *fixture) splitUntil(t *testing.T, last split.Step) {
	t.Helper()
	err := f.splitWith(t, func(step split.Step, interrupt func()) {
		if step == last {
			interrupt()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("a split that was interrupted at %q gave %v", last, err)
	}
}

func (f *fixture) copyOnly(t *testing.T) {
	t.Helper()
	request := f.request
	request.NoSwitch = true
	_, err := f.run(t.Context(), t, request)
	expect.NoError(t, err)
}

func abandon(t *testing.T, shards ...*testdb.DB) (abandoned split.Abandoned, err error) {
	t.Helper()
	var pools []*sql.DB
	for _, db := range shards {
		pools = append(pools, db.DB)
	}
	err = withCluster(t, pools, func(cluster *placement.Cluster) error {
		abandoned, err = split.Abandon(t.Context(), cluster)
		return err
	})
	return abandoned, err
}

func expectRefusal(t *testing.T, err error, phrases ...string) {
	t.Helper()
	expect.Error(t, err, phrases...)
	if !errors.Is(err, refusal.Err) {
		t.Fatalf("not a refusal: %v", err)
	}
}

// traces lists what a split makes or changes in a database, but for rows and the map.
func traces(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return testdb.Column[string](t, db, `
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

func (f *fixture) expectNoTraces(t *testing.T) {
	t.Helper()
	expect.Same(t, "left on shard a", nil, traces(t, f.a))
	expect.Same(t, "left on shard b", nil, traces(t, f.b))
}

func (f *fixture) counts(t *testing.T, table string) [2]int {
	t.Helper()
	query := "SELECT count(*) FROM " + table
	return [2]int{testdb.Value[int](t, f.a, query), testdb.Value[int](t, f.b, query)}
}
