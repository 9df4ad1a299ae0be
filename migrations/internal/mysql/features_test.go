package mysql_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

func TestFeaturesSurvive(t *testing.T) {
	t.Parallel()
	for _, options := range []migrations.PlanOptions{allOnline, allBlocking} {
		t.Run(string(options.Strategy), func(t *testing.T) {
			t.Parallel()
			each(t, enginetest.Testdata(t, "features.sql"), func(t *testing.T, db *testdb.DB) {
				fire := func() []string {
					db.Must(t, "UPDATE staff SET id = id WHERE id = 100")
					defer db.Must(t, "DELETE FROM notes")
					return testdb.Column[string](t, db, "SELECT note FROM notes")
				}
				fired, before, rows, next := fire(), enginetest.Definitions(t, db), enginetest.Contents(t, db), enginetest.Counters(t, db)

				// The application's own connections are as unlike the default as they may be.
				odd := db.Session(t, "sql_mode='ANSI,NO_BACKSLASH_ESCAPES'", "charset=latin1", "time_zone='+05:30'",
					"multiStatements=true", "parseTime=true")
				const settings = "SELECT @@sql_mode, @@time_zone, @@character_set_client, @@lock_wait_timeout, @@autocommit"
				session := enginetest.Rows(t, odd, settings)
				options := options
				// On MySQL a named check rules out a reversible copy.
				options.Reversible = options.Strategy == migrations.Blocking || db.Engine == dialect.MariaDB
				m := write(t, odd, options)
				if options.Strategy == migrations.Online {
					m.Up(t, odd, migrations.Verify)
					db.Must(t, "UPDATE `it's a ``table``; -- +goose Down` SET size = size")
					db.Must(t, "UPDATE `it's a ``table``; -- +goose Down` SET seen = seen + INTERVAL 1 DAY")
					rows = enginetest.Contents(t, db)
					expect.Same(t, "what the triggers do before the swap", fired, fire())
					m.Up(t, odd, migrations.Swap)
					expect.Same(t, "what their stand-ins do", fired, fire())
				}
				if options.Reversible {
					m.Up(t, odd, migrations.Swap)
					m.Down(t, odd, "")
					expect.Same(t, "the schema after down", before, enginetest.Definitions(t, db))
				}
				m.Up(t, odd, "")
				expect.Same(t, "the connection's settings", session, enginetest.Rows(t, odd, settings))

				expect.Same(t, "what the triggers do", fired, fire())
				expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
				expect.Same(t, "the counters", next, enginetest.Counters(t, db))
				wantOnlyWidened(t, before, enginetest.Definitions(t, db))
				wantFinished(t, db)
				id := insertSnowflake(t, db, "INSERT INTO stores (manager) VALUES (100)")
				db.Must(t, "UPDATE staff SET store = ?", id)

				db.Must(t, "DELETE FROM notes")
				expect.NoError(t, m.renumber(t, odd))
				expect.Same(t, "the staff's store", 5000000001, testdb.Value[int64](t, db, "SELECT MAX(store) FROM staff"))
				expect.Same(t, "what the triggers do, once they have been silenced", fired, fire())
				wantOnlyWidened(t, before, enginetest.Definitions(t, db))
			})
		})
	}
}

func TestTriggerWithLinesThatGooseWouldAlter(t *testing.T) {
	t.Parallel()
	const text = "a\r\n-- +goose Down\r\r\n  -- +goose"
	each(t, twoTables+`CREATE TABLE notes (note TEXT);
		CREATE TRIGGER dos AFTER INSERT ON parents FOR EACH ROW BEGIN`+"\r\n/*\r\n-- +goose Up\r\n*/"+`
			INSERT INTO notes VALUES ('`+text+"'); -- why\r\nEND", func(t *testing.T, db *testdb.DB) {
		m := write(t, db, allOnline)
		if out, err := m.Goose(t, db.DSN, "up").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		insertSnowflake(t, db, "INSERT INTO parents () VALUES ()")
		expect.Same(t, "what the trigger wrote", []string{text}, testdb.Column[string](t, db, "SELECT note FROM notes"))
		expect.Error(t, fmt.Errorf("%q", m.Notes), "trigger dos keeps its meaning")
	})
}

