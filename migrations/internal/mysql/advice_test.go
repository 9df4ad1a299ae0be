package mysql_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// refusedShape is a table that an online plan refuses. In its SQL, $ is the table and {key} a counter.
type refusedShape struct {
	table, definition string
	cause, advice     string // phrases of the refusal
	mend              string // what the advice says to do to the schema, if anything
	only              dialect.Engine
}

func (s refusedShape) sql(text string) string {
	return strings.NewReplacer("$", s.table, "{key}", "id INT AUTO_INCREMENT PRIMARY KEY").Replace(text)
}

const orBlocking = ", or use " + option.Blocking

var refusedShapes = []refusedShape{
	{
		table: "huge", definition: "(id SERIAL PRIMARY KEY) SELECT 9223372036854775808 AS id",
		cause: "huge.id holds 9223372036854775808", advice: "give those rows smaller keys", mend: "UPDATE $ SET id = 1",
	},
	{
		table: "isam", definition: "({key}) ENGINE = MyISAM",
		cause: "isam uses the MyISAM engine", advice: "convert it to InnoDB" + orBlocking, mend: "ALTER TABLE $ ENGINE = InnoDB",
	},
	{
		table: "parted", definition: "({key}) PARTITION BY HASH (id)",
		cause: "parted has PARTITION BY", advice: option.Blocking,
	},
	{
		table: "keyless", definition: "({key}); CREATE TABLE heap (k INT, FOREIGN KEY (k) REFERENCES $ (id))",
		cause: "heap has no primary key", advice: "add one" + orBlocking, mend: "ALTER TABLE heap ADD PRIMARY KEY (k)",
	},
	{
		table: "dangling", definition: `({key}, k INT); SET foreign_key_checks = 0;
			ALTER TABLE $ ADD CONSTRAINT lost FOREIGN KEY (k) REFERENCES gone (id)`,
		cause: "points at gone, which does not exist", advice: "drop it", mend: "ALTER TABLE $ DROP FOREIGN KEY lost",
	},
	{
		table: "broken", definition: "({key}, `a\n-- +goose Up` INT)",
		cause: "has a line break", advice: "rename it", mend: "ALTER TABLE $ RENAME COLUMN `a\n-- +goose Up` TO a",
	},
	{
		table: "wordy", definition: "({key}, k INT, CONSTRAINT $_ibfk_named_at_great_length FOREIGN KEY (k) REFERENCES $ (id))",
		cause: "would grow too long", advice: "does not begin with wordy_ibfk_" + orBlocking,
		mend: "ALTER TABLE $ DROP FOREIGN KEY $_ibfk_named_at_great_length, ADD CONSTRAINT brief FOREIGN KEY (k) REFERENCES $ (id)",
	},
	{
		table: "smiling", definition: "({key}, s TEXT, CONSTRAINT $_chk_1 CHECK (s <> '🙂')) CHARSET utf8mb4", only: dialect.MySQL,
		cause: "check smiling_chk_1 holds characters", advice: "hexadecimal literal" + orBlocking,
		mend: "ALTER TABLE $ DROP CHECK $_chk_1; ALTER TABLE $ ADD CHECK (s <> 0xF09F9982)",
	},
	{
		table: "spaced", definition: "({key}) TABLESPACE innodb_system", only: dialect.MySQL,
		cause: "spaced has TABLESPACE", advice: option.Blocking,
	},
	{
		table: "history", definition: "({key}) WITH SYSTEM VERSIONING", only: dialect.MariaDB,
		cause: "history is system-versioned", advice: "SET system_versioning_alter_history = KEEP",
		mend: "SET system_versioning_alter_history = KEEP; ALTER TABLE $ MODIFY id BIGINT AUTO_INCREMENT",
	},
	{
		table: "oracle", only: dialect.MariaDB,
		definition: "({key}); SET sql_mode = ORACLE; CREATE TRIGGER plsql BEFORE INSERT ON $ FOR EACH ROW BEGIN NULL; END",
		cause:      "trigger plsql was written for sql_mode ORACLE", advice: "rewrite it" + orBlocking,
		mend: "CREATE OR REPLACE TRIGGER plsql BEFORE INSERT ON $ FOR EACH ROW DO 0",
	},
	{
		table: "aliased", definition: "({key}); CREATE TRIGGER odd AFTER UPDATE ON $ FOR EACH ROW DO (SELECT 1 AS `a\n-- +goose Up`)",
		cause: "trigger odd has a body that a goose file cannot hold", advice: "out of the names in it" + orBlocking,
		mend: "DROP TRIGGER odd; CREATE TRIGGER odd AFTER UPDATE ON $ FOR EACH ROW DO (SELECT 1 AS a)",
	},
	{
		table: "zoned", definition: "({key}, at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED)",
		cause: "zoned.day is generated", advice: "make it a plain column", mend: "ALTER TABLE $ MODIFY day DATE",
	},
	{
		table: "zoned_index", definition: "({key}, at TIMESTAMP NULL, day DATE AS (DATE(at)) VIRTUAL, KEY by_day (day))",
		cause: "zoned_index.day is generated", advice: "drop its indexes", mend: "DROP INDEX by_day ON $",
	},
	{
		table: "hashed", definition: "({key}, k INT, s TEXT UNIQUE, FOREIGN KEY (k) REFERENCES $ (id))", only: dialect.MariaDB,
		cause: "index s of hashed is a hashed UNIQUE", advice: option.Blocking,
	},
	{
		table: "indexed", definition: `({key}, s VARCHAR(760), t TEXT, d DECIMAL(20, 6), at DATETIME(3), b BIT(9), y DATE,
			KEY fits (id, s, t(6)), KEY tight (id, s, t(1), d, at, b, y, c), c CHAR CHARACTER SET latin1) CHARSET utf8mb4`,
		cause: "index tight of indexed would take 3075 bytes", advice: "index a prefix",
		mend: "ALTER TABLE $ DROP KEY tight, ADD KEY tight (id, s(759), t(1), d, at, b, y, c)",
	},
	{
		table: "roomless", definition: "({key}, s VARCHAR(16378), t TEXT, u VARBINARY(5)) CHARSET utf8mb4",
		cause: "roomless would have rows of 65539 bytes", advice: "shorten a VARCHAR",
		mend: "ALTER TABLE $ MODIFY s VARCHAR(16377)", // which just fits
	},
}

