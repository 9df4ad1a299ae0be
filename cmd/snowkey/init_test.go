package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestInit(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		initWith := func(args ...string) outcome {
			return snowkey(t, "", append([]string{"init", "--dsn", db.URL()}, args...)...)
		}
		initWith("--nodes", "0-1024").expect(t, exitUsage, "has nodes 0 to 1023")
		initWith("--nodes", "0-7", "--layout", "discord", "--leases-only").
			expect(t, exitDone, "Installed snowkey in "+db.Engine.Product(), "discord", "0-7", "--layout js")
		if db.Engine != dialect.SQLite {
			initWith("--nodes", "0-7").expect(t, exitDone, "Added the generator", "next_id() on node 0", "0 held, 7 free")
		}
		initWith("--nodes", " 0 - 7").expect(t, exitDone, "up to date", "discord")
		initWith("--nodes", "0-300", "--layout", "js").expect(t, exitUsage, "has nodes 0 to 255")
		initWith("--nodes", "0-7", "--layout", "js").expect(t, exitDone, "Changed the layout from discord to js")
		snowkey(t, "", "new", "--dsn", db.URL()).expect(t, exitDone)
		initWith("--nodes", "0-7", "--layout", "twitter").expect(t, exitDone, "from js to twitter")
		if nodes := snowkey(t, "", "nodes", "--dsn", db.URL(), "--json").stdout; strings.Contains(nodes, `"node": -`) {
			t.Errorf("the record of the change is listed as a node: %s", nodes)
		}
		snowkey(t, "", "new", "--dsn", db.URL()).expect(t, exitDone)
		initWith("--nodes", "0-7", "--layout", "js").expect(t, exitRefused, "uses layout twitter", "would sort first")

		gen, err := idgen.Lease(t.Context(), sqllease.New(db.DB), idgen.WithHolder("web-1"))
		if err != nil {
			t.Fatal(err)
		}
		initWith("--nodes", "8-15").expect(t, exitRefused, "a lease is live", "web-1")
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
		initWith("--nodes", "8-15").expect(t, exitDone, "Moved the range from 0-7 to 8-15")
	})
}

func TestInitAndNodesThroughPgBouncer(t *testing.T) {
	url := testdb.New(t, testserver.Postgres18).ThroughPgBouncer(t).URL()
	for range 3 {
		snowkey(t, "", "init", "--dsn", url, "--nodes", "0-7").expect(t, exitDone, "0-7")
		snowkey(t, "", "nodes", "--dsn", url).expect(t, exitDone, "7 free")
	}
}

func TestInitWarnsOfAServerThatDoesNotFlush(t *testing.T) {
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		query := "SELECT @@innodb_flush_log_at_trx_commit <> 1"
		if db.Engine == dialect.Postgres {
			query = "SELECT current_setting('fsync') = 'off'"
		}
		got := snowkey(t, "", "init", "--dsn", db.URL(), "--nodes", "0-1", "--leases-only").expect(t, exitDone)
		if volatile := testdb.Value[bool](t, db, query); strings.Contains(got.stderr, "power cut") != volatile {
			t.Errorf("volatile is %t, and init said %q", volatile, got.stderr)
		}
	})
}

func TestInitOffersNoLayoutThatWouldLoseTheBuckets(t *testing.T) {
	dsn := "sqlite:" + filepath.Join(t.TempDir(), "shard.db")
	got := snowkey(t, "", "init", "--dsn", dsn, "--nodes", "0-7", "--layout", "sharded").expect(t, exitDone, "too large for JavaScript")
	if strings.Contains(got.stderr, "--layout js") {
		t.Errorf("init said %q", got.stderr)
	}
}

func TestInitUsage(t *testing.T) {
	t.Setenv(dsnVariable, "")
	dir := filepath.Join(t.TempDir(), "migrations")
	for phrase, args := range map[string][]string{
		"no range given":           {"--dsn", "sqlite:" + dir},
		"like 0-15":                {"--nodes", "7"},
		"lower node first":         {"--nodes", "7-3"},
		"no database given":        {"--nodes", "0-7"},
		"goes with --export":       {"--nodes", "0-7", "--engine", "mysql"},
		"hold no range or layout":  {"--export", dir, "--engine", "mysql", "--nodes", "0-7"},
		"files differ by engine":   {"--export", dir},
		`no engine is named "db2"`: {"--export", dir, "--engine", "db2"},
		"needs a directory":        {"--export", "", "--engine", "mysql"},
	} {
		snowkey(t, "", append([]string{"init"}, args...)...).expect(t, exitUsage, phrase)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a command that was refused created its file")
	}
}

func TestExportContinuesAFoldersNumbering(t *testing.T) {
	for existing, want := range map[string][]string{
		"README.md":              {"00001_snowkey_leases.sql", "00002_snowkey_generator.sql"},
		"009_users.go":           {"010_snowkey_leases.sql", "011_snowkey_generator.sql"},
		"7_snowkey_leases.sql":   {"8_snowkey_generator.sql"},
		"29991231235959_far.sql": {"30000101000000_snowkey_leases.sql", "30000101000001_snowkey_generator.sql"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, existing), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		args := []string{"init", "--export", dir, "--engine", "PostgreSQL"}
		written := strings.Fields(strings.ReplaceAll(snowkey(t, "", args...).expect(t, exitDone).stdout, dir+"/", ""))
		if len(written) < len(want) || !slices.Equal(written[:len(want)], want) {
			t.Errorf("beside %s, it wrote %v", existing, written)
		}
		if again := snowkey(t, "", args...).expect(t, exitDone, "is there already"); again.stdout != "" {
			t.Errorf("a second export wrote %s", again.stdout)
		}
	}
}

func TestExportedFilesRunInAUsersFolder(t *testing.T) {
	db, dir := testdb.New(t, testserver.MariaDB), t.TempDir()
	own := []byte("-- +goose Up\nCREATE TABLE users (id BIGINT PRIMARY KEY);\n")
	if err := os.WriteFile(filepath.Join(dir, "20240101120000_users.sql"), own, 0o600); err != nil {
		t.Fatal(err)
	}
	snowkey(t, "", "init", "--export", dir, "--dsn", db.URL()).expect(t, exitDone, "_snowkey_generator.sql")
	provider, err := goose.NewProvider(goose.DialectMySQL, db.DB, os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := provider.Up(t.Context()); err != nil {
		t.Fatal(err)
	}
	snowkey(t, "", "nodes", "--dsn", db.URL()).expect(t, exitFailed, "no node range")
	snowkey(t, "", "init", "--dsn", db.URL(), "--nodes", "3-4").expect(t, exitDone, "snowkey_next_id() on node 3")
}
