package postgres_test

import (
	"os"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
)

// testdata/format1 is what the first release wrote. Never regenerate it: users' files are not regenerated
// either, and every release must run, watch, throttle and undo them.
func TestFilesOfFormat1StillRun(t *testing.T) {
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		install(t, db, 0)
		db.Script(t, testdata(t, "format1.schema.sql"))
		m := migration{dir: os.DirFS("testdata/format1")}
		before := dump(t, db)
		m.up(t, db, migrations.Index)
		m.down(t, db, "")
		same(t, "the database after down", before, dump(t, db))

		m.up(t, db, migrations.Expand)
		release := hold(t, db, "SELECT FROM users WHERE id = 2000 FOR UPDATE")
		result := m.start(t, db, migrations.RunOptions{BatchTime: 1e6, Pause: 2e6, MaxLag: 3e9, LockTimeout: 4e8, LockWait: 5e11})
		m.awaitWaiting(t, db, migrations.Copy, "locked rows")
		status := m.status(t, db)
		if p := status.Progress; !status.Running || p.Done == 0 || p.Done >= p.Total {
			t.Errorf("in the middle of the copy, the status is %+v", status)
		}
		release()
		succeeds(t, result)
		same(t, "the control row", "1 8 00:00:00.001 00:00:00.002 00:00:03 00:00:00.4 00:08:20", testdb.Value[string](t, db,
			"SELECT concat_ws(' ', format, step, batch_time, pause, max_lag, lock_timeout, lock_wait) FROM snowkey.migration_"+status.ID))
		wantSnowflake(t, db, "INSERT INTO users DEFAULT VALUES RETURNING id")
	})
}
