package main

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// MariaDB can be told what version to give, which is all that snowkey asks of these before it refuses them.
func TestServersThatOnlySpeakTheProtocolAreRefusedByName(t *testing.T) {
	db, server := testdb.Private(t, testserver.MariaDB, testserver.Options{})
	db.SetMaxIdleConns(0)
	t.Setenv(dsnVariable, db.URL())
	plan := []string{"migrate", "plan", "--all", "--out", t.TempDir()}
	for banner, want := range map[string]string{
		"8.0.11-TiDB-v8.5.0": "is TiDB", "8.4.6-Vitess": "is Vitess's vtgate", "8.0.28": "MySQL 8.0.28 is too old",
	} {
		if err := server.Restart(t.Context(), "version="+banner); err != nil {
			t.Fatal(err)
		}
		snowkey(t, "", plan...).expect(t, exitRefused, want)
		if banner != "8.0.28" {
			snowkey(t, "", "merge", "--from", db.URL(), "--into", db.URL()).expect(t, exitRefused, want)
		}
		if banner == "8.4.6-Vitess" {
			continue // init and inspect work there, which takes the real one to show
		}
		snowkey(t, "", "init", "--nodes", "0-7").expect(t, exitRefused, want, "--leases-only")
		if banner != "8.0.28" {
			snowkey(t, "", "inspect").expect(t, exitRefused, want)
		}
	}
	if tables := testdb.Column[string](t, db, "SHOW TABLES"); tables != nil {
		t.Errorf("the refusals left %v", tables)
	}
}

func TestInitWarnsOfABinaryLogThatIsNotFlushed(t *testing.T) {
	db, _ := testdb.Private(t, testserver.MariaDB, testserver.Options{Durable: true, Settings: []string{"log-bin=binlog"}})
	initialize := []string{"init", "--dsn", db.URL(), "--nodes", "0-7"}
	snowkey(t, "", initialize...).expect(t, exitDone, "sync_binlog is 0, so a power cut")
	db.Must(t, "SET GLOBAL sync_binlog = 1")
	if got := snowkey(t, "", initialize...).expect(t, exitDone); got.stderr != "" {
		t.Errorf("on a durable server, init said %q", got.stderr)
	}
}
