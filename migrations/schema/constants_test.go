package schema_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func TestASessionThatIsInATransactionLearnsOfAMove(t *testing.T) {
	each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		install(t, db, 5, 9)
		app := db.Session(t)
		nextID(t, app)
		tx, err := app.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		expect.NoError(t, err)
		ask := func(query string) (value int64) {
			expect.NoError(t, tx.QueryRowContext(t.Context(), query).Scan(&value))
			return value
		}
		const stored = "SELECT first_node FROM snowkey.settings"
		ask(stored)
		install(t, db, 20, 29)
		for range 2 { // in one tick or in two
			expect.Same(t, "the node", 20, decode(t, twitter, ask("SELECT snowkey.next_id()")).Node)
		}
		expect.Same(t, "the node in the transaction's snapshot", 5, ask(stored))
	})
}

func TestSettingsThatWentRoundTheirTriggerStopTheGenerator(t *testing.T) {
	each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		install(t, db, 5, 9)
		db.Script(t, `ALTER TABLE snowkey.settings DISABLE TRIGGER USER;
			UPDATE snowkey.settings SET first_node = 7;
			ALTER TABLE snowkey.settings ENABLE TRIGGER USER`)
		const advice = "UPDATE snowkey.settings SET id = 1"
		wantFailure(t, db, "SELECT snowkey.next_id()", advice)
		db.Must(t, advice)
		expect.Same(t, "the node", 7, decode(t, twitter, nextID(t, db)).Node)
	})
}

func TestUpgradingTheReleasedGenerator(t *testing.T) {
	each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		owner := db.NewUser(t, "CREATE SCHEMA snowkey AUTHORIZATION {user}")
		install(t, owner, 5, 9)
		_, err := usersGoose(t, owner.As(t, owner.DSN.WithParam("search_path", "snowkey"))).DownTo(t.Context(), metadata.MergeVersion)
		expect.NoError(t, err)
		nextID(t, db)
		stepClockBack(t, owner, time.Hour)
		last, app := nextID(t, db), db.NewUser(t)
		upgraded := func() bool { return testdb.Value[bool](t, db, "SELECT to_regproc('snowkey.constants') IS NOT NULL") }

		expect.NoError(t, schema.Install(t.Context(), app.DB, schema.NodeRange(5, 9)))
		expect.Same(t, "whether an application that owns nothing upgraded it", false, upgraded())
		install(t, db.NewUser(t, "ALTER ROLE {user} SUPERUSER"), 5, 9)
		expect.Same(t, "whether an administrator did", true, upgraded())
		if id := nextID(t, app); id != last+1 {
			t.Errorf("after %d came %d", last, id)
		}
		install(t, owner, 20, 29)
		expect.Same(t, "the node", 20, decode(t, twitter, nextID(t, app)).Node)
	})
}
