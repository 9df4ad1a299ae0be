package mysql_test

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

var withBinaryLog = testserver.Options{Settings: []string{"log-bin=binlog"}}

// catchUp waits until the replica has all that the primary has done.
func catchUp(t *testing.T, primary, replica *testdb.DB, marker string) {
	t.Helper()
	primary.Must(t, "CREATE DATABASE "+marker)
	expect.Eventually(t, "the replica", func() bool {
		for _, field := range enginetest.Rows(t, replica, "SHOW REPLICA STATUS")[0] {
			if strings.Contains(field, "Error_code") || strings.Contains(field, "error(s)") {
				t.Fatalf("replication stopped: %s\n%s", field, enginetest.Rows(t, replica,
					"SELECT last_error_message FROM performance_schema.replication_applier_status_by_worker"))
			}
		}
		return len(enginetest.Rows(t, replica, "SHOW DATABASES LIKE '"+marker+"'")) > 0
	})
}

// MariaDB logs in its default MIXED format here, so triggers fire on its replica too.
func TestReplica(t *testing.T) {
	t.Parallel()
	for _, target := range testdb.MySQLFamily {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			db, primary := testdb.Private(t, target, withBinaryLog)
			load(t, db, 0, enginetest.Testdata(t, "ledger.sql"))
			server, err := primary.MySQLReplica(t.Context(), testserver.Options{})
			expect.NoError(t, err)
			t.Cleanup(func() { expect.NoError(t, server.Remove()) })
			admin, err := dsn.Parse(server.URL)
			expect.NoError(t, err)
			catchUp(t, db, db.As(t, admin), "loaded")
			replica := db.As(t, admin.WithDatabase(db.DSN.Database()))

			m := write(t, db, allOnline)
			writers := startWriters(t, db, m, 20*time.Millisecond)
			m.Up(t, db, migrations.Expand)
			if !slices.Contains(m.shadowIndexes(t, db), "by_entry") {
				t.Error("an index was left for a build that the replica would fall behind on")
			}
			replica.Must(t, "STOP REPLICA SQL_THREAD")
			result := m.Start(t, db, migrations.RunOptions{MaxLag: 5 * time.Second, Replicas: []*sql.DB{replica.DB}})
			expect.Eventually(t, "the copy to wait", func() bool {
				return strings.Contains(m.Status(t, db).Progress.Waiting, "replica 1") && testdb.Value[bool](t, db,
					"SELECT COUNT(key1) FROM "+m.own("slices")) // the first batch is never held
			})
			held := m.Status(t, db).Progress
			for range 5 {
				writers.awaitCommits(t)
			}
			expect.Same(t, "the progress while the replica is stopped", held, m.Status(t, db).Progress)
			replica.Must(t, "START REPLICA SQL_THREAD")
			// On a busy machine the replica may never come within seconds of the writers.
			db.Must(t, "UPDATE "+m.own("control")+" SET max_lag_ms = 3600000")
			expect.NoError(t, <-result)
			writers.verify(t)

			catchUp(t, db, replica, "migrated")
			expect.Same(t, "the replica's rows", enginetest.Contents(t, db), enginetest.Contents(t, replica))
			expect.Same(t, "the replica's schema", enginetest.Definitions(t, db), enginetest.Definitions(t, replica))
			wantFinished(t, replica)

			t.Run("undo", func(t *testing.T) { testUndo(t, db, replica) })
			t.Run("lag", func(t *testing.T) { testLag(t, db, replica) })
			t.Run("crash", func(t *testing.T) { testCrash(t, db, primary) })
		})
	}
}

// testUndo goes back through a swap that has had a lapse, and then through a switch.
func testUndo(t *testing.T, db, replica *testdb.DB) {
	t.Helper()
	db.Script(t, shops)
	m, keeper := write(t, db, migrations.PlanOptions{Tables: []string{"shops"}, Reversible: true}), &shopkeeper{db: db}
	m.Up(t, db, migrations.Validate)
	db.Script(t, "UPDATE shops SET id = -5000000000 WHERE id = 2; UPDATE shops SET id = 2 WHERE id < 0")
	keeper.visit(t)
	m.Down(t, db, migrations.Verify)
	keeper.visit(t)
	m.Up(t, db, "")
	keeper.visit(t)
	expect.NoError(t, m.renumber(t, db))
	keeper.wantCounting(t)
	catchUp(t, db, replica, "renumbered")
	expect.Same(t, "the replica's rows", enginetest.Contents(t, db), enginetest.Contents(t, replica))
	expect.Same(t, "the replica's schema", enginetest.Definitions(t, db), enginetest.Definitions(t, replica))
}

// testLag has the replica fall behind after it has had a heartbeat.
func testLag(t *testing.T, db, replica *testdb.DB) {
	t.Helper()
	db.Script(t, "CREATE TABLE lagged (id INT AUTO_INCREMENT PRIMARY KEY) SELECT id FROM accounts WHERE id < 4000")
	m := write(t, db, migrations.PlanOptions{Tables: []string{"lagged"}, Strategy: migrations.Online})
	m.Up(t, db, migrations.Expand)
	db.Must(t, "UPDATE "+m.own("control")+" SET heartbeat = UTC_TIMESTAMP() - INTERVAL 1 HOUR")
	catchUp(t, db, replica, "expanded")
	replica.Must(t, "STOP REPLICA SQL_THREAD")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_ = migrations.Up(ctx, db.DB, m.Dir, migrations.RunOptions{ // it ends by being cancelled
		Replicas: []*sql.DB{replica.DB},
		Progress: func(p migrations.Progress) {
			if p.Object != "" && strings.HasPrefix(p.Waiting, "replica 1, which is 1h0m") {
				cancel()
			}
		},
	})
	expect.Same(t, "the next phase", migrations.Copy, m.Status(t, db).Progress.Phase)
	expect.NoError(t, <-m.Start(t, db, migrations.RunOptions{Replicas: []*sql.DB{replica.DB}, MaxLag: -1}))
}

// testCrash kills the server in the middle of the copy. The same call of Up rides it out.
func testCrash(t *testing.T, db *testdb.DB, server *testserver.Server) {
	t.Helper()
	db.Script(t, `SET GLOBAL innodb_flush_log_at_trx_commit = 1;
		CREATE TABLE crashed (id INT AUTO_INCREMENT PRIMARY KEY) SELECT id, handle FROM accounts WHERE id < 4000`)
	rows := enginetest.Contents(t, db)
	m := write(t, db, migrations.PlanOptions{Tables: []string{"crashed"}, Strategy: migrations.Online})
	result := m.Start(t, db, migrations.RunOptions{Pause: time.Hour})
	expect.Eventually(t, "the first batch", func() bool { return m.Status(t, db).Progress.Done > 0 })
	server.Crash()
	expect.NoError(t, server.Resume(t.Context()))
	expect.Eventually(t, "the runner to reconnect", func() bool {
		_, err := db.ExecContext(t.Context(), "UPDATE "+m.own("control")+" SET pause_ms = 0")
		return err == nil && len(result) > 0
	})
	expect.NoError(t, <-result)
	expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	insertSnowflake(t, db, "INSERT INTO crashed () VALUES ()")
}
