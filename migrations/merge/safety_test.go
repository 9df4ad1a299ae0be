package merge_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/merge"
)

func TestPlantedCorruptionFailsTheCheck(t *testing.T) {
	t.Parallel()
	each(t, testdb.Servers, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 2, blogTables+"CREATE TABLE logs (user_id {ref});",
			blogRows+"INSERT INTO logs VALUES (2);")
		options := merge.Options{Restart: true, Refs: []merge.Ref{{Child: "logs.user_id", Parent: "users"}}}
		for _, c := range []struct{ corruption, complaint string }{
			{
				"UPDATE posts SET title = 'First2' WHERE title = 'first2'",
				"source 2 row (id=1) differs between the target and the sources in title",
			},
			{"UPDATE posts SET title = NULL WHERE title = ''", "source 1 row (id=3) differs"},
			// The same old ID, on the wrong source.
			{"UPDATE posts SET user_id = (SELECT id FROM users WHERE email = 'a1') WHERE title = 'first2'", "user_id"},
			{"UPDATE logs SET user_id = 2", "row (user_id=2) is in the target"},
			{"DELETE FROM posts WHERE title = 'second1'", "source 1 row (id=2) is in the sources, and has no match"},
			{"UPDATE " + f.own("id_map") + " SET old_id = -old_id", "(id=-1) is in the target"},
			{"INSERT INTO " + f.own("id_map") + " VALUES (1, 'users', 9, 9)", "the map has 5 entries for 4 rows"},
			{"INSERT INTO visits VALUES (NULL, 'about')", `row (user_id=NULL, page="about") is in the target`},
		} {
			options.OnProgress = at(merge.StageCheck, func() { f.target.Must(t, c.corruption) })
			f.fails(t, options, merge.ErrCheckFailed, c.complaint, option.Restart)
			if _, err := merge.OpenMap(t.Context(), f.target.DB); !errors.Is(err, merge.ErrRefused) {
				t.Fatalf("the map of a failed merge opened: %v", err)
			}
		}
		options.OnProgress = nil
		f.fails(t, options, merge.ErrRefused, "rows in visits that this merge may not delete")
		f.target.Must(t, "DELETE FROM visits")
		f.merge(t, options)

		f.fails(t, options, merge.ErrRefused, "not empty")
		options.Restart = false
		f.merge(t, options)
		f.target.Must(t, "DELETE FROM logs")
		f.fails(t, options, merge.ErrCheckFailed, "the merge had finished")
	})
}

func TestALateWriteFailsTheRun(t *testing.T) {
	t.Parallel()
	each(t, testdb.Servers, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 2, blogTables+"CREATE TABLE plans (n int);", blogRows+"INSERT INTO plans VALUES (1);")
		options := merge.Options{Shared: []string{"plans"}, OnProgress: at(merge.StageKeys, func() {
			f.sources[1].Script(t, "INSERT INTO users VALUES (3, 'late', NULL); UPDATE plans SET n = 2")
		})}
		f.fails(t, options, merge.ErrCheckFailed, "source 2 row (id=3) is in the sources", "shared differs: plans")
		equal(t, testdb.Value[int](t, f.target, "SELECT count(*) FROM users"), 4) // the copy kept to its snapshot

		f.sources[0].Must(t, "UPDATE plans SET n = 2")
		f.fails(t, options, merge.ErrRefused, "source 2 is not what it was", option.Restart)
		f.fails(t, merge.Options{}, merge.ErrRefused, "other sources, tables or options")

		// A restart never deletes what the application has written.
		options.Restart = true
		f.target.Must(t, "INSERT INTO users VALUES ("+f.own("next_id")+"(), 'live', NULL)")
		f.fails(t, options, merge.ErrRefused, "rows in users that this merge may not delete")
		f.target.Must(t, "DELETE FROM users WHERE email = 'live'")
		f.merge(t, options)
		f.agree(t, "SELECT email FROM users")
	})
}

