package sqllease_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/lib/pq"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/idgentest"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func TestMain(m *testing.M) {
	if source := os.Getenv(workerVariable); source != "" {
		work(source)
	}
	testdb.Main(m)
}

// install lets exactly the nodes from first to last be leased.
func install(t *testing.T, db *testdb.DB, first, last int64, opts ...schema.Option) {
	t.Helper()
	if db.Engine != dialect.SQLite {
		first-- // for the generator in the database
	}
	opts = append(opts, schema.LeasesOnly())
	if err := schema.Install(t.Context(), db.DB, schema.NodeRange(first, last), opts...); err != nil {
		t.Fatal(err)
	}
}

// conform runs the suite on a pool. Each case gets new rows and not a new database, which would be slow.
func conform(t *testing.T, db *testdb.DB, pool *sql.DB) {
	t.Helper()
	idgentest.TestStore(t, func(t *testing.T, layout idgen.Layout, first, last int64) idgen.Store {
		t.Helper()
		t.Cleanup(func() {
			ctx := context.WithoutCancel(t.Context())
			if _, err := db.ExecContext(ctx, "DELETE FROM "+metadata.Table(db.Engine, "nodes")); err != nil {
				t.Error(err)
			}
		})
		_, _ = db.ExecContext(t.Context(), "DELETE FROM "+metadata.Table(db.Engine, "settings")) // absent at first
		install(t, db, first, last, schema.WithLayout(layout))
		return sqllease.New(pool)
	})
}

func openPool(t *testing.T, driver, source string) *sql.DB {
	t.Helper()
	pool, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func TestConformance(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		conform(t, db, db.DB)
	})
}

func TestConformanceWithOneConnection(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		db.SetMaxOpenConns(1)
		conform(t, db, db.DB)
	})
}

// The suite's holders are in Latin-1, which a PostgreSQL database may be limited to. MySQL's tables never are.
func TestAHolderMayHaveCharactersOfFourBytes(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		install(t, db, 1, 1)
		store := sqllease.New(db.DB)
		_, err := store.CompareAndSet(t.Context(), idgen.Record{Node: 1, Version: 1, Holder: "🙂", ReservedThrough: time.Now()})
		expect.NoError(t, err)
		listed, err := store.List(t.Context())
		expect.NoError(t, err)
		expect.Same(t, "the holder", "🙂", listed.Records[0].Holder)
	})
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	for name, variant := range map[string]struct{ driver, params string }{
		"pgx":                 {"pgx", ""},
		"pgx simple protocol": {"pgx", "&default_query_exec_mode=simple_protocol"},
		"pq":                  {"postgres", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t, testserver.Postgres18)
			conform(t, db, openPool(t, variant.driver, db.ThroughPgBouncer(t).URL()+variant.params))
		})
	}
}

func TestConformanceUnderUnusualSessions(t *testing.T) {
	mysqlParams := map[string]string{
		"autocommit": "0", "time_zone": "'+05:45'", "sql_mode": "'ANSI,NO_BACKSLASH_ESCAPES'", "parseTime": "true",
		"clientFoundRows": "true", "interpolateParams": "true", "sql_safe_updates": "1",
	}
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		source, params := db.DSN, mysqlParams
		switch db.Engine {
		case dialect.SQLite: // with no busy timeout, so that a second writer fails at once
			conform(t, db, openPool(t, "sqlite", db.DSN.Database()))
			return
		case dialect.Postgres:
			params = map[string]string{
				"default_transaction_isolation": "serializable", "timezone": "Asia/Kathmandu", "search_path": "nowhere",
			}
		default:
		}
		for name, value := range params {
			source = source.WithParam(name, value)
		}
		conform(t, db, db.As(t, source).DB)
	})
}

func TestNotInstalled(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		for range 2 { // with no tables, and then with no range
			_, err := idgen.Lease(t.Context(), sqllease.New(db.DB))
			if !errors.Is(err, idgen.ErrNotInstalled) || !strings.Contains(err.Error(), "snowkey init") {
				t.Errorf("got %v", err)
			}
			install(t, db, 1, 2)
			db.Must(t, "DELETE FROM "+metadata.Table(db.Engine, "settings"))
		}
	})
}

