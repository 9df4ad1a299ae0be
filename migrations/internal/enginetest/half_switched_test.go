package enginetest_test

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// Only where DDL has no transaction can a switch stop between two tables.
func TestDownRefusesASwitchThatStoppedHalfWay(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		m := enginetest.Write(t, load(t, db, "BIGINT"), migrations.PlanOptions{All: true})
		m.Up(t, db, migrations.Check)
		db.Must(t, "CREATE TRIGGER stop BEFORE UPDATE ON snowkey_"+m.ID+"_control FOR EACH ROW "+
			"IF NEW.steps_done > OLD.steps_done THEN SIGNAL SQLSTATE '22000' SET MESSAGE_TEXT = 'stopped'; END IF")
		expect.Error(t, m.Try(t, db, ""), "stopped")
		db.Must(t, "DROP TRIGGER stop")

		enginetest.Refused(t, m.TryDown(t, db, migrations.Validate), "has switched some of its keys", "run up")
		m.Up(t, db, "")
		m.Down(t, db, migrations.Validate)
	})
}
