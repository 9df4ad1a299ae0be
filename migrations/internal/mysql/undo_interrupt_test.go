package mysql_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// shopkeeper writes to the shops in whatever state an interruption has left them.
type shopkeeper struct {
	db     *testdb.DB
	visits int
}

func (k *shopkeeper) visit(t *testing.T) {
	t.Helper()
	k.visits++
	for _, statement := range []string{
		"UPDATE shops SET town = 'a' WHERE id = 1",
		fmt.Sprintf("INSERT INTO shops (town, edits) VALUES ('a', -%d)", k.visits),
		fmt.Sprintf("INSERT INTO shelves SELECT id, '%d' FROM shops WHERE edits = -%[1]d", k.visits),
	} {
		expect.Eventually(t, statement, func() bool {
			_, err := k.db.ExecContext(t.Context(), statement)
			if err != nil && !slices.Contains([]int{1205, 1213, 1467}, dialect.MySQLNumber(err)) {
				t.Fatalf("%s: %v", statement, err)
			}
			return err == nil
		})
	}
}

// verify fails unless the trigger has fired once for each visit and for nothing else, and each new shop has its shelf.
func (k *shopkeeper) verify(t *testing.T) {
	t.Helper()
	expect.Same(t, "the firings", k.visits, testdb.Value[int](t, k.db, "SELECT edits FROM shops WHERE id = 1"))
	expect.Same(t, "the shelves in their own shops", k.visits,
		testdb.Value[int](t, k.db, "SELECT COUNT(*) FROM shelves JOIN shops ON id = shop_id WHERE label = CONCAT(-edits)"))
}

func (k *shopkeeper) wantCounting(t *testing.T) {
	t.Helper()
	k.visit(t)
	k.verify(t)
	if highest := testdb.Value[int64](t, k.db, "SELECT MAX(id) FROM shops"); highest > 10_000 {
		t.Errorf("a shop has the key %d", highest)
	}
}

func TestUndoKilledAtEveryStatement(t *testing.T) {
	t.Parallel()
	each(t, shops, func(t *testing.T, db *testdb.DB) {
		narrow, keeper := enginetest.Definitions(t, db), &shopkeeper{db: db}
		m := write(t, db, migrations.PlanOptions{Tables: []string{"shops", "racks"}, Reversible: true})
		killer := newKiller(t, db, func() { keeper.visit(t) })
		up := func(to migrations.Phase) {
			killer.run(t, func(ctx context.Context, db *testdb.DB) error {
				return migrations.Up(ctx, db.DB, m.Dir, migrations.RunOptions{To: to})
			})
		}
		down := func(options migrations.RunOptions) {
			killer.run(t, func(ctx context.Context, db *testdb.DB) error { return migrations.Down(ctx, db.DB, m.Dir, options) })
		}

		m.Up(t, db, migrations.Copy)
		up(migrations.Validate)
		db.Script(t, "INSERT INTO shops (id, town) VALUES (5000000000, 'a'); DELETE FROM shops WHERE id = 5000000000;"+
			"ALTER TABLE shops AUTO_INCREMENT = 1") // a lapse
		down(migrations.RunOptions{To: migrations.Expand})
		m.Down(t, db, "")
		expect.Same(t, "the schema after down", narrow, enginetest.Definitions(t, db))
		expect.Same(t, "what is left after down", nil, leftovers(t, db))
		keeper.verify(t)

		m.Up(t, db, migrations.Validate)
		up(migrations.Finish)
		wide := enginetest.Definitions(t, db)
		wantOnlyWidened(t, narrow, wide)
		m.Up(t, db, "")
		keeper.visit(t)
		down(migrations.RunOptions{To: migrations.Finish, Renumber: true})
		expect.Same(t, "the schema after renumbering", wide, enginetest.Definitions(t, db))
		wantFinished(t, db)
		keeper.wantCounting(t)
		t.Logf("met %d places", killer.placesMet())
	})
}

func TestStockGooseUndoesWithItsConnectionCut(t *testing.T) {
	t.Parallel()
	each(t, shops, func(t *testing.T, db *testdb.DB) {
		narrow, keeper := enginetest.Definitions(t, db), &shopkeeper{db: db}
		m := write(t, db, migrations.PlanOptions{Tables: []string{"shops"}, Reversible: true})
		enginetest.MustRun(t, m.Goose(t, db.DSN, "up-to", "6"))
		keeper.visit(t)
		m.runWithCuts(t, db, "down-to", "4")
		expect.Same(t, "the key", narrow["shops"][1], enginetest.Definitions(t, db)["shops"][1])

		enginetest.MustRun(t, m.Goose(t, db.DSN, "up"))
		keeper.visit(t)
		db.Must(t, "UPDATE "+m.own("control")+" SET renumber = TRUE")
		m.runWithCuts(t, db, "down-to", "7")
		keeper.wantCounting(t)
		wantOnlyWidened(t, narrow, enginetest.Definitions(t, db))

		out, err := m.Goose(t, db.DSN, "reset").CombinedOutput()
		expect.Error(t, fmt.Errorf("%w: %s", err, out), "finish has begun to drop the old storage")
		enginetest.MustRun(t, m.Goose(t, db.DSN, "up"))
		insertSnowflake(t, db, "INSERT INTO shops (town) VALUES ('a')")
	})
}
