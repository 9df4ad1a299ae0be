package schema_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// Databases have run these files, and users keep copies. Add a file rather than change one.
func TestReleasedFilesAreFrozen(t *testing.T) {
	for _, file := range []struct {
		engine       schema.Engine
		name, digest string
	}{
		{schema.Postgres, "00001_snowkey_leases.sql", "fdd51326c51a6ef6"},
		{schema.Postgres, "00002_snowkey_generator.sql", "4cd9aaf39a51cbf2"},
		{schema.Postgres, "00003_snowkey_merge.sql", "ef2b65f79d9f7b7f"},
		{schema.MySQL, "00003_snowkey_merge.sql", "5136ff83c38291f9"},
		{schema.MySQL, "00004_snowkey_guard.sql", "f37e75594b6bce2f"},
		{schema.MariaDB, "00003_snowkey_merge.sql", "5136ff83c38291f9"},
		{schema.MySQL, "00001_snowkey_leases.sql", "807b7f67f335199a"},
		{schema.MySQL, "00002_snowkey_generator.sql", "2a862e6d5d2d71ef"},
		{schema.MariaDB, "00001_snowkey_leases.sql", "807b7f67f335199a"},
		{schema.MariaDB, "00002_snowkey_generator.sql", "edbb57963f9c5b92"},
		{schema.SQLite, "00001_snowkey_leases.sql", "ed1dbff16fb1cf02"},
		{schema.MariaDB, "00005_snowkey_shards.sql", "2c7c287a4e12d9a0"},
		{schema.MariaDB, "00006_snowkey_buckets.sql", "10ab455502ad9370"},
		{schema.MySQL, "00005_snowkey_shards.sql", "2c7c287a4e12d9a0"},
		{schema.MySQL, "00006_snowkey_buckets.sql", "10ab455502ad9370"},
		{schema.Postgres, "00005_snowkey_shards.sql", "0b26f1c7a53111f2"},
		{schema.Postgres, "00006_snowkey_buckets.sql", "b40a5817e30b4d2b"},
		{schema.Postgres, "00007_snowkey_constants.sql", "c7c13141b7e153e7"},
		{schema.SQLite, "00005_snowkey_shards.sql", "a0e9a0e3dbebf008"},
	} {
		fsys, err := schema.Files(file.engine)
		if err != nil {
			t.Fatal(err)
		}
		content, err := fs.ReadFile(fsys, file.name)
		if digest := fmt.Sprintf("%.8x", sha256.Sum256(content)); digest != file.digest {
			t.Errorf("%s for %s has digest %s (%v)", file.name, file.engine, digest, err)
		}
	}
}

func TestTheStoredSettingsAreFrozen(t *testing.T) {
	each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		install(t, db, 300, 301, schema.WithLayout(parseLayout(t, "sonyflake")), schema.LeasesOnly())
		got := testdb.Value[string](t, db, "SELECT concat_ws(' ', id, layout, first_node, last_node, epoch_ms, unit_ms, "+
			"time_shift, node_shift, sequence_shift, max_sequence, max_tick, min_tick) FROM "+name(db, "settings"))
		if want := "1 sonyflake 300 301 1409529600000 10 24 0 16 255 549755813887 0"; got != want {
			t.Errorf("the settings are %s, want %s", got, want)
		}
	})
}

// usersGoose runs the files as a user's own goose would, with its own version table.
func usersGoose(t *testing.T, db *testdb.DB) *goose.Provider {
	t.Helper()
	fsys, err := schema.Files(schema.Engine(db.Engine))
	if err != nil {
		t.Fatal(err)
	}
	name := strings.NewReplacer("mariadb", "mysql", "sqlite", "sqlite3").Replace(string(db.Engine))
	d := testdb.ForGoose(db.DSN)
	switch db.Engine { // as docs/servers.md says of exported files
	case dialect.MySQL:
		d = d.WithParam("cte_max_recursion_depth", "1000")
	case dialect.MariaDB:
		d = d.WithParam("sql_if_exists", "0")
	default:
	}
	command := db.As(t, d)
	command.SetMaxIdleConns(0) // the command's session ends with it, and so does any transaction that it left open
	provider, err := goose.NewProvider(goose.Dialect(name), command.DB, fsys)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := provider.Up(t.Context()); err != nil {
		t.Fatal(err)
	}
	return provider
}

func TestTheFilesAloneGiveNoNode(t *testing.T) {
	each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		usersGoose(t, db)
		for _, call := range []string{"next_id()", "id_time(1)", "min_id(now())", "max_id(now())"} {
			wantFailure(t, db, "SELECT "+name(db, call), "run snowkey init --nodes")
		}
		install(t, db, 7, 8)
		if parts := decode(t, twitter, nextID(t, db)); parts.Node != 7 {
			t.Errorf("got %+v", parts)
		}
	})
}

func TestTheFilesAfterInstallAndThenDown(t *testing.T) {
	each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		install(t, db, 7, 8)
		gen, err := idgen.Lease(t.Context(), sqllease.New(db.DB))
		if err != nil {
			t.Fatal(err)
		}
		provider := usersGoose(t, db)
		if _, err := provider.DownTo(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "a lease is live") {
			t.Errorf("going down under a live lease gave %v", err)
		}
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := provider.DownTo(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
		install(t, db, 1, 2, schema.WithLayout(parseLayout(t, "discord"))) // as in a new database
		if db.Engine != dialect.SQLite {
			nextID(t, db)
		}
	})
}
