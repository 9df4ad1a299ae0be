package postgres_test

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
)

func TestDownFindsShadowsThatHaveMoved(t *testing.T) {
	eachSite(t, bank+parentAndChild, func(t *testing.T, s site) {
		m := write(t, s.DB, everythingOnline)
		m.up(t, s.DB, migrations.Verify)
		s.Must(t, "ALTER TABLE entries DETACH PARTITION entries_1; DROP TABLE child; ALTER TABLE parent RENAME TO elder")
		m.down(t, s.DB, "")
		same(t, "the shadows left", 0, testdb.Value[int](t, s.DB, "SELECT count(*) FROM pg_attribute WHERE attname ~ '^snowkey_'"))
		s.Must(t, "INSERT INTO entries_1 (account_id, amount) VALUES (1, 1); INSERT INTO elder DEFAULT VALUES")
	})
}

func TestAPartitionDroppedAfterTheSwapStopsNothing(t *testing.T) {
	eachSite(t, bank, func(t *testing.T, s site) {
		m := write(t, s.DB, everythingOnline)
		m.up(t, s.DB, migrations.Swap)
		s.Must(t, "DROP TABLE entries_1")
		m.up(t, s.DB, "")
		same(t, "the valid foreign keys", 2,
			testdb.Value[int](t, s.DB, "SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated"))
	})
}

func TestAViewKeepsOperatorsFromOutsideTheSearchPath(t *testing.T) {
	eachSite(t, `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; SET search_path = public, ext;
		CREATE TABLE users (id serial PRIMARY KEY, email citext); CREATE TABLE invited (email citext);
		INSERT INTO users (email) VALUES ('a'); INSERT INTO invited VALUES ('A');
		CREATE VIEW v AS SELECT id FROM users JOIN invited USING (email)`, func(t *testing.T, s site) {
		write(t, s.DB, everythingOnline).up(t, s.DB, "")
		same(t, "the view's rows", 1, testdb.Value[int](t, s.DB, "SELECT count(*) FROM v"))
	})
}

func TestAViewsOwnerMustBeAbleToHaveItBack(t *testing.T) {
	eachSite(t, parentAndChild+"CREATE VIEW v AS TABLE parent", func(t *testing.T, s site) {
		role := testdb.Value[string](t, s.DB, "SELECT current_user")
		s.admin.Must(t, "ALTER VIEW v OWNER TO pg_monitor; GRANT pg_monitor TO "+role)
		_, err := migrations.NewPlan(t.Context(), s.DB.DB, everythingOnline)
		wantRefusal(t, err, "GRANT CREATE ON SCHEMA public TO pg_monitor")
	})
}
