package mysql_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

var (
	familyRefs = []migrations.Ref{
		{Child: `"friend's".a`, Parent: "people"}, {Child: `"friend's".b`, Parent: "people"},
		{Child: "diary.who", Parent: "people"},
	}
	renumbering = migrations.RunOptions{To: migrations.Validate, Renumber: true}
)

// newcomers are written by name, so that they can be written under any kind of key.
const newcomers = `
	INSERT INTO people (name, boss_id) VALUES ('ann', 1);
	INSERT INTO people (name, boss_id) SELECT 'bob', id FROM people WHERE name = 'ann';
	SELECT MIN(id), MAX(id) INTO @ann, @bob FROM people WHERE name <> 'old';
	INSERT INTO pets (name, owner_id) VALUES ('rex', @bob), ('tom', 1);
	UPDATE people SET pet_id = (SELECT MIN(id) FROM pets), seen = seen WHERE name <> 'ann';
	INSERT INTO passports VALUES (1), (@ann);
	INSERT INTO ` + "`friend's`" + ` VALUES (1, @ann), (@ann, @bob);
	INSERT INTO diary VALUES (@bob);`

func (m migration) renumber(t *testing.T, db *testdb.DB) error {
	t.Helper()
	return migrations.Down(t.Context(), db.DB, m.Dir, renumbering)
}

func (m migration) mapTable() string { return "snowkey_renumbered_" + m.ID }

func TestRenumberingGivesWhatTheCountersWouldHave(t *testing.T) {
	t.Parallel()
	family := enginetest.Testdata(t, "family.sql")
	each(t, family, func(t *testing.T, db *testdb.DB) {
		counted := testdb.New(t, db.Target)
		counted.Script(t, family+newcomers)
		m := write(t, db, migrations.PlanOptions{All: true, Strategy: migrations.Blocking, Refs: familyRefs})
		m.Up(t, db, migrations.Validate)
		wide := enginetest.Definitions(t, db)
		m.Up(t, db, "")
		db.Script(t, newcomers)
		snowflakes := testdb.Column[string](t, db, "SELECT id FROM people WHERE name <> 'old' ORDER BY id")

		switched := enginetest.Definitions(t, db)
		enginetest.Refused(t, m.TryDown(t, db, migrations.Validate), "people has Snowflakes", option.Renumber)
		expect.Same(t, "the schema after the refusal", switched, enginetest.Definitions(t, db))
		wantFinished(t, db)

		expect.NoError(t, m.renumber(t, db))
		expect.Same(t, "the schema", wide, enginetest.Definitions(t, db))
		expect.Same(t, "the map", [][]string{{snowflakes[0], "3"}, {snowflakes[1], "4"}},
			enginetest.Rows(t, db, "SELECT old_id, new_id FROM "+m.mapTable()+" WHERE table_name = 'people' ORDER BY 1"))
		wantFinished(t, db)
		for _, each := range []*testdb.DB{counted, db} {
			each.Script(t, "INSERT INTO people (name) VALUES ('cy'); UPDATE people SET seen = seen WHERE name = 'bob'")
		}
		expect.Same(t, "the rows", enginetest.Contents(t, counted), enginetest.Contents(t, db))

		// With the Snowflakes deleted there is nothing to renumber, but the counter has followed them.
		m.Up(t, db, "")
		db.Must(t, "DELETE FROM people WHERE id = ?", insertSnowflake(t, db, "INSERT INTO people (name) VALUES ('di')"))
		m.Down(t, db, migrations.Validate)
		db.Must(t, "INSERT INTO people (name) VALUES ('di')")
		expect.Same(t, "the next key", 6, testdb.Value[int](t, db, "SELECT MAX(id) FROM people"))
	})
}

