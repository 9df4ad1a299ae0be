package mysql_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// These cases change global settings. Starting a server takes seconds, so they take turns on one.
func TestWithAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, target := range testdb.MySQLFamily {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			first, server := testdb.Private(t, target, withBinaryLog)
			first.SetMaxIdleConns(0) // so that each statement meets the settings as they are
			database := func(name string) *testdb.DB {
				first.Must(t, "CREATE DATABASE "+name)
				return first.As(t, first.DSN.WithDatabase(name))
			}
			t.Run("late indexes", func(t *testing.T) { testIndexesAreLeftOutOnlyIfNoReplicaCanExist(t, database("late")) })
			t.Run("privileges", func(t *testing.T) { testPrivileges(t, first) })
			if first.Engine == dialect.MySQL {
				t.Run("GTIDs", func(t *testing.T) { testAKeyOutsideInnoDBIsOnlyWidenedUnderGTIDs(t, database("gtids")) })
				t.Run("lock mode", func(t *testing.T) { testNoSwitchWhereTheGeneratorWouldRepeat(t, database("locks"), server) })
			}
		})
	}
}

func testPrivileges(t *testing.T, db *testdb.DB) {
	load(t, db, 0, twoTables)
	db.Must(t, "SET GLOBAL log_bin_trust_function_creators = 0")
	on := " ON `" + strings.ReplaceAll(db.DSN.Database(), "_", `\_`) + "`.* TO "
	if db.Target.IsHostile() { // under partial_revokes, a name has no wildcards to escape
		on = strings.ReplaceAll(on, `\`, "")
	}
	author := db.NewUser(t, "GRANT SELECT, UPDATE, TRIGGER ON "+db.DSN.Database()+".parents TO {user}")
	definer := strings.Split(testdb.Value[string](t, author, "SELECT CURRENT_USER()"), "@")[0]
	db.Must(t, "CREATE DEFINER = "+definer+" TRIGGER theirs BEFORE UPDATE ON parents FOR EACH ROW SET NEW.weight = 9")

	// Each refusal gives the statement that lifts it.
	user := db.NewUser(t, "GRANT SELECT ON "+db.DSN.Database()+".* TO {user}")
	for _, want := range []string{"lacks INSERT, UPDATE", "may not create triggers", "re-create trigger theirs"} {
		_, err := migrations.NewPlan(t.Context(), db.As(t, user.DSN).DB, allOnline)
		enginetest.Refused(t, err, want)
		line, _, _ := strings.Cut(err.Error(), "\n")
		_, remedy, _ := strings.Cut(line, "; run ")
		remedy, _, _ = strings.Cut(remedy, ", or ")
		db.Must(t, remedy)
	}
	user = db.As(t, user.DSN)
	m := write(t, user, allOnline)

	// Only an administrator sees another account's grants. For anyone else, the first step tries them.
	_, err := migrations.NewPlan(t.Context(), db.DB, allOnline)
	enginetest.Refused(t, err, "is the definer of a trigger, and lacks SELECT, UPDATE, TRIGGER", definer)
	enginetest.Refused(t, m.Try(t, user, ""), "check: ", "command denied", definer)
	db.Must(t, "GRANT SELECT, UPDATE, TRIGGER"+on+definer)
	write(t, db, allOnline)
	m.Up(t, user, "")
	author.Must(t, "UPDATE parents SET name = 'x' WHERE id = 1")
	expect.Same(t, "the trigger's work", 9, testdb.Value[int](t, db, "SELECT weight FROM parents WHERE id = 1"))
	insertSnowflake(t, db, "INSERT INTO parents () VALUES ()")

	db.Must(t, "SET GLOBAL binlog_format = STATEMENT")
	_, err = migrations.NewPlan(t.Context(), db.DB, migrations.PlanOptions{Tables: []string{"children"}})
	enginetest.Refused(t, err, "binlog_format is STATEMENT")
	db.Must(t, "SET GLOBAL binlog_format = ROW")
	expect.NoError(t, planFor(t, db, allOnline, "children"))
}

func testNoSwitchWhereTheGeneratorWouldRepeat(t *testing.T, db *testdb.DB, server *testserver.Server) {
	db.SetMaxIdleConns(0)
	load(t, db, 0, twoTables)
	m := write(t, db, allOnline)
	expect.NoError(t, server.Restart(t.Context(), "innodb-autoinc-lock-mode=0"))
	enginetest.Refused(t, m.Try(t, db, ""), "innodb_autoinc_lock_mode", "set it to 2")
	enginetest.Refused(t, planFor(t, db, allOnline, "parents"), "innodb_autoinc_lock_mode is 0")
	expect.NoError(t, planFor(t, db, migrations.PlanOptions{WidenOnly: true}, "parents"))
	expect.NoError(t, server.Restart(t.Context(), "innodb-autoinc-lock-mode=2"))
	m.Up(t, db, migrations.Check)
}