const (
	postgresTriggers = `
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
		CREATE TRIGGER plain BEFORE INSERT ON posts FOR EACH ROW EXECUTE FUNCTION fail();
		CREATE TRIGGER always AFTER INSERT OR TRUNCATE ON users EXECUTE FUNCTION fail();
		CREATE TRIGGER off AFTER INSERT ON visits EXECUTE FUNCTION fail();
		CREATE CONSTRAINT TRIGGER late AFTER INSERT ON visits INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail();
		ALTER TABLE users ENABLE ALWAYS TRIGGER always;
		ALTER TABLE visits DISABLE TRIGGER off;
		ALTER TABLE posts ADD CONSTRAINT titled CHECK (title <> '') NOT VALID;
		COMMENT ON CONSTRAINT posts_user ON posts IS 'The author''s';
		CREATE INDEX by_user ON posts (user_id DESC) INCLUDE (id) WITH (fillfactor = 70) WHERE title <> '';
		CREATE INDEX by_time ON posts (created_at);
		CREATE UNIQUE INDEX "odd '%s name" ON users (lower(email));
		ALTER TABLE posts ADD CONSTRAINT "odd '$$ key" UNIQUE NULLS NOT DISTINCT (id, user_id) INCLUDE (created_at)
			WITH (fillfactor = 80);
		CREATE VIEW needs_the_key AS SELECT id, email FROM users GROUP BY id;
		COMMENT ON INDEX by_time IS 'kept';`
	postgresDefinitions = `
		SELECT concat(pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE NOT tgisinternal
		UNION ALL SELECT concat(conname, pg_get_constraintdef(oid), obj_description(oid)) FROM pg_constraint
		          WHERE connamespace IN ('public'::regnamespace, 'snowkey'::regnamespace)
		UNION ALL SELECT concat(pg_get_indexdef(oid), obj_description(oid)) FROM pg_class
		          WHERE relkind = 'i' AND relnamespace IN ('public'::regnamespace, 'snowkey'::regnamespace) ORDER BY 1`
	mysqlTriggers = `
		CREATE TRIGGER b BEFORE INSERT ON posts FOR EACH ROW SIGNAL SQLSTATE '45000'
			SET MESSAGE_TEXT = 'fired größe \\';
		SET sql_mode = 'ANSI_QUOTES', NAMES latin1;
		CREATE TRIGGER "z z" BEFORE INSERT ON posts FOR EACH ROW PRECEDES b BEGIN SET NEW."title" = 'ä''s'; END;
		CREATE TRIGGER c AFTER INSERT ON users FOR EACH ROW INSERT INTO visits VALUES (NEW.id, 'fired');`
	mysqlDefinitions = `
		SELECT CONCAT_WS(' ', trigger_name, action_order, action_timing, TRIM(';' FROM action_statement),
			sql_mode, definer,
		                 character_set_client, collation_connection)
		FROM information_schema.triggers WHERE event_object_schema = DATABASE() ORDER BY 1`
)

// addTriggers gives the target triggers that must not fire, and returns a query for all that may be set aside.
func (f *fleet) addTriggers(t *testing.T) (definitions string) {
	t.Helper()
	if f.postgres() {
		f.target.Script(t, f.target.ForVersion(postgresTriggers))
		return postgresDefinitions
	}
	f.target.Script(t, mysqlTriggers)
	return mysqlDefinitions
}

func TestAnInterruptedMergeRestoresTriggersAndResumes(t *testing.T) {
	t.Parallel()
	each(t, testdb.Servers, func(t *testing.T, target testdb.Target) {
		// Each table takes several batches.
		f := newFleet(t, target, 1, blogTables, blogRows+`
			INSERT INTO posts SELECT 3 + n, 1 + n % 2, concat(n, repeat('x', 480)), '2024-05-05' FROM `+numbers(5000)+`;
			INSERT INTO visits SELECT user_id, title FROM posts;`)
		definitions := f.addTriggers(t)
		before := testdb.Column[string](t, f.target, definitions)
		f.target.SetMaxOpenConns(2)

		attempts := 0
		for err := errors.New("not begun"); err != nil; attempts++ {
			ctx, cancel := context.WithCancel(t.Context())
			from := int64(-1)
			_, err = f.run(ctx, merge.Options{OnProgress: func(p merge.Progress) {
				if p.Stage == merge.StageCopy && from < 0 {
					from = p.Done
				} else if p.Stage == merge.StageCopy && p.Done > from+3000*int64(attempts) {
					cancel()
				}
			}})
			if err != nil && ctx.Err() == nil || attempts > 9 {
				t.Fatal(err)
			}
			cancel()
			_, fired := f.target.ExecContext(t.Context(), "INSERT INTO posts VALUES (1, NULL, 'x', NULL)")
			if fired == nil || !strings.Contains(fired.Error(), "fired") {
				t.Fatalf("after %v, an insert gave %v", err, fired)
			}
		}
		if attempts < 3 {
			t.Fatalf("the merge took only %d attempts", attempts)
		}
		equal(t, testdb.Column[string](t, f.target, definitions), before)
		equal(t, testdb.Value[int](t, f.target, "SELECT count(*) FROM "+f.own("merge_journal")), 0)
		f.agree(t, blogJoin)
		f.agree(t, "SELECT page FROM visits")
	})
}