func TestRenumberingRefusesWhatItWouldBreak(t *testing.T) {
	t.Parallel()
	const (
		trigger = "CREATE TRIGGER counts BEFORE UPDATE ON parents FOR EACH ROW SET NEW.weight = NEW.weight + 1;"
		script  = `CREATE TABLE parents (id BIGINT AUTO_INCREMENT PRIMARY KEY, weight INT NOT NULL DEFAULT 0);
			CREATE TABLE others (id BIGINT AUTO_INCREMENT PRIMARY KEY);
			CREATE TABLE either (k BIGINT, raw VARCHAR(30), parsed BIGINT AS (CAST(raw AS SIGNED)) STORED);` + trigger
		newest = "(SELECT MAX(id) FROM parents)"
	)
	cases := []struct {
		change, want, remedy string
		only                 dialect.Engine
	}{
		{"DROP TRIGGER counts", "counts is a trigger that has changed", trigger, ""},
		{"CREATE TRIGGER late AFTER UPDATE ON others FOR EACH ROW DO 0", "late is a trigger that is new", "DROP TRIGGER late", ""},
		{"ALTER TABLE either RENAME COLUMN k TO j", "either.k is gone", "ALTER TABLE either RENAME COLUMN j TO k", ""},
		{"ALTER TABLE parents ADD SYSTEM VERSIONING", "parents would keep its Snowflakes",
			"ALTER TABLE parents DROP SYSTEM VERSIONING", dialect.MariaDB},
		{"CREATE TABLE bound (k BIGINT, FOREIGN KEY (k) REFERENCES parents (id))", "bound.k holds these keys", "DROP TABLE bound", ""},
		{"CREATE TABLE cache (n BIGINT) SELECT " + newest + " AS n", "cache.n holds these keys",
			"UPDATE {control} SET spared_columns = 'cache.n'", ""},
		// These two are found under the lock.
		{"INSERT INTO others SELECT " + newest, "is a key of two tables", "UPDATE others SET id = id + 1", ""},
		{"INSERT INTO either (raw) SELECT " + newest, "either.parsed is generated", "ALTER TABLE either MODIFY parsed BIGINT", ""},
	}
	each(t, script, func(t *testing.T, db *testdb.DB) {
		m := write(t, db, migrations.PlanOptions{All: true, Refs: []migrations.Ref{
			{Child: "either.k", Parent: "parents"}, {Child: "either.k", Parent: "others"}, {Child: "either.parsed", Parent: "parents"},
		}})
		m.Up(t, db, "")
		// A shard's keys stay in their own series.
		db = db.As(t, db.DSN.WithParam("auto_increment_increment", "10").WithParam("auto_increment_offset", "7"))
		db.Must(t, "INSERT INTO parents () VALUES (), ()")
		db.Must(t, "INSERT INTO either (k) SELECT "+newest)
		for _, c := range cases {
			if c.only != "" && c.only != db.Engine {
				continue
			}
			db.Script(t, c.change)
			schema, rows := enginetest.Definitions(t, db), enginetest.Contents(t, db)
			enginetest.Refused(t, m.renumber(t, db), c.want)
			expect.Same(t, "the schema after "+c.want, schema, enginetest.Definitions(t, db))
			expect.Same(t, "the rows after "+c.want, rows, enginetest.Contents(t, db))
			expect.Same(t, "whether the switch is undone in part", false, m.Status(t, db).Undoing)
			db.Script(t, strings.Replace(c.remedy, "{control}", m.own("control"), 1))
		}
		expect.NoError(t, m.renumber(t, db))
		db.Must(t, "UPDATE cache JOIN "+m.mapTable()+" ON table_name = 'parents' AND old_id = n SET n = new_id")
		db.Must(t, "INSERT INTO parents () VALUES ()")
		expect.Same(t, "the keys", []int{7, 17, 27}, testdb.Column[int](t, db, "SELECT id FROM parents ORDER BY id"))
		expect.Same(t, "the references", [][]string{{"17", "17", "17"}},
			enginetest.Rows(t, db, "SELECT MAX(k), MAX(parsed), MAX(n) FROM either, cache"))
	})
}