func TestHistogramsSurvive(t *testing.T) {
	t.Parallel()
	for _, options := range []migrations.PlanOptions{allOnline, allBlocking} {
		db := load(t, testdb.New(t, testserver.MySQL), 0,
			twoTables+"ANALYZE TABLE children UPDATE HISTOGRAM ON parent_id WITH 7 BUCKETS")
		write(t, db, options).Up(t, db, "")
		expect.Same(t, "the histograms", [][]string{{"children", "parent_id", "7"}}, enginetest.Rows(t, db, `
			SELECT table_name, column_name, histogram ->> '$."number-of-buckets-specified"'
			FROM information_schema.column_statistics WHERE schema_name = DATABASE()`))
	}
}

func TestOneSetOfFilesServesEveryShard(t *testing.T) {
	t.Parallel()
	const shards, rowsEach = 2, 10
	each(t, twoTables, func(t *testing.T, first *testdb.DB) {
		m := write(t, first, allOnline)
		var ids []int64
		for shard := range int64(shards) {
			db := first
			if shard > 0 {
				db = load(t, testdb.New(t, first.Target), shard, twoTables)
			}
			db = db.As(t, db.DSN.WithParam("auto_increment_increment", fmt.Sprint(shards)).
				WithParam("auto_increment_offset", fmt.Sprint(shard+1)))
			fill := func() {
				for range rowsEach {
					db.Must(t, "INSERT INTO parents (name) VALUES ('new'), ('new')")
				}
			}
			fill()
			m.Up(t, db, migrations.Copy)
			fill()
			m.Up(t, db, migrations.Validate)
			fill()
			m.Up(t, db, "")
			fill()
			id := insertSnowflake(t, db, "INSERT INTO parents () VALUES ()")
			expect.Same(t, "the node", 16*shard, id>>12&1023)
			ids = append(ids, testdb.Column[int64](t, db, "SELECT id FROM parents WHERE name = 'new'")...)
		}
		slices.Sort(ids)
		expect.Same(t, "the distinct IDs", shards*rowsEach*8, len(slices.Compact(ids)))
	})
}

func TestAutoChoosesAPlainAlterOnlyWhenItIsBriefAndSafe(t *testing.T) {
	t.Parallel()
	const script = twoTables + "CREATE TABLE alone (id INT AUTO_INCREMENT PRIMARY KEY, n INT)"
	each(t, script, func(t *testing.T, db *testdb.DB) {
		auto := func(table string) migration { return write(t, db, migrations.PlanOptions{Tables: []string{table}}) }
		expect.Same(t, "the strategy where a foreign key would be dropped", migrations.Online, auto("parents").Strategy)
		small := auto("alone")
		expect.Same(t, "the strategy for a small table", migrations.Blocking, small.Strategy)

		db.Must(t, `INSERT INTO alone (n) WITH RECURSIVE number (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM number
			WHERE n < 150) SELECT a.n FROM number a, number b`)
		expect.Same(t, "the strategy for a larger one", migrations.Online, auto("alone").Strategy)
		enginetest.Refused(t, small.Try(t, db, ""), "too large for that here")
		expect.Same(t, "what the refusal left", []string{"version"}, leftovers(t, db))
	})
}