func planFor(t *testing.T, db *testdb.DB, options migrations.PlanOptions, tables ...string) error {
	t.Helper()
	options.All, options.Tables = false, tables
	_, err := migrations.NewPlan(t.Context(), db.DB, options)
	return err
}

// Each piece of advice is followed in a database of its own, in which one migration then runs.
func TestPlanRefusesByNameWithAdviceThatWorks(t *testing.T) {
	t.Parallel()
	each(t, "DO 0", func(t *testing.T, mended *testdb.DB) {
		blocked := load(t, testdb.New(t, mended.Target), 1, "DO 0")
		online, blocking := migrations.PlanOptions{Strategy: migrations.Online}, onlyAlter
		for _, s := range refusedShapes {
			if s.only != "" && s.only != mended.Engine {
				continue
			}
			create := s.sql("CREATE TABLE $ " + s.definition)
			mended.Script(t, create)
			enginetest.Refused(t, planFor(t, mended, online, s.table), s.cause, s.advice)
			if s.mend != "" {
				mended.Script(t, s.sql(s.mend))
				online.Tables = append(online.Tables, s.table)
			}
			if strings.Contains(s.advice, option.Blocking) {
				blocked.Script(t, create)
			}
		}
		expect.Same(t, "what planning left", nil, leftovers(t, mended))
		for db, options := range map[*testdb.DB]migrations.PlanOptions{mended: online, blocked: blocking} {
			before := enginetest.Definitions(t, db)
			write(t, db, options).Up(t, db, "")
			wantOnlyWidened(t, before, enginetest.Definitions(t, db))
		}
		insertSnowflake(t, mended, "INSERT INTO huge () VALUES ()")
	})
}

