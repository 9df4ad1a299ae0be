package postgres_test

import (
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

var reversibly = migrations.PlanOptions{All: true, Strategy: migrations.ShadowTable, Reversible: true}

func TestEveryFeatureAndShapeComesBackAsItWas(t *testing.T) {
	t.Parallel()
	features, shapes := enginetest.Testdata(t, "features.sql"), enginetest.Testdata(t, "shapes.sql")
	for name, c := range map[string]struct {
		script   string
		strategy migrations.Strategy
		maxSwap  time.Duration
		stop     migrations.Phase
	}{
		"features, before validate": {features, migrations.ShadowTable, 0, migrations.Swap},
		"features, blocking":        {features, migrations.Blocking, 0, migrations.Validate},
		"shapes, in parts":          {shapes, migrations.Auto, 30 * time.Millisecond, migrations.Validate},
	} {
		t.Run(name, func(t *testing.T) {
			eachSite(t, narrow.Replace(c.script), func(t *testing.T, s site) {
				wantDump, wantRows := enginetest.Dump(t, s.admin), enginetest.Contents(t, s.admin)
				m := write(t, s.DB, migrations.PlanOptions{All: true, Strategy: c.strategy, MaxSwap: c.maxSwap, Reversible: true})
				patient := migrations.RunOptions{To: c.stop, MaxSwap: time.Minute, LockTimeout: time.Second}
				expect.NoError(t, <-m.Start(t, s.DB, patient))
				m.Down(t, s.DB, "")
				expect.Same(t, "the whole database", wantDump, enginetest.Dump(t, s.admin))
				expect.Same(t, "the rows", wantRows, enginetest.Contents(t, s.admin))
			})
		})
	}
}

func TestASwapThatWasUndoneCanBeMadeAgainWithoutACopy(t *testing.T) {
	t.Parallel()
	// The server prints this view in other words once it has been made from its own.
	const reworded = `CREATE VIEW noted AS SELECT id FROM parent WHERE note::varchar IN ('a'::varchar, 'b'::varchar);`
	eachSite(t, threeTables+reworded, func(t *testing.T, s site) {
		m := write(t, s.DB, reversibly)
		m.Up(t, s.DB, migrations.Validate)
		const file = "SELECT pg_relation_filenode('parent')"
		wideFile := testdb.Value[int](t, s.DB, file)
		m.Down(t, s.DB, migrations.Verify)
		expect.Same(t, "the narrow columns, with the view's", 5, narrowKeys(t, s))

		s.Must(t, "INSERT INTO child VALUES (1, 2)")
		m.Up(t, s.DB, "")
		expect.Same(t, "the table's file", wideFile, testdb.Value[int](t, s.DB, file))
		expect.Same(t, "the children", []int{1, 2}, testdb.Column[int](t, s.DB, "SELECT n FROM child ORDER BY n"))
		expect.Same(t, "the old tables that are left", nil,
			testdb.Column[string](t, s.DB, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'snowkey%'"))
	})
}

func TestNoPartGoesBackWhileAValueOrACounterDoesNotFit(t *testing.T) {
	t.Parallel()
	eachSite(t, threeTables, func(t *testing.T, s site) {
		options := inParts
		options.Reversible = true
		m := write(t, s.DB, options)
		m.Up(t, s.DB, migrations.Validate)

		// The table other is in the first part, and so the last to go back.
		s.Must(t, "SELECT setval('other_id_seq', 2147483647); INSERT INTO other DEFAULT VALUES")
		enginetest.Refused(t, m.TryDown(t, s.DB, ""), "the row of public.other with id=2147483648")
		s.Must(t, "DELETE FROM other WHERE id > 1")
		enginetest.Refused(t, m.TryDown(t, s.DB, ""), "sequence public.other_id_seq has reached 2147483648")
		expect.Same(t, "the narrow columns", 0, narrowKeys(t, s))

		s.Must(t, "SELECT setval('other_id_seq', 1)")
		m.Down(t, s.DB, "")
		expect.Same(t, "the narrow columns", 4, narrowKeys(t, s))
	})
}

func TestAValueThatDoesNotFitNeverFailsAWriteOnTheWayBack(t *testing.T) {
	t.Parallel()
	eachSite(t, threeTables, func(t *testing.T, s site) {
		m := write(t, s.DB, reversibly)
		m.Up(t, s.DB, migrations.Validate)
		err := m.whileMirroring(t, s, migrations.Down, func() {
			s.Must(t, "INSERT INTO parent (id) VALUES (-2147483649), (7); INSERT INTO child VALUES (7, 7)")
		})
		enginetest.Refused(t, err, "the row of public.parent with id=-2147483649")

		// The user may also give up on going back.
		m.Up(t, s.DB, "")
		expect.Same(t, "the parents", []int{-2147483649, 1, 7}, testdb.Column[int](t, s.DB, "SELECT id FROM parent ORDER BY id"))
	})
}

func TestDownLosesNothingThatWentRoundItsLog(t *testing.T) {
	t.Parallel()
	eachSite(t, threeTables+"GRANT SELECT (note) ON parent TO PUBLIC; GRANT SELECT ON other TO PUBLIC", func(t *testing.T, s site) {
		m := write(t, s.DB, reversibly)
		m.Up(t, s.DB, migrations.Validate)
		expect.Same(t, "the old tables that anyone may read", nil, testdb.Column[string](t, s.DB, `SELECT relname FROM pg_class
			WHERE relname LIKE 'snowkey%' AND relkind = 'r' AND has_any_column_privilege('public', oid, 'SELECT')`))

		s.Must(t, "ALTER TABLE parent ADD COLUMN later integer")
		enginetest.Refused(t, m.TryDown(t, s.DB, ""), "since the swap", "column later of public.parent is new")
		s.Must(t, "ALTER TABLE parent DROP COLUMN later")

		s.Must(t, "ALTER TABLE other DISABLE TRIGGER USER; INSERT INTO other DEFAULT VALUES; ALTER TABLE other ENABLE TRIGGER USER")
		m.Down(t, s.DB, "")
		expect.Same(t, "the keys", []int{1, 2}, testdb.Column[int](t, s.DB, "SELECT id FROM other ORDER BY id"))
	})
}

func TestAReversiblePlanSaysWhatItCostsAndCannotDo(t *testing.T) {
	t.Parallel()
	eachSite(t, threeTables, func(t *testing.T, s site) {
		if notes := strings.Join(write(t, s.DB, reversibly).Notes, "\n"); !strings.Contains(notes, "take 64.0 KiB") {
			t.Errorf("the notes are %s", notes)
		}
		options := byColumns
		options.Reversible = true
		_, err := migrations.NewPlan(t.Context(), s.DB.DB, options)
		enginetest.Refused(t, err, "cannot be undone", option.ShadowTable)
	})
}
