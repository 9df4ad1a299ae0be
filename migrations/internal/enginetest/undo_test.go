package enginetest_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// eachReversible is like each, for the strategies whose swap can be undone.
func eachReversible(t *testing.T, test func(*testing.T, *testdb.DB, enginetest.Migration)) {
	t.Helper()
	t.Parallel()
	for _, strategy := range []migrations.Strategy{migrations.Blocking, migrations.ShadowTable} {
		t.Run(string(strategy), func(t *testing.T) {
			testdb.Each(t, enginetest.Strategies[strategy], func(t *testing.T, db *testdb.DB) {
				load(t, db, "INT")
				test(t, db, enginetest.Write(t, db, migrations.PlanOptions{All: true, Strategy: strategy, Reversible: true}))
			})
		})
	}
}

func stepOf(m enginetest.Migration, phase migrations.Phase) int {
	return slices.IndexFunc(m.Steps, func(s migrations.Step) bool { return s.Phase == phase })
}

func TestASwapIsUndoneUnderWritersThoughItsConnectionIsCut(t *testing.T) {
	eachReversible(t, func(t *testing.T, db *testdb.DB, m enginetest.Migration) {
		narrow := columnTypes(t, db)
		writers := startLedger(t, db, m.Plan)
		m.Up(t, db, migrations.Validate)
		writers.awaitCommits(t)

		proxy := newCutter(t, db)
		proxy.cutAt(middleOfDown(t, m, stepOf(m, migrations.Swap)), "DELETE FROM "+m.GooseTable)
		m.Down(t, proxy.db, "")
		expect.Same(t, "the cuts that down escaped", nil, proxy.pending())
		writers.awaitCommits(t)
		writers.verify(t)
		expect.Same(t, "the columns", narrow, columnTypes(t, db))
	})
}

func columnTypes(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return testdb.Column[string](t, db, `SELECT CONCAT_WS(' ', table_name, ordinal_position, column_name, data_type)
		FROM information_schema.columns WHERE table_name IN ('accounts', 'entries', 'balances')
		AND table_schema IN ('public', '`+db.DSN.Database()+`') ORDER BY 1`)
}

func TestAValueThatNoLongerFitsStopsDownAndNotTheApplication(t *testing.T) {
	eachReversible(t, func(t *testing.T, db *testdb.DB, m enginetest.Migration) {
		db.Must(t, "UPDATE entries SET memo = 'before' WHERE id = 5")
		shape, rows := enginetest.Shape(t, db), enginetest.Contents(t, db)
		db.Must(t, "UPDATE entries SET memo = 'during' WHERE id = 5")
		enginetest.MustRun(t, m.Goose(t, db.DSN, "up-to", fmt.Sprint(stepOf(m, migrations.Finish))))

		db.Must(t, "UPDATE entries SET id = -3000000000, memo = 'before' WHERE id = 5")
		enginetest.Refused(t, m.TryDown(t, db, ""), "entries", "-3000000000")
		db.Must(t, "UPDATE entries SET id = 5 WHERE id = -3000000000")
		enginetest.MustRun(t, m.Goose(t, db.DSN, "reset"))
		expect.Same(t, "the schema", shape, enginetest.Shape(t, db))
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}

func TestAfterTheSwitchOnlyRenumberingGoesBack(t *testing.T) {
	eachReversible(t, func(t *testing.T, db *testdb.DB, m enginetest.Migration) {
		m.Up(t, db, migrations.Finish)
		enginetest.Refused(t, m.TryDown(t, db, ""), "dropped its old storage")
		m.Up(t, db, "")
		writers := startLedger(t, db, m.Plan)
		expect.Eventually(t, "a Snowflake in each column", func() bool {
			return testdb.Value[int64](t, db, "SELECT MAX(account_id) FROM entries") > math.MaxInt32
		})

		proxy := newCutter(t, db)
		proxy.cutAt(middleOfDown(t, m, stepOf(m, migrations.Switch)), "DELETE FROM "+m.GooseTable)
		expect.NoError(t, m.TryRenumber(t, proxy.db))
		expect.Same(t, "the cuts that down escaped", nil, proxy.pending())
		writers.awaitCommits(t)
		writers.verify(t)
		for _, table := range []string{"accounts", "entries"} {
			if highest := testdb.Value[int64](t, db, "SELECT MAX(id) FROM "+table); highest > math.MaxInt32 {
				t.Errorf("%s still has the key %d", table, highest)
			}
		}
		m.Up(t, db, "")
		wantSnowflakes(t, db)
	})
}