// This advice changes the request, or reaches beyond one table.
func TestAdviceOnTheRequestWorks(t *testing.T) {
	t.Parallel()
	each(t, twoTables+`
		CREATE TABLE late (id BIGINT AUTO_INCREMENT PRIMARY KEY) SELECT 1 << 62 AS id;
		CREATE TABLE piece (id INT NOT NULL AUTO_INCREMENT, KEY (id)) ENGINE = MyISAM;
		CREATE TABLE merged (id INT NOT NULL AUTO_INCREMENT, KEY (id)) ENGINE = MRG_MyISAM UNION = (piece);
		CREATE TABLE one (id INT AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE two (id INT AUTO_INCREMENT PRIMARY KEY, CONSTRAINT positive CHECK (1 > 0));
		CREATE TABLE torn (k INT PRIMARY KEY, FOREIGN KEY (k) REFERENCES one (id),
			CONSTRAINT other FOREIGN KEY (k) REFERENCES two (id));
		CREATE TRIGGER old BEFORE INSERT ON one FOR EACH ROW SET @a = 1`, func(t *testing.T, db *testdb.DB) {
		refused := func(options migrations.PlanOptions, table string, phrases ...string) {
			t.Helper()
			enginetest.Refused(t, planFor(t, db, options, table), phrases...)
		}
		passes := func(options migrations.PlanOptions, tables ...string) {
			t.Helper()
			expect.NoError(t, planFor(t, db, options, tables...))
		}
		refused(migrations.PlanOptions{Strategy: migrations.ShadowColumns}, "parents", option.ShadowTable)
		passes(migrations.PlanOptions{Strategy: migrations.ShadowTable}, "parents")

		refused(allOnline, "late", "above today's Snowflakes", option.WidenOnly)
		passes(migrations.PlanOptions{WidenOnly: true}, "late")

		refused(allOnline, "one", "torn.k also refers to two", "migrate that table too, or drop foreign key other")
		passes(allOnline, "one", "two")
		db.Must(t, "ALTER TABLE torn DROP FOREIGN KEY other")
		passes(allOnline, "one")

		if db.Engine == dialect.MySQL {
			refused(allReversible, "two", "check positive of two", "leave out "+option.Reversible+orBlocking)
			passes(allOnline, "two")
			passes(migrations.PlanOptions{Strategy: migrations.Blocking, Reversible: true}, "two")
		}

		db.Must(t, "ALTER DATABASE COLLATE utf8mb4_bin")
		refused(allOnline, "one", "trigger old was made under another collation", "create it again"+orBlocking)
		passes(allBlocking, "one")
		db.Script(t, "DROP TRIGGER old; CREATE TRIGGER old BEFORE INSERT ON one FOR EACH ROW SET @a = 1")
		passes(allOnline, "one")

		db = db.Admin() // an account sees no foreign key of a database in which it has no rights
		other := testdb.New(t, db.Target).Admin()
		far := "CONSTRAINT far FOREIGN KEY (k) REFERENCES " + db.DSN.Database() + ".parents (id)"
		other.Must(t, "CREATE TABLE afar (k INT, "+far+")")
		refused(allOnline, "parents", "foreign key far points at parents", "afar, in another database", "add it again")
		other.Script(t, "ALTER TABLE afar DROP FOREIGN KEY far; ALTER TABLE afar MODIFY k BIGINT")

		refused(allBlocking, "merged", "which keeps its rows elsewhere", option.Exclude, "with BIGINT keys")
		write(t, db, migrations.PlanOptions{
			All: true, Exclude: []string{"merged", "one", "two"}, Strategy: migrations.Blocking, WidenOnly: true,
		}).Up(t, db, "")
		other.Must(t, "ALTER TABLE afar ADD "+far)
		db.Script(t, `DROP TABLE merged; INSERT INTO piece VALUES (5000000000);
			CREATE TABLE merged (id BIGINT NOT NULL AUTO_INCREMENT, KEY (id)) ENGINE = MRG_MyISAM UNION = (piece)`)
		expect.Same(t, "the key in the merged table", 5000000000, testdb.Value[int64](t, db, "SELECT id FROM merged"))
	})
}

func TestSettingsThatDemandAPrimaryKey(t *testing.T) {
	t.Parallel()
	db := load(t, testdb.New(t, testserver.MySQL), 0, "DO 0").Admin()
	db.Script(t, `CREATE TABLE owners (id INT AUTO_INCREMENT PRIMARY KEY);
		CREATE TABLE older (owner_id INT NOT NULL UNIQUE, FOREIGN KEY (owner_id) REFERENCES owners (id));
		SET sql_generate_invisible_primary_key = ON;
		CREATE TABLE accounts (id INT NOT NULL UNIQUE, name VARCHAR(20));
		CREATE TABLE logins (owner_id INT, FOREIGN KEY (owner_id) REFERENCES owners (id));
		INSERT INTO accounts VALUES (1, 'a'); INSERT INTO owners VALUES (1);
		INSERT INTO older VALUES (1); INSERT INTO logins VALUES (1), (1)`)
	hosted := db.Session(t, "sql_generate_invisible_primary_key=ON")
	strict := db.Session(t, "sql_require_primary_key=ON")
	const advice = "give it one, or turn that setting off"
	enginetest.Refused(t, planFor(t, hosted, allOnline, "owners"), "older has a unique key in place of a primary key", advice)
	enginetest.Refused(t, planFor(t, strict, allOnline, "owners"), "older has no primary key", advice)
	expect.NoError(t, planFor(t, db, allOnline, "owners"))
	db.Must(t, "ALTER TABLE older ADD PRIMARY KEY (owner_id)")
	expect.NoError(t, planFor(t, strict, allOnline, "owners"))

	const reason = "accounts has no counter but my_row_id"
	enginetest.Refused(t, planFor(t, hosted, allOnline, "accounts"), reason, "DROP my_row_id, ADD PRIMARY KEY")
	before, m := enginetest.Definitions(t, db), write(t, hosted, allOnline)
	if notes := strings.Join(m.Notes, "\n"); !strings.Contains(notes, reason) {
		t.Errorf("the notes do not say why accounts is passed over:\n%s", notes)
	}
	m.Up(t, hosted, "")
	wantOnlyWidened(t, before, enginetest.Definitions(t, db))

	hosted.Must(t, "ALTER TABLE accounts DROP my_row_id, ADD PRIMARY KEY (id)")
	expect.NoError(t, planFor(t, hosted, allOnline, "accounts"))
}
