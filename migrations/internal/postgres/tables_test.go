package postgres_test

import (
	"context"
	"database/sql"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

func TestEveryShapeEndsAsIfItHadBeenWideFromTheStart(t *testing.T) {
	t.Parallel()
	all := enginetest.Testdata(t, "shapes.sql")
	inPlace, _, _ := strings.Cut(all, "-- From here on")
	for name, c := range map[string]struct {
		script  string
		options migrations.PlanOptions
	}{
		"online":   {all, everythingOnline},
		"blocking": {inPlace, migrations.PlanOptions{All: true, Strategy: migrations.Blocking}},
		"in parts": {all, migrations.PlanOptions{All: true, MaxSwap: time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			eachSite(t, wide.Replace(c.script), func(t *testing.T, model site) {
				s := newSite(t, testdb.New(t, model.Target), narrow.Replace(c.script))
				c.options.WidenOnly = true
				write(t, s.DB, c.options).Up(t, s.DB, "")
				expect.Same(t, "the schema", enginetest.Dump(t, model.admin, "--exclude-schema=snowkey"),
					enginetest.Dump(t, s.admin, "--exclude-schema=snowkey"))
				expect.Same(t, "the rows", enginetest.Contents(t, model.admin), enginetest.Contents(t, s.admin))

				write(t, s.DB, migrations.PlanOptions{All: true}).Up(t, s.DB, "")
				wantSnowflake(t, s.DB, "INSERT INTO events_2025_q1 (day) VALUES ('2025-02-01') RETURNING id")
				expect.Same(t, "the other counter", 7, testdb.Value[int](t, s.DB, "INSERT INTO albums DEFAULT VALUES RETURNING number"))
			})
		})
	}
}

func TestAShadowTableLeavesTheRowsInKeyOrder(t *testing.T) {
	t.Parallel()
	eachSite(t, `CREATE TABLE t (id serial PRIMARY KEY, note text);
		INSERT INTO t SELECT n FROM generate_series(1, 20000) n ORDER BY hashint4(n)`, func(t *testing.T, s site) {
		m := write(t, s.DB, everythingOnline)
		expect.Same(t, "the hazard of the columns' order", nil, m.Hazard(migrations.HazardColumnOrder))
		m.Up(t, s.DB, "")
		correlation := testdb.Value[float64](t, s.DB, "SELECT correlation FROM pg_stats WHERE tablename = 't' AND attname = 'id'")
		if correlation < 0.99 {
			t.Errorf("the correlation is %v", correlation)
		}
	})
}

// ranks has a table with a key and one without. A trigger changes a second row in the middle of a statement.
const ranks = `
	CREATE TABLE ranks (id serial PRIMARY KEY, place integer UNIQUE DEFERRABLE, seat integer UNIQUE);
	CREATE TABLE votes (rank_id integer REFERENCES ranks ON DELETE CASCADE ON UPDATE CASCADE, weight integer);
	INSERT INTO ranks (place, seat) SELECT n, n FROM generate_series(1, 50) n;
	INSERT INTO votes SELECT id, 1 FROM ranks, generate_series(1, 2);
	CREATE FUNCTION reseat() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN UPDATE ranks SET seat = OLD.seat + 1 WHERE id = NEW.id; RETURN NULL; END';
	CREATE TRIGGER early AFTER UPDATE ON ranks FOR EACH ROW WHEN (NEW.id = 1 AND NEW.seat < 0) EXECUTE FUNCTION reseat();`

const reshuffle = `
	UPDATE ranks SET place = -place + (SELECT max(place) + min(place) FROM ranks);
	UPDATE ranks SET seat = 1 WHERE id = 1; UPDATE ranks SET seat = 2 WHERE id = 2;
	UPDATE ranks SET seat = -id WHERE id IN (SELECT id FROM ranks WHERE id < 3 ORDER BY id);
	UPDATE ranks SET id = id + 100 WHERE id = (SELECT min(id) FROM ranks WHERE id > 2);
	DELETE FROM ranks WHERE id = (SELECT min(id) FROM ranks WHERE id > 2);
	UPDATE votes SET weight = weight + 1 WHERE rank_id % 3 = 0;
	INSERT INTO votes VALUES (1, 7)`

// runner is migrations.Up or migrations.Down.
type runner func(context.Context, *sql.DB, fs.FS, migrations.RunOptions) error

// whileMirroring holds a migration at the point where its triggers mirror, and then lets it finish.
func (m migration) whileMirroring(t *testing.T, s site, run runner, work func()) error {
	t.Helper()
	release := hold(t, s.DB, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	result := make(chan error, 1)
	go func() { result <- run(t.Context(), s.DB.DB, m.Dir, migrations.RunOptions{}) }()
	expect.Eventually(t, "the mirrors", func() bool {
		return len(result) > 0 || testdb.Value[bool](t, s.DB, "SELECT coalesce(bool_and(mirrored), false) FROM "+m.control()+"_shadows")
	})
	work()
	release()
	return <-result
}

func TestChangesInEveryPhaseReachTheShadows(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"rows":      reshuffle,
		"rewriting": "DELETE FROM votes WHERE rank_id = (SELECT max(rank_id) FROM votes); CLUSTER ranks USING ranks_pkey; VACUUM FULL votes",
		"emptying":  "TRUNCATE ranks CASCADE; INSERT INTO ranks (seat) VALUES (1); INSERT INTO votes SELECT id, 1 FROM ranks",
	} {
		t.Run(name, func(t *testing.T) {
			eachSite(t, ranks+"ALTER TABLE ranks CLUSTER ON ranks_pkey", func(t *testing.T, model site) {
				s := newSite(t, testdb.New(t, model.Target), ranks+"ALTER TABLE ranks CLUSTER ON ranks_pkey")
				both := func() {
					for statement := range strings.SplitSeq(change, ";") {
						model.Must(t, statement)
						s.Must(t, statement)
					}
				}
				m := write(t, s.DB, migrations.PlanOptions{All: true, Strategy: migrations.ShadowTable, WidenOnly: true, Reversible: true})
				for _, phase := range []migrations.Phase{migrations.Expand, migrations.Copy, migrations.Index, migrations.Verify} {
					m.Up(t, s.DB, phase)
					both()
				}
				expect.NoError(t, m.whileMirroring(t, s, migrations.Up, both))
				expect.Same(t, "the rows", enginetest.Contents(t, model.admin), enginetest.Contents(t, s.admin))

				both()
				expect.NoError(t, m.whileMirroring(t, s, migrations.Down, both))
				expect.Same(t, "the rows after down", enginetest.Contents(t, model.admin), enginetest.Contents(t, s.admin))
			})
		})
	}
}

func TestASnapshotThatSpansTheSwapSeesWhatItWouldHaveSeen(t *testing.T) {
	t.Parallel()
	eachSite(t, ranks, func(t *testing.T, s site) {
		const contents = "SELECT (SELECT string_agg(ranks::text, '' ORDER BY id) FROM ranks) || (SELECT sum(weight) FROM votes)"
		m := write(t, s.DB, byTables)
		m.Up(t, s.DB, migrations.Verify)
		snapshot := func() *sql.Tx {
			tx, err := s.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
			expect.NoError(t, err)
			_, err = tx.ExecContext(t.Context(), "SELECT 1")
			expect.NoError(t, err)
			return tx
		}
		tooOld := snapshot()
		s.Must(t, "INSERT INTO ranks (place) VALUES (0)")
		var spanning *sql.Tx
		var want, got string
		err := m.whileMirroring(t, s, migrations.Up, func() {
			s.Script(t, reshuffle)
			want = testdb.Value[string](t, s.DB, contents)
			// The wait has begun, so it will not be for this snapshot.
			m.awaitWaiting(t, s.DB, migrations.Swap, "a lock")
			spanning = snapshot()
			s.Script(t, reshuffle)

			_, err := tooOld.ExecContext(t.Context(), "INSERT INTO votes VALUES (NULL, 1)")
			if !enginetest.Foretells(m.Plan, err) {
				t.Errorf("an older snapshot's write gave %v, which the plan does not foretell", err)
			}
			expect.NoError(t, tooOld.Rollback())
		})
		expect.NoError(t, err)
		expect.NoError(t, spanning.QueryRowContext(t.Context(), contents).Scan(&got))
		expect.Same(t, "what the snapshot reads", want, got)
	})
}

func TestAWriteThatGoesRoundTheTriggerIsNoticed(t *testing.T) {
	t.Parallel()
	eachSite(t, ranks, func(t *testing.T, s site) {
		m := write(t, s.DB, byTables)
		m.Up(t, s.DB, migrations.Index)
		trigger := " TRIGGER snowkey_" + m.ID
		s.Must(t, "ALTER TABLE ranks DISABLE"+trigger+"; UPDATE ranks SET seat = 0 WHERE id = 9")
		enginetest.Refused(t, m.Try(t, s.DB, ""), "has been dropped or disabled")
		s.Must(t, "ALTER TABLE ranks ENABLE ALWAYS"+trigger)
		expect.Error(t, m.Try(t, s.DB, ""), "verify: public.ranks differs from its shadow")
		m.Up(t, s.DB, "")
		expect.Same(t, "the value", 0, testdb.Value[int](t, s.DB, "SELECT seat FROM ranks WHERE id = 9"))
	})
}

func TestAShadowShowsItsRowsToNobodyElse(t *testing.T) {
	t.Parallel()
	eachSite(t, ranks+"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; GRANT ALL ON votes TO PUBLIC", func(t *testing.T, s site) {
		m, other := write(t, s.DB, byTables), s.admin.NewUser(t)
		m.Up(t, s.DB, migrations.Verify)
		other.Must(t, "INSERT INTO votes VALUES (1, 100)")
		expect.Same(t, "the shadows and logs that it may read", nil, testdb.Column[string](t, other, `SELECT relname FROM pg_class
			WHERE relname ~ '^snowkey_' AND relkind = 'r' AND has_table_privilege(oid, 'SELECT')`))
		expect.NoError(t, m.whileMirroring(t, s, migrations.Up, func() { other.Must(t, "INSERT INTO votes VALUES (1, 100)") }))
		expect.Same(t, "its votes", 2, testdb.Value[int](t, other, "SELECT count(*) FROM votes WHERE weight = 100"))
	})
}

func TestTablesThatMustKeepTheirIdentityGetShadowColumns(t *testing.T) {
	t.Parallel()
	for _, reason := range []string{
		"CREATE PUBLICATION p FOR TABLE t", "CREATE TABLE watched (which regclass)",
		"CREATE MATERIALIZED VIEW notes AS SELECT note FROM t",
	} {
		eachSite(t, "CREATE TABLE t (id serial PRIMARY KEY, note text);"+reason, func(t *testing.T, s site) {
			before, m := testdb.Value[int64](t, s.DB, "SELECT 't'::regclass::oid::bigint"), write(t, s.DB, everythingOnline)
			expect.Same(t, "the strategy after "+reason, migrations.ShadowColumns, m.Parts[0].Strategy)
			m.Up(t, s.DB, "")
			expect.Same(t, "the OID", before, testdb.Value[int64](t, s.DB, "SELECT 't'::regclass::oid::bigint"))
		})
	}
}

func TestAColumnTakesTheRulesOfItsDomainAlong(t *testing.T) {
	t.Parallel()
	eachSite(t, `CREATE DOMAIN whole AS integer CONSTRAINT positive CHECK (VALUE > 0); CREATE DOMAIN ref AS whole NOT NULL DEFAULT 1;
		CREATE SEQUENCE counter; CREATE TABLE parent (id whole PRIMARY KEY DEFAULT nextval('counter'), size whole);
		CREATE TABLE child (parent_id ref REFERENCES parent, k integer) PARTITION BY LIST (k);
		CREATE TABLE child_rest PARTITION OF child DEFAULT; CREATE VIEW ids AS SELECT id FROM parent;
		INSERT INTO parent VALUES (1), (13); INSERT INTO child VALUES (13);
		ALTER DOMAIN ref ADD CONSTRAINT lucky CHECK (VALUE <> 13) NOT VALID`, func(t *testing.T, s site) {
		m := write(t, s.DB, migrations.PlanOptions{All: true})
		m.Up(t, s.DB, "")
		wantSnowflake(t, s.DB, "INSERT INTO parent DEFAULT VALUES RETURNING id")
		s.Must(t, "INSERT INTO child SELECT max(id) FROM ids")
		expect.Same(t, "the default", 1, testdb.Value[int](t, s.DB, "INSERT INTO child DEFAULT VALUES RETURNING parent_id"))
		for statement, want := range map[string]string{
			"INSERT INTO parent VALUES (0)": "id_positive", "INSERT INTO parent VALUES (2, 0)": "domain whole",
			"INSERT INTO child VALUES (NULL)": "not-null", "INSERT INTO child VALUES (13)": "parent_id_lucky",
		} {
			_, err := s.ExecContext(t.Context(), statement)
			expect.Error(t, err, want)
		}
	})
}
