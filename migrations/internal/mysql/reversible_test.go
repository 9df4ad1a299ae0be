package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

var allReversible = migrations.PlanOptions{All: true, Strategy: migrations.Online, Reversible: true}

// shops move online, beside a parent that is not copied. The racks and the tally cannot, and are parts that block.
const shops = `
	CREATE TABLE towns (code CHAR PRIMARY KEY);
	CREATE TABLE shops (id INT AUTO_INCREMENT PRIMARY KEY, town CHAR NOT NULL, edits INT NOT NULL DEFAULT 0,
		FOREIGN KEY (town) REFERENCES towns (code));
	CREATE TABLE shelves (shop_id INT NOT NULL, label VARBINARY(4) NOT NULL, PRIMARY KEY (label, shop_id),
		CONSTRAINT in_shop FOREIGN KEY (shop_id) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE tally (id SMALLINT UNSIGNED AUTO_INCREMENT PRIMARY KEY) ENGINE = MyISAM;
	CREATE TABLE racks (id INT AUTO_INCREMENT PRIMARY KEY);
	CREATE TABLE glances (rack_id INT, CONSTRAINT at_rack FOREIGN KEY (rack_id) REFERENCES racks (id));
	CREATE TRIGGER counts BEFORE UPDATE ON shops FOR EACH ROW SET NEW.edits = NEW.edits + 1;
	INSERT INTO towns VALUES ('a'), ('b');
	INSERT INTO shops (town) VALUES ('a'), ('b'), ('a');
	INSERT INTO shelves VALUES (1, 'x'), (2, 'y');
	INSERT INTO tally VALUES (1); INSERT INTO racks VALUES (1); INSERT INTO glances VALUES (1);`

// raceDown runs down against a write that its first look cannot see, and that commits once down is waiting for it.
func (m migration) raceDown(t *testing.T, db *testdb.DB, write string) error {
	t.Helper()
	late := begin(t, db, write)
	result := make(chan error, 1)
	go func() { result <- m.TryDown(t, db, "") }()
	expect.Eventually(t, "down to wait", func() bool {
		return len(result) > 0 || strings.Contains(m.Status(t, db).Progress.Waiting, "lock") || testdb.Value[bool](t, db.Admin(),
			"SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'LOCK TABLES%'")
	})
	expect.NoError(t, late.Commit())
	return <-result
}

func TestAValueThatNoLongerFitsStopsDownAndNoWrite(t *testing.T) {
	t.Parallel()
	each(t, shops, func(t *testing.T, db *testdb.DB) {
		before := enginetest.Definitions(t, db)
		m := write(t, db, migrations.PlanOptions{All: true, Reversible: true, WidenOnly: true})
		expect.Error(t, fmt.Errorf("%q", m.Notes), "each write to 2 tables is made twice")
		m.Up(t, db, "")
		enginetest.Refused(t, m.raceDown(t, db, "INSERT INTO racks VALUES (3000000000)"), "racks.id no longer fits")
		expect.Same(t, "whether the refusal left a step undone in part", false, m.Status(t, db).Undoing)

		// The old tables miss all of these, and keep a shop in a town that is then deleted.
		db.Script(t, `UPDATE IGNORE shops SET id = 5000000000, town = 'a' WHERE id = 2;
			DELETE FROM towns WHERE code = 'b';
			INSERT IGNORE INTO shops (id, town) VALUES (6000000000, 'a');
			UPDATE shelves SET label = 'z' WHERE label = 'y';
			INSERT INTO tally VALUES (70000); INSERT INTO racks VALUES (-3000000000)`)
		for _, c := range []struct{ want, remedy string }{
			{"racks.id no longer fits in the row with id=-3000000000", "DELETE FROM racks WHERE id <> 1"},
			{"tally.id no longer fits in the row with id=70000", "DELETE FROM tally WHERE id > 1"},
			{"shelves.shop_id no longer fits in the row with label=7A, shop_id=5000000000", "UPDATE shops SET id = 7 WHERE id = 5e9"},
			{"shops.id no longer fits in the row with id=6000000000", "DELETE FROM shops WHERE id > 7; ALTER TABLE shops ADD n INT"},
			{"shops has changed since its swap", "ALTER TABLE shops DROP n"},
		} {
			enginetest.Refused(t, m.TryDown(t, db, ""), c.want)
			db.Script(t, c.remedy)
		}

		enginetest.Refused(t, m.raceDown(t, db, "INSERT INTO shops (id, town) VALUES (7000000000, 'a')"),
			"swap: shops.id no longer fits in the row with id=7000000000")
		db.Must(t, "DELETE FROM shops WHERE id > 7")

		// Between its last look and its RENAME, down has this lock.
		closing, lock := db.Session(t), "CONCAT('"+m.own("back")+"', LEFT(SHA2(DATABASE(), 256), 40))"
		closing.Must(t, "DO GET_LOCK("+lock+", 0)")
		_, err := db.ExecContext(t.Context(), "INSERT IGNORE INTO shops (id, town) VALUES (8000000000, 'a')")
		expect.Error(t, err, "Error 1205")
		closing.Must(t, "DO RELEASE_LOCK("+lock+")")

		rows := enginetest.Contents(t, db)
		m.Down(t, db, migrations.Expand)
		expect.Same(t, "the rows", rows, enginetest.Contents(t, db))
		expect.Same(t, "the shelves", [][]string{{"1", "x", "0"}, {"7", "z", "2"}},
			enginetest.Rows(t, db, "SELECT id, label, edits FROM shelves JOIN shops ON id = shop_id ORDER BY id"))

		// The way forward is open again, and a counter that fits comes back as it stands.
		m.Up(t, db, "")
		db.Script(t, "INSERT INTO shops (id, town) VALUES (90, 'a'); DELETE FROM shops WHERE id = 90")
		m.Down(t, db, "")
		expect.Same(t, "the schema", before, enginetest.Definitions(t, db))
		expect.Same(t, "the counters", map[string]string{
			"towns": "", "glances": "", "racks": " AUTO_INCREMENT=2", "shelves": "", "shops": " AUTO_INCREMENT=91", "tally": " AUTO_INCREMENT=2",
		}, enginetest.Counters(t, db))
		expect.Same(t, "what is left", nil, leftovers(t, db))
	})
}
