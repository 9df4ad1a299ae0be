// Package testdb gives each test an empty database on a real server.
//
// A package that uses it calls [Main] from TestMain. Each target's server comes from the variable that
// `make test` sets, or else is started from binaries for that one package. A target that cannot be had
// fails the test, unless SNOWKEY_TEST_SKIP names it.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// Target is one version of one engine.
type Target = testserver.Target

// The sets of targets that tests run over.
var (
	Postgres    = serversOf(dialect.Postgres)
	MySQLFamily = serversOf(dialect.MySQL, dialect.MariaDB)
	Servers     = testserver.Servers()
	All         = append(testserver.Servers(), testserver.SQLite)
)

func serversOf(engines ...dialect.Engine) []Target {
	return slices.DeleteFunc(testserver.Servers(), func(t Target) bool { return !slices.Contains(engines, t.Engine()) })
}

// DB is a database of one test's own, dropped when the test ends. It is opened as an administrator or, on a hostile
// target, as an ordinary account that owns it.
//
// The embedded pool and the DSN are for the code under test. On a hostile target, DB's own methods run the test's
// statements on a second pool, whose sessions have the usual settings.
type DB struct {
	*sql.DB
	Target Target
	Engine dialect.Engine
	DSN    dsn.DSN

	own   *sql.DB
	admin *DB
}

var started struct {
	sync.Mutex
	servers map[Target]*testserver.Server
}

// Main runs a package's tests, and then removes the servers that they started.
func Main(m *testing.M) {
	m.Run()
	for _, server := range started.servers {
		if err := server.Remove(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

// Each runs test as a subtest for each target, with a new database.
func Each(t *testing.T, targets []Target, test func(t *testing.T, db *DB)) {
	t.Helper()
	for _, target := range targets {
		t.Run(string(target), func(t *testing.T) { test(t, New(t, target)) })
	}
}

// New returns an empty database on the target's shared server.
func New(tb testing.TB, target Target) *DB {
	tb.Helper()
	if target == testserver.SQLite {
		return open(tb, target, parse(tb, "sqlite:"+filepath.Join(tb.TempDir(), "test.db")))
	}
	target = resolve(tb, target)
	SkipIfExcused(tb, string(target))
	admin := open(tb, target, parse(tb, sharedURL(tb, target)))
	admin.SetMaxIdleConns(0)
	db := admin.create(tb)
	tb.Cleanup(func() {
		_ = db.Close() // before the drop; closing again is harmless
		drop := "DROP DATABASE " + db.Engine.Quote(db.DSN.Database())
		if db.Engine == dialect.Postgres {
			drop += " WITH (FORCE)"
		}
		if _, err := admin.ExecContext(context.WithoutCancel(tb.Context()), drop); err != nil {
			tb.Errorf("%s: %v", drop, err)
		}
	})
	if target.IsHostile() {
		return db.newOwner(tb)
	}
	return db
}

func resolve(tb testing.TB, target Target) Target {
	tb.Helper()
	resolved, found := target.Resolve()
	if !found {
		tb.Skipf("%s is %s", testserver.OnlyVariable, resolved)
	}
	return resolved
}

// Private returns an empty database on a server of the test's own, which it may crash or reconfigure.
// Starting one takes seconds.
func Private(tb testing.TB, target Target, options testserver.Options) (*DB, *testserver.Server) {
	tb.Helper()
	target = resolve(tb, target)
	Require(tb, target.Program())
	server, err := testserver.Start(tb.Context(), target, options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := server.Remove(); err != nil {
			tb.Error(err)
		}
	})
	return open(tb, target, parse(tb, server.URL)).create(tb), server
}

// Open returns a database that the test has made in some other way, and drops itself.
func Open(tb testing.TB, target Target, url string) *DB {
	tb.Helper()
	return open(tb, target, parse(tb, url))
}

// Require returns a program that the test needs, installing it if it must.
func Require(tb testing.TB, program testserver.Program) testserver.Installation {
	tb.Helper()
	SkipIfExcused(tb, program.Name)
	SkipIfExcused(tb, program.Name+"-binaries")
	installation, err := program.Install(tb.Context())
	if err != nil {
		tb.Fatalf("%v\nTo test without it, add %s to %s.", err, program.Name, testserver.SkipVariable)
	}
	return installation
}

// SkipIfExcused skips the test if SNOWKEY_TEST_SKIP names the thing that it needs.
func SkipIfExcused(tb testing.TB, name string) {
	tb.Helper()
	if testserver.Excused(name) {
		tb.Skipf("%s names %s", testserver.SkipVariable, name)
	}
}

// As opens the same database through another DSN, such as one with other parameters or another account.
func (db *DB) As(tb testing.TB, d dsn.DSN) *DB {
	tb.Helper()
	other := open(tb, db.Target, d)
	if d.Database() == db.DSN.Database() {
		other.admin = db.admin
	}
	return other
}

// Session returns a pool of one connection, which the test and the code under test share. So BEGIN and SET reach the
// statements after them. It starts with the usual settings, and any parameters, given as name=value.
func (db *DB) Session(tb testing.TB, parameters ...string) *DB {
	tb.Helper()
	d := usual(db.Target, db.DSN)
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		d = d.WithParam(name, value)
	}
	pool := openPool(tb, d)
	pool.SetMaxOpenConns(1)
	return &DB{DB: pool, Target: db.Target, Engine: db.Engine, DSN: d, own: pool, admin: db.admin}
}

// Admin returns the same database as an administrator.
func (db *DB) Admin() *DB { return db.admin }

// URL returns the database's DSN as a user would pass it to --dsn.
func (db *DB) URL() string {
	if db.Engine == dialect.SQLite {
		return db.DSN.String()
	}
	_, source := db.DSN.Native()
	return source
}

func (db *DB) create(tb testing.TB) *DB {
	tb.Helper()
	name := uniqueName()
	db.Must(tb, "CREATE DATABASE "+db.Engine.Quote(name))
	return open(tb, db.Target, db.DSN.WithDatabase(name))
}

func sharedURL(tb testing.TB, target Target) string {
	tb.Helper()
	if url := os.Getenv(target.Variable()); url != "" {
		return url
	}
	started.Lock()
	defer started.Unlock()
	if started.servers[target] == nil {
		server, err := testserver.Start(tb.Context(), target, testserver.Options{})
		if err != nil {
			tb.Fatalf("%v\nSet %s to a server's DSN or, to test without one, add %s to %s.",
				err, target.Variable(), target, testserver.SkipVariable)
		}
		if started.servers == nil {
			started.servers = map[Target]*testserver.Server{}
		}
		started.servers[target] = server
	}
	return started.servers[target].URL
}

func parse(tb testing.TB, text string) dsn.DSN {
	tb.Helper()
	d, err := dsn.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func open(tb testing.TB, target Target, d dsn.DSN) *DB {
	tb.Helper()
	pool := openPool(tb, d)
	db := &DB{DB: pool, Target: target, Engine: target.Engine(), DSN: d, own: pool}
	if target.IsHostile() {
		db.own = openPool(tb, usual(target, d))
	}
	db.admin = db
	return db
}

func usual(target Target, d dsn.DSN) dsn.DSN {
	for name, value := range target.UsualSession() {
		d = d.WithParam(name, value)
	}
	return d
}

func openPool(tb testing.TB, d dsn.DSN) *sql.DB {
	tb.Helper()
	db, err := dsn.Open(tb.Context(), d)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

func uniqueName() string { return "snowkey_test_" + strings.ToLower(rand.Text()[:12]) }
