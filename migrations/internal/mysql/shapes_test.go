package mysql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// mixedShapes has a family that can move online, and three that cannot, of which two are too small to matter.
const mixedShapes = twoTables + `
	CREATE TABLE goods (id INT AUTO_INCREMENT PRIMARY KEY);
	CREATE TABLE glances (goods_id INT NOT NULL, FOREIGN KEY (goods_id) REFERENCES goods (id) ON DELETE CASCADE);
	CREATE TABLE journal (id INT AUTO_INCREMENT PRIMARY KEY, line TEXT) ENGINE = MyISAM;
	CREATE TABLE tallies (id INT AUTO_INCREMENT PRIMARY KEY) ENGINE = MEMORY;
	INSERT INTO goods VALUES (1), (2); INSERT INTO glances VALUES (1), (1), (2);
	INSERT INTO journal (line) VALUES ('a'); INSERT INTO tallies VALUES (1);`

func TestOnePlanMovesWhatCanBeOnlineAndBlocksTheRest(t *testing.T) {
	t.Parallel()
	each(t, mixedShapes, func(t *testing.T, db *testdb.DB) {
		model := load(t, testdb.New(t, db.Target), 1, mixedShapes)
		if enforcesGTIDs(t, db) {
			t.Skip("TestWithAServerOfItsOwn covers this server")
		}
		before, m := enginetest.Contents(t, db), write(t, db, migrations.PlanOptions{All: true})
		var parts []string
		for _, part := range m.Parts {
			parts = append(parts, fmt.Sprint(part.Strategy, part.Tables))
		}
		expect.Same(t, "the parts",
			[]string{"shadow-table[children parents]", "blocking[journal tallies]", "blocking[glances goods]"}, parts)
		expect.Same(t, "the tables that block", []string{"glances", "goods"}, m.Hazard(migrations.HazardTableLock))

		narrow := enginetest.Shape(t, db)
		m.Up(t, db, migrations.Verify)
		m.Down(t, db, "")
		expect.Same(t, "the schema after down", narrow, enginetest.Shape(t, db))
		m.Up(t, db, "")
		expect.Same(t, "the rows", before, enginetest.Contents(t, db))

		end, err := migrations.ReadEndState(m.Dir)
		expect.NoError(t, err)
		model.Script(t, end.Goose)
		expect.Same(t, "the schema", enginetest.Shape(t, model), enginetest.Shape(t, db))
		for _, table := range []string{"parents", "goods", "journal", "tallies"} {
			insertSnowflake(t, db, "INSERT INTO "+table+" () VALUES ()")
		}

		expect.NoError(t, migrations.Down(t.Context(), db.DB, m.Dir, migrations.RunOptions{To: migrations.Swap, Renumber: true}))
		db.Script(t, "INSERT INTO journal () VALUES (); INSERT INTO tallies () VALUES ()")
		expect.Same(t, "the keys outside InnoDB", []int{1, 1, 2, 2, 3, 3},
			testdb.Column[int](t, db, "SELECT id FROM journal UNION ALL SELECT id FROM tallies ORDER BY id"))
	})
}

func enforcesGTIDs(t *testing.T, db *testdb.DB) bool {
	t.Helper()
	return db.Engine == dialect.MySQL && testdb.Value[bool](t, db, "SELECT @@log_bin AND @@enforce_gtid_consistency = 'ON'")
}

func testAKeyOutsideInnoDBIsOnlyWidenedUnderGTIDs(t *testing.T, db *testdb.DB) {
	load(t, db, 0, mixedShapes)
	db.Must(t, "SET GLOBAL enforce_gtid_consistency = ON")
	_, err := migrations.NewPlan(t.Context(), db.DB, migrations.PlanOptions{All: true})
	enginetest.Refused(t, err, "journal uses the MyISAM engine, so enforce_gtid_consistency", "ENGINE = InnoDB")

	write(t, db, migrations.PlanOptions{All: true, Strategy: migrations.Blocking, WidenOnly: true}).Up(t, db, "")
	db.Must(t, "INSERT INTO journal (id) VALUES (5000000000)")

	// Such a table may still hold a key, and be renumbered.
	db.Script(t, "ALTER TABLE journal ADD who BIGINT; CREATE TRIGGER marks BEFORE UPDATE ON journal FOR EACH ROW SET NEW.line = NEW.who")
	m := write(t, db, migrations.PlanOptions{Tables: []string{"parents"}, Refs: []migrations.Ref{{Child: "journal.who", Parent: "parents"}}})
	m.Up(t, db, "")
	db.Must(t, "UPDATE journal SET who = ?", insertSnowflake(t, db, "INSERT INTO parents () VALUES ()"))
	expect.Error(t, fmt.Errorf("%q", m.Notes), "renumbering would fire them")
	expect.NoError(t, m.renumber(t, db))
	expect.Same(t, "the reference", 4, testdb.Value[int](t, db, "SELECT MAX(who) FROM journal"))

	db.Script(t, "ALTER TABLE journal ENGINE = InnoDB; ALTER TABLE tallies ENGINE = InnoDB")
	write(t, db, migrations.PlanOptions{All: true}).Up(t, db, "")
	insertSnowflake(t, db, "INSERT INTO journal () VALUES ()")
}