func TestSwitch(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		options := migrations.PlanOptions{Tables: []string{"parents"}, WidenOnly: true}
		write(t, db, options).Up(t, db, "")
		db.Must(t, "INSERT INTO parents () VALUES ()")
		expect.Same(t, "the key after widening only", 4, testdb.Value[int](t, db, "SELECT MAX(id) FROM parents"))
		expect.Same(t, "whether a second plan is empty", true, write(t, db, options).Empty())

		options.WidenOnly = false
		m := write(t, db, options)
		expect.Same(t, "the steps", 2, len(m.Steps))
		m.Up(t, db, "")
		// The counter now stands one above this ID, which is what the writer's generator would give next.
		supplied := testdb.Value[int64](t, db, "SELECT snowkey_min_id(UTC_TIMESTAMP() + INTERVAL 1 HOUR) + (99 << 12)")
		db.Must(t, "INSERT INTO parents (id) VALUES (?)", supplied)
		for _, omitted := range []string{"() VALUES ()", "(id) VALUES (NULL)", "(id) VALUES (0)"} {
			if id := insertSnowflake(t, db, "INSERT INTO parents "+omitted); id >= supplied {
				t.Errorf("%s got %d from the counter", omitted, id)
			} else {
				db.Must(t, "INSERT INTO children VALUES (?, ?)", id%1000000007, id)
			}
		}
		db.Must(t, "INSERT INTO parents (name) SELECT name FROM parents")
		expect.Same(t, "the highest key", supplied, testdb.Value[int64](t, db, "SELECT MAX(id) FROM parents"))
		db.Must(t, "DELETE FROM parents WHERE id = ?", supplied)

		options.RequireIDs = true
		assigning, first := enginetest.Definitions(t, db), m
		m = write(t, db, options)
		expect.Same(t, "the hazard", []string{"parents.id"}, m.Hazard("omitted-ids"))
		m.Up(t, db, "")
		_, err := db.ExecContext(t.Context(), "INSERT INTO parents () VALUES ()")
		expect.Error(t, err, "Error 1364", "must supply parents.id")
		db.Must(t, "INSERT INTO parents (id) VALUES (snowkey_next_id())")
		expect.Same(t, "whether a second plan is empty", true, write(t, db, options).Empty())

		enginetest.Refused(t, first.renumber(t, db), "is the trigger of a later migration")
		m.Down(t, db, migrations.Check)
		expect.Same(t, "the schema after undoing the second switch", assigning, enginetest.Definitions(t, db))
		m.Up(t, db, "")

		options.RequireIDs = false
		write(t, db, options).Up(t, db, "")
		insertSnowflake(t, db, "INSERT INTO parents () VALUES ()")
	})
}

func TestLaterMigrationKeepsAnEarlierSwitch(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		for _, table := range []string{"children", "parents"} {
			write(t, db, migrations.PlanOptions{Tables: []string{table}, Strategy: migrations.Online}).Up(t, db, "")
		}
		db.Must(t, "INSERT INTO children (parent_id) VALUES (?)", insertSnowflake(t, db, "INSERT INTO parents () VALUES ()"))
		expect.Same(t, "the children with Snowflakes", 1,
			testdb.Value[int](t, db, "SELECT COUNT(*) FROM children WHERE id > 1 << 53"))
	})
}

func TestHazardsNameTheirObjects(t *testing.T) {
	t.Parallel()
	each(t, twoTables+`
		CREATE TABLE visits (guest_id INT);
		CREATE TRIGGER logs AFTER INSERT ON parents FOR EACH ROW INSERT INTO visits VALUES (NEW.id);
		CREATE TABLE goose_db_version (id SERIAL PRIMARY KEY, version_id BIGINT, is_applied BOOL, tstamp DATE);
		ALTER TABLE children ADD doubled INT AS (parent_id * 2), ADD CONSTRAINT small CHECK (parent_id < 1000);
		CREATE PROCEDURE adopt() BEGIN INSERT INTO parents () VALUES (); SELECT LAST_INSERT_ID(); END;
		CREATE PROCEDURE lookup(wanted INT) SELECT * FROM parents WHERE id = wanted;
		CREATE PROCEDURE harmless(wanted BIGINT) SELECT * FROM parents WHERE id = wanted;
		CREATE TRIGGER remember AFTER INSERT ON visits FOR EACH ROW SET @last = @@identity`,
		func(t *testing.T, db *testdb.DB) {
			m := write(t, db, allOnline)
			want := map[migrations.HazardCode][]string{
				"retryable-errors":  {"children", "parents"},
				"early-snowflakes":  {"parents.id"},
				"narrow-clients":    {"parents.id"},
				"guessed-batch-ids": {"parents.id"},
				"last-insert-id":    {"parents.id", "procedure adopt", "trigger remember"},
				"integer-functions": {
					"procedure lookup",
					"column visits.guest_id, which trigger logs may write (if it holds a key, add " + option.PlanRefs + ")",
					"generated column children.doubled",
				},
				"key-ranges":            {"check small on children"},
				"undeclared-references": {"ref visits.guest_id = PARENT  |  unrelated visits.guest_id"},
			}
			if db.Engine == dialect.MySQL {
				want["second-copy"] = []string{"children"}
			}
			got := map[migrations.HazardCode][]string{}
			for _, hazard := range m.Hazards {
				got[hazard.Code] = hazard.Objects
			}
			expect.Same(t, "the hazards", want, got)
			expect.Same(t, "the keys that a plain ALTER drops", []string{"up"}, write(t, db, allBlocking).Hazard("foreign-keys-off"))
		})
}