func TestTheDocumentedPrivilegesSuffice(t *testing.T) {
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		install(t, db, 1, 2)
		settings, nodes := metadata.Table(db.Engine, "settings"), metadata.Table(db.Engine, "nodes")
		_, err := idgen.Lease(t.Context(), sqllease.New(db.NewUser(t, "GRANT SELECT ON "+settings+" TO {user}").DB))
		if err == nil || errors.Is(err, idgen.ErrNotInstalled) || !strings.Contains(err.Error(), "denied") {
			t.Errorf("without the grant on nodes, got %v", err)
		}

		app := db.NewUser(t, "GRANT SELECT ON "+settings+" TO {user}", "GRANT SELECT, UPDATE ON "+nodes+" TO {user}")
		gen, err := idgen.Lease(t.Context(), sqllease.New(app.DB))
		if err != nil {
			t.Fatal(err)
		}
		if err := gen.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestANodeThatLeftTheRangeIsNotWritten(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		install(t, db, 1, 3)
		install(t, db, 3, 4) // on a server, node 2 is now the database's
		for node, want := range map[int64]bool{1: false, 2: false, 3: true} {
			record := idgen.Record{Node: node, Holder: "bad \xff\x00 bytes", Version: 1, ReservedThrough: time.Now()}
			if wrote, err := sqllease.New(db.DB).CompareAndSet(t.Context(), record); wrote != want || err != nil {
				t.Errorf("node %d: wrote is %t, with error %v", node, wrote, err)
			}
		}
	})
}

// With the log writer slowed to its limit, a commit that does not flush for itself is lost in the crash.
func TestAWriteSurvivesACrashWithSynchronousCommitOff(t *testing.T) {
	t.Parallel()
	db, server := testdb.Private(t, testserver.Postgres18, testserver.Options{
		Settings: []string{"synchronous_commit=off", "wal_writer_delay=10s", "autovacuum=off"},
	})
	db.SetMaxOpenConns(1)
	install(t, db, 1, 1)
	store := sqllease.New(db.DB)
	const writes = 5
	for version := range int64(writes) {
		record := idgen.Record{Node: 1, Version: version + 1, ReservedThrough: time.Now()}
		if wrote, err := store.CompareAndSet(t.Context(), record); !wrote {
			t.Fatalf("%+v was not written: %v", record, err)
		}
	}
	var setting string
	if err := db.DB.QueryRowContext(t.Context(), "SHOW synchronous_commit").Scan(&setting); setting != "off" {
		t.Errorf("the session's synchronous_commit became %s: %v", setting, err)
	}
	server.Crash()
	if err := server.Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	if version := testdb.Value[int](t, db.As(t, db.DSN), "SELECT max(version) FROM snowkey.nodes"); version != writes {
		t.Errorf("%d of %d confirmed writes survived", version, writes)
	}
}

func TestSQLiteFlushesAndKeepsThePoolsSetting(t *testing.T) {
	db := testdb.New(t, testserver.SQLite)
	db.SetMaxOpenConns(1)
	install(t, db, 1, 1)
	db.Must(t, `PRAGMA synchronous = OFF;
		CREATE TABLE seen (synchronous);
		CREATE TRIGGER watch AFTER UPDATE ON snowkey_nodes BEGIN INSERT INTO seen SELECT * FROM pragma_synchronous; END`)
	if _, err := sqllease.New(db.DB).CompareAndSet(t.Context(), idgen.Record{Node: 1, Version: 1}); err != nil {
		t.Fatal(err)
	}
	const off, extra = 0, 3
	during, after := testdb.Value[int](t, db, "SELECT * FROM seen"), testdb.Value[int](t, db, "PRAGMA synchronous")
	if during != extra || after != off {
		t.Errorf("synchronous was %d during the write, and %d after it", during, after)
	}
}

func TestARenewalIsNeverLeftInATransaction(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		install(t, db, 1, 1)
		db.Must(t, "CREATE TABLE seen (commits_itself BOOL)")
		db.Must(t, `CREATE TRIGGER watch AFTER UPDATE ON snowkey_nodes FOR EACH ROW
			INSERT INTO seen VALUES (@@autocommit AND @@completion_type = 'NO_CHAIN')`)
		app := db.As(t, db.DSN.WithParam("autocommit", "0").WithParam("completion_type", "1"))
		app.SetMaxOpenConns(1)
		gen, err := idgen.Lease(t.Context(), sqllease.New(app.DB))
		if err != nil {
			t.Fatal(err)
		}
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
		if !testdb.Value[bool](t, db, "SELECT MIN(commits_itself) FROM seen") {
			t.Error("a process that was paused before its COMMIT would have kept the node locked")
		}
		var autocommit bool
		if err := app.DB.QueryRowContext(t.Context(), "SELECT @@autocommit").Scan(&autocommit); err != nil || autocommit {
			t.Errorf("the application's session was left with autocommit %t (%v)", autocommit, err)
		}
	})
}
