package mysql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

const numbers6400 = `(WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 79)
	SELECT a.i * 80 + b.i AS n FROM d AS a, d AS b) AS numbers`

// inSlices has a slice for about every 1,000 rows.
func inSlices(to migrations.Phase) migrations.RunOptions {
	return migrations.RunOptions{To: to, BatchTime: 2 * time.Millisecond, Connections: 3}
}

// upWithHelpers holds every connection after its first batch until both helpers have a slice, and calls meanwhile.
func (m migration) upWithHelpers(t *testing.T, db *testdb.DB, to migrations.Phase, meanwhile func(helpers []int64)) error {
	t.Helper()
	db.Must(t, "UPDATE "+m.own("control")+" SET held_until = UTC_TIMESTAMP() + INTERVAL 1 HOUR WHERE id = 1")
	done := m.Start(t, db, inSlices(to))
	var helpers []int64
	expect.Eventually(t, "two helpers", func() bool {
		helpers = testdb.Column[int64](t, db,
			"SELECT holder FROM "+m.own("slices")+" WHERE task = ? AND slice > 0 AND key1 IS NOT NULL", string(to))
		return len(helpers) == 2
	})
	meanwhile(helpers)
	db.Must(t, "UPDATE "+m.own("control")+" SET held_until = NULL WHERE id = 1")
	return <-done
}

func TestOtherConnectionsHelp(t *testing.T) {
	t.Parallel()
	each(t, `CREATE TABLE events (id INT AUTO_INCREMENT PRIMARY KEY, note INT);
		INSERT INTO events SELECT n * 2 + 1, n FROM `+numbers6400+`; ANALYZE TABLE events`, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		m.Up(t, db, migrations.Expand)
		if testdb.Value[int](t, db, "SELECT @@innodb_autoinc_lock_mode") == 2 {
			expect.NoError(t, m.upWithHelpers(t, db, migrations.Copy, func(helpers []int64) {
				// Rows move from slices that nobody has begun into parts that are done, and the other way.
				db.Must(t, "UPDATE events SET id = 2 WHERE id = 3001")
				db.Must(t, "UPDATE events SET id = 3002 WHERE id = 1")
				db.Must(t, fmt.Sprint("KILL ", helpers[0]))
			}))
		}
		m.Up(t, db, migrations.Copy)
		shadow := m.shadow(t, db, "events")
		rows := enginetest.Rows(t, db, "SELECT * FROM events ORDER BY id")
		expect.Same(t, "the shadow", rows, enginetest.Rows(t, db, "SELECT * FROM "+shadow+" ORDER BY id"))

		// The difference is past the first batch of the last slice, so a helper meets it first.
		db.Must(t, "UPDATE "+shadow+" SET note = -note WHERE id = 12799")
		expect.Error(t, m.upWithHelpers(t, db, migrations.Verify, func([]int64) {}), "events differs from its shadow")
		db.Must(t, "UPDATE "+shadow+" SET note = -note WHERE id = 12799")
		expect.NoError(t, <-m.Start(t, db, inSlices("")))
		expect.Same(t, "the rows", rows, enginetest.Rows(t, db, "SELECT * FROM events ORDER BY id"))
		wantFinished(t, db)
	})
}

func TestSlicesCoverEveryKey(t *testing.T) {
	t.Parallel()
	script := strings.ReplaceAll(`
		CREATE TABLE parents (id INT AUTO_INCREMENT PRIMARY KEY);
		INSERT INTO parents SELECT (n - 3200) * 671088 + (n = 3200) FROM {numbers};
		CREATE TABLE huge (id BIGINT UNSIGNED PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id));
		INSERT INTO huge SELECT IF(n < 9, n, 18446744073709551615 - n + 9), 1 FROM {numbers};
		CREATE TABLE falling (a BIGINT, b INT, parent INT, PRIMARY KEY (a DESC, b), FOREIGN KEY (parent) REFERENCES parents (id));
		INSERT INTO falling SELECT (n % 5 - 2) * 4611686018427387903, n, 1 FROM {numbers};
		ANALYZE TABLE parents, huge, falling`, "{numbers}", numbers6400)
	each(t, script, func(t *testing.T, db *testdb.DB) {
		rows := func() (all [][]string) {
			for _, table := range []string{"parents", "huge", "falling"} {
				all = append(all, enginetest.Rows(t, db, "SELECT * FROM "+table)...)
			}
			return all
		}
		before := rows()
		m := write(t, db, allOnline)
		expect.NoError(t, <-m.Start(t, db, inSlices(migrations.Verify)))
		if slices := testdb.Value[int](t, db, "SELECT COUNT(*) FROM "+m.own("slices")); slices < 2 {
			t.Errorf("the last table had %d slices", slices)
		}
		expect.NoError(t, <-m.Start(t, db, inSlices("")))
		expect.Same(t, "the rows", before, rows())
	})
}