func TestASecondRunnerWaitsItsTurn(t *testing.T) {
	t.Parallel()
	each(t, testdb.Servers, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 1, blogTables, blogRows)
		f.merge(t, merge.Options{OnProgress: at(merge.StageCopy, func() {
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			_, err := f.run(ctx, merge.Options{OnProgress: func(merge.Progress) { t.Error("the second runner began") }})
			if err == nil {
				t.Error("the second runner succeeded")
			}
		})})
	})
}

func TestForeignKeysHoldAtTheEnd(t *testing.T) {
	t.Parallel()
	each(t, testdb.Servers, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 1, blogTables+"CREATE TABLE mails (email varchar(50));", blogRows+
			"INSERT INTO mails VALUES ('a1'), ('nobody');")
		f.target.Must(t, "ALTER TABLE mails ADD CONSTRAINT known FOREIGN KEY (email) REFERENCES users (email)")
		f.fails(t, merge.Options{}, merge.ErrCheckFailed, "known", "nobody")
		if _, err := f.target.ExecContext(t.Context(), "INSERT INTO mails VALUES ('x')"); err == nil {
			t.Error("the foreign key is gone")
		}
	})
}

func TestAnOwnerNeedsNoSuperuser(t *testing.T) {
	t.Parallel()
	each(t, testdb.Postgres, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 1, blogTables+`
			CREATE TABLE tickets (id {key} PRIMARY KEY, number int GENERATED ALWAYS AS IDENTITY);
			CREATE MATERIALIZED VIEW z_emails AS SELECT email FROM users;
			CREATE MATERIALIZED VIEW a_emails AS TABLE z_emails;`, blogRows+`
			INSERT INTO tickets OVERRIDING SYSTEM VALUE VALUES (1, 41);
			ALTER TABLE posts ENABLE ROW LEVEL SECURITY;`)
		f.addTriggers(t)
		admin, source := f.target.Admin(), f.sources[0]
		grants := []string{
			"GRANT ALL ON SCHEMA public TO {user}", "GRANT ALL ON ALL TABLES IN SCHEMA snowkey TO {user}",
		}
		for _, table := range []string{"users", "posts", "visits", "tickets", "z_emails", "a_emails"} {
			grants = append(grants, "ALTER TABLE "+table+" OWNER TO {user}")
		}
		f.target = admin.NewUser(t, grants...)
		f.sources[0] = source.NewUser(t, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}")
		_, err := f.run(t.Context(), merge.Options{})
		if err == nil || !strings.Contains(err.Error(), "row-level security") {
			t.Fatalf("with rows hidden by a policy: %v", err)
		}
		source.Must(t, "ALTER TABLE posts DISABLE ROW LEVEL SECURITY")
		f.merge(t, merge.Options{})
		equal(t, testdb.Value[int](t, admin, "INSERT INTO tickets DEFAULT VALUES RETURNING number"), 42)
		equal(t, testdb.Value[int](t, admin, "SELECT count(*) FROM a_emails"), 2)
	})
}

func TestATriggerThatCouldNotBeRestoredIsNotDropped(t *testing.T) {
	t.Parallel()
	each(t, testdb.MySQLFamily, func(t *testing.T, target testdb.Target) {
		f := newFleet(t, target, 1, blogTables, blogRows)
		definitions, admin := f.addTriggers(t), f.target
		before := testdb.Column[string](t, admin, definitions)
		f.sources[0] = f.sources[0].NewUser(t, "GRANT SELECT ON "+f.sources[0].DSN.Database()+".* TO {user}")
		f.target = admin.NewUser(t, "GRANT ALL ON "+admin.DSN.Database()+".* TO {user}")
		f.fails(t, merge.Options{}, merge.ErrRefused, "could not create it again")
		equal(t, testdb.Column[string](t, admin, definitions), before)
		f.untouched(t, "users")
		f.target = admin
		f.merge(t, merge.Options{})
	})
}
