package mysql_test

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

const indexed = `
	CREATE TABLE teams (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20), code INT, rank_ INT,
		KEY early (rank_), KEY zeta (code, name), KEY ` + "`b, ``(`" + ` (name(5) DESC, id) COMMENT 'it''s\n\\ é',
		UNIQUE KEY (code), KEY alpha (rank_, code) USING BTREE);
	CREATE TABLE players (id INT PRIMARY KEY, team INT, code INT, coach INT, KEY (team), KEY (code), KEY (coach),
		FOREIGN KEY (code) REFERENCES teams (code) ON DELETE CASCADE, FOREIGN KEY (team) REFERENCES teams (id),
		FOREIGN KEY (coach) REFERENCES players (id));
	CREATE TABLE seats (hall INT, id INT AUTO_INCREMENT, PRIMARY KEY (hall, id), KEY counter (id));
	INSERT INTO teams VALUES (1, 'a', 1, 1), (2, 'b', 2, 1);
	INSERT INTO players VALUES (1, 1, 1, NULL), (2, 2, 2, 1);`

// shadowIndexes lists the indexes of the shadows that are not unique.
func (m migration) shadowIndexes(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return testdb.Column[string](t, db, `SELECT DISTINCT index_name FROM information_schema.statistics
		WHERE table_schema = DATABASE() AND table_name REGEXP ? AND non_unique ORDER BY 1`, "^"+m.own("new"))
}

func TestIndexesThatAreBuiltLateComeBackTheSame(t *testing.T) {
	t.Parallel()
	each(t, indexed, func(t *testing.T, db *testdb.DB) {
		hide := "ALTER TABLE teams ALTER INDEX alpha INVISIBLE"
		if db.Engine == dialect.MariaDB {
			hide = "ALTER TABLE teams ALTER INDEX alpha IGNORED"
		}
		db.Must(t, hide)
		before, rows, m := enginetest.Definitions(t, db), enginetest.Contents(t, db), write(t, db, allOnline)
		for _, late := range []bool{false, true} {
			m.Down(t, db, "")
			m.Up(t, db, migrations.Check)
			db.Must(t, "UPDATE "+m.own("control")+" SET late_indexes = ?", late)
			m.Up(t, db, migrations.Expand)
			want := []string{"alpha", "b, `(", "coach", "code", "counter", "early", "team", "zeta"}
			if late { // a cascade may need code and zeta, and the order of indexes needs those before them
				want = []string{"code", "counter", "early", "team", "zeta"}
			}
			expect.Same(t, "the indexes during the copy", want, m.shadowIndexes(t, db))
		}
		m.Up(t, db, "")
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
		expect.Same(t, "the rows by a late index", 1,
			testdb.Value[int](t, db, "SELECT COUNT(*) FROM players FORCE INDEX (coach) WHERE coach = 1"))
	})
}

// A connected replica is in TestReplica. A shared server may have replicas of its own.
func testIndexesAreLeftOutOnlyIfNoReplicaCanExist(t *testing.T, db *testdb.DB) {
	load(t, db, 0, "CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, n INT, KEY (n))")
	db.Must(t, "SET GLOBAL log_bin_trust_function_creators = 1")
	m := write(t, db, allOnline)
	indexesWith := func(db *testdb.DB, pause time.Duration, replicas ...*sql.DB) []string {
		expect.NoError(t, <-m.Start(t, db, migrations.RunOptions{To: migrations.Expand, Pause: pause, Replicas: replicas}))
		defer m.Down(t, db, "")
		return m.shadowIndexes(t, db)
	}
	expect.Same(t, "the indexes on a server that is alone", nil, indexesWith(db, 0))
	expect.Same(t, "the indexes when the copy is to pause", []string{"n"}, indexesWith(db, time.Millisecond))
	expect.Same(t, "the indexes when a replica is named", []string{"n"}, indexesWith(db, 0, db.DB))
	blind := db.NewUser(t, "GRANT ALL ON "+db.DSN.Database()+".* TO {user}")
	expect.Same(t, "the indexes for an account that sees no replica", []string{"n"}, indexesWith(blind, 0))
}

func TestAnIndexBuildWaitsForItsLock(t *testing.T) {
	t.Parallel()
	each(t, indexed, func(t *testing.T, db *testdb.DB) {
		before, m := enginetest.Definitions(t, db), write(t, db, allOnline)
		m.Up(t, db, migrations.Check)
		db.Must(t, "UPDATE "+m.own("control")+" SET late_indexes = TRUE")
		m.Up(t, db, migrations.Expand)
		long := begin(t, db, "SELECT * FROM "+m.shadow(t, db, "teams"))
		result := m.Start(t, db, migrations.RunOptions{})
		expect.Eventually(t, "the build to wait", func() bool { return strings.Contains(m.Status(t, db).Progress.Waiting, "lock") })

		// A build that lost its lock only at the end starts the wait afresh, but not for ever.
		session := db.As(t, db.DSN)
		session.SetMaxOpenConns(1)
		failed := "CALL " + m.own("build_failed") + "(NOW() - INTERVAL 1 DAY, @since, @lost)"
		session.Must(t, "SET lock_wait_timeout = 1, @since = NOW() - INTERVAL 1 DAY, @lost = 1")
		session.Must(t, failed)
		_, err := session.ExecContext(t.Context(), failed)
		expect.Error(t, err, "at the end of 3 index builds")

		expect.NoError(t, long.Commit())
		expect.NoError(t, <-result)
		wantOnlyWidened(t, before, enginetest.Definitions(t, db))
	})
}