func TestAGeneratedReferenceIsWidened(t *testing.T) {
	t.Parallel()
	const script = twoTables + `CREATE TABLE computed (n INT PRIMARY KEY, raw VARCHAR(30),
		stored_id INT AS (raw + 0) STORED, virtual_id INT AS (raw + 0) VIRTUAL, KEY (virtual_id));
		INSERT INTO computed (n, raw) VALUES (1, '1');`
	for _, options := range []migrations.PlanOptions{allOnline, allBlocking} {
		options.Refs = []migrations.Ref{
			{Child: "computed.stored_id", Parent: "parents"}, {Child: "computed.virtual_id", Parent: "parents"},
		}
		t.Run(string(options.Strategy), func(t *testing.T) {
			each(t, script, func(t *testing.T, db *testdb.DB) {
				write(t, db, options).Up(t, db, "")
				db.Must(t, "INSERT INTO computed (n, raw) VALUES (2, '5000000000')")
				expect.Same(t, "the values", []int64{2, 10000000000},
					testdb.Column[int64](t, db, "SELECT stored_id + virtual_id FROM computed ORDER BY n"))
			})
		})
	}
}

func TestThePlanNamesARowWhoseKeyIsZero(t *testing.T) {
	t.Parallel()
	each(t, twoTables, func(t *testing.T, db *testdb.DB) {
		expect.Same(t, "the keys with no such row", nil, write(t, db, allOnline).Hazard(migrations.HazardZeroKeys))
		db.Script(t, "SET sql_mode = NO_AUTO_VALUE_ON_ZERO; INSERT INTO parents (id) VALUES (0)")
		expect.Same(t, "the keys", []string{"parents.id"}, write(t, db, allOnline).Hazard(migrations.HazardZeroKeys))
	})
}

// The bounds of a batch pass through user variables, and its checkpoint through text.
func TestTheCopyResumesOnAKeyOfEveryType(t *testing.T) {
	t.Parallel()
	const script = `SET sql_mode = ALLOW_INVALID_DATES;
		CREATE TABLE mixed (big BIGINT UNSIGNED, exact DECIMAL(40, 20), word VARCHAR(4) CHARACTER SET utf16 COLLATE utf16_bin,
			folded CHAR CHARACTER SET latin1, raw VARBINARY(2), day DATE, at TIMESTAMP(3) DEFAULT '2020-01-01', span TIME,
			id INT AUTO_INCREMENT, PRIMARY KEY (big, exact, word, folded, raw, day, at, span, id), KEY (id));
		INSERT INTO mixed (big, exact, word, folded, raw, day, at, span)
		WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 767)
		SELECT 18446744073709551614 + (i & 1), 1 + (i >> 1 & 1) * 0.00000000000000000001, IF(i & 4, 'Z', 'a'),
			IF(i & 8, 'Z', 'ä'), IF(i & 16, 0xFF, 0xFF00), IF(i & 32, '0000-00-00', '2023-02-31'),
			IF(i & 64, '2020-01-01 00:00:00.001', '2020-01-01'), IF(i & 128, '100:00:00', '-9:00:00') FROM d`
	each(t, script, func(t *testing.T, db *testdb.DB) {
		options := allOnline
		options.WidenOnly = true
		rows, m := enginetest.Contents(t, db), write(t, db, options)
		m.cancelAfterFirstBatch(t, db, time.Hour)
		shadow := m.shadow(t, db, "mixed")
		expect.Same(t, "the rows of the first batch", 501, testdb.Value[int](t, db, "SELECT COUNT(*) FROM "+shadow))
		// If the copy began any earlier than its checkpoint, it would fill this hole.
		db.Must(t, "DELETE FROM "+shadow)
		expect.NoError(t, <-m.Start(t, db, migrations.RunOptions{To: migrations.Copy, Pause: -1}))
		expect.Same(t, "the rows after the checkpoint", 267, testdb.Value[int](t, db, "SELECT COUNT(*) FROM "+shadow))
		expect.Same(t, "the rows repaired", "501", lastResult(t, db, "CALL "+m.own("repair")+"()"))
		m.Up(t, db, "")
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
	})
}
