package postgres_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// club has a cycle, every kind of action on update, a key that is also a reference, partitions, an heir, an array, a
// reference with no foreign key, and a trigger and a rule that must not fire.
const club = `
	CREATE TABLE members (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, team_id integer, friend_ids integer[]);
	CREATE TABLE teams (id serial PRIMARY KEY, captain_id integer REFERENCES members ON UPDATE RESTRICT);
	ALTER TABLE members ADD FOREIGN KEY (team_id) REFERENCES teams ON UPDATE SET NULL DEFERRABLE INITIALLY DEFERRED;
	CREATE TABLE cards (member_id integer PRIMARY KEY REFERENCES members ON UPDATE CASCADE);
	CREATE TABLE visits (card integer REFERENCES cards ON DELETE CASCADE) PARTITION BY HASH (card);
	CREATE TABLE visits_0 PARTITION OF visits FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE visits_1 PARTITION OF visits FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE notes (about integer);
	CREATE TABLE old_notes () INHERITS (notes);
	CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''a trigger fired''; END';
	CREATE TRIGGER object BEFORE UPDATE OR DELETE ON visits FOR EACH ROW EXECUTE FUNCTION object();
	CREATE TRIGGER object AFTER UPDATE ON cards EXECUTE FUNCTION object();
	ALTER TABLE cards ENABLE ALWAYS TRIGGER object;
	CREATE RULE frozen AS ON UPDATE TO teams DO INSTEAD NOTHING;`

const joinClub = `
	INSERT INTO members (name, friend_ids) SELECT '{name}', ARRAY[ARRAY[max(id), 1], ARRAY[NULL, max(id)]] FROM members;
	INSERT INTO teams (captain_id) SELECT max(id) FROM members;
	UPDATE members SET team_id = (SELECT max(id) FROM teams) WHERE name = '{name}';
	INSERT INTO cards SELECT max(id) FROM members;
	INSERT INTO visits SELECT max(id) FROM members;
	INSERT INTO notes SELECT max(id) FROM members;
	INSERT INTO old_notes SELECT max(id) FROM members;`

var clubOptions = migrations.PlanOptions{All: true, Strategy: migrations.ShadowTable, Refs: []migrations.Ref{
	{Child: "notes.about", Parent: "members"}, {Child: "members.friend_ids", Parent: "members"},
}}

func join(t *testing.T, s site, names ...string) {
	t.Helper()
	for _, name := range names {
		s.Script(t, strings.ReplaceAll(joinClub, "{name}", name))
	}
}

func TestRenumberingGivesTheRowsThatTheCounterWouldHave(t *testing.T) {
	t.Parallel()
	eachSite(t, club, func(t *testing.T, model site) {
		s := newSite(t, testdb.New(t, model.Target), club)
		join(t, s, "a")
		m := write(t, s.DB, clubOptions)
		m.Up(t, s.DB, migrations.Validate)
		m.Up(t, s.DB, "")
		join(t, s, "b", "c", "d", "e", "f")

		const later = "CREATE TABLE fines (payer bigint REFERENCES cards); INSERT INTO fines SELECT max(id) FROM members"
		s.Script(t, later)
		snowflakes := testdb.Column[int](t, s.DB, "SELECT id FROM members WHERE name > 'a' ORDER BY name")
		expect.NoError(t, m.TryRenumber(t, s.DB))
		join(t, s, "g")

		widen := clubOptions
		widen.WidenOnly = true
		write(t, model.DB, widen).Up(t, model.DB, "")
		join(t, model, "a", "b", "c", "d", "e", "f")
		model.Script(t, later)
		join(t, model, "g")
		expect.Same(t, "the rows", enginetest.Contents(t, model.admin), enginetest.Contents(t, s.admin))
		expect.Same(t, "the schema", enginetest.Shape(t, model.admin), enginetest.Shape(t, s.admin))
		expect.Same(t, "the map", snowflakes, testdb.Column[int](t, s.DB,
			"SELECT old_id FROM snowkey.renumbered_"+m.ID+" WHERE relation = 'public.members' AND new_id BETWEEN 2 AND 6 ORDER BY new_id"))
	})
}

// followAdvice runs the statements that end a refusal, after its last colon.
func followAdvice(t *testing.T, s site, refusal error, phrase string) {
	t.Helper()
	enginetest.Refused(t, refusal, phrase)
	text := refusal.Error()
	for statement := range strings.SplitSeq(text[strings.LastIndex(text, ": ")+2:], "; ") {
		s.Must(t, statement)
	}
}

func TestRenumberingRefusesWhatItCannotDoRightOrBriefly(t *testing.T) {
	t.Parallel()
	eachSite(t, parentAndChild+"CREATE TABLE twin (id serial PRIMARY KEY)", func(t *testing.T, s site) {
		m := write(t, s.DB, migrations.PlanOptions{All: true})
		m.Up(t, s.DB, "")
		s.Script(t, `INSERT INTO parent SELECT FROM generate_series(1, 3000);
			INSERT INTO child SELECT id, 1 FROM parent, generate_series(1, 3);
			INSERT INTO twin SELECT max(id) FROM parent;
			CREATE TABLE outbox (subject bigint); INSERT INTO outbox SELECT max(id) FROM parent`)
		followAdvice(t, s, m.TryRenumber(t, s.DB), "is a key of both public.parent and public.twin")
		followAdvice(t, s, m.TryRenumber(t, s.DB), "CREATE INDEX CONCURRENTLY ON public.child (parent_id)")
		followAdvice(t, s, m.TryRenumber(t, s.DB), "('public.outbox', 'subject', true)")
		wantSnowflake(t, s.DB, "INSERT INTO parent DEFAULT VALUES RETURNING id")

		s.Must(t, "INSERT INTO parent (id) VALUES (2)") // which the counter has yet to reach
		expect.NoError(t, m.TryRenumber(t, s.DB))
		expect.Same(t, "the highest keys", []int{3002, 3001, 3001, 3001}, testdb.Column[int](t, s.DB, `SELECT unnest(ARRAY[
			(SELECT max(id) FROM parent), (SELECT max(parent_id) FROM child), (TABLE twin), (TABLE outbox)])`))
	})
}

func TestACounterAmongTheSnowflakesNeedsRenumbering(t *testing.T) {
	t.Parallel()
	eachSite(t, parentAndChild+"INSERT INTO parent DEFAULT VALUES", func(t *testing.T, s site) {
		m := write(t, s.DB, migrations.PlanOptions{All: true})
		m.Up(t, s.DB, "")
		s.Must(t, "INSERT INTO parent DEFAULT VALUES")
		m.Down(t, s.DB, migrations.Validate)
		enginetest.Refused(t, m.TryRenumber(t, s.DB), "without renumbering", "run up")
		m.Up(t, s.DB, "")

		s.Must(t, "SELECT setval('parent_id_seq', max(id)) FROM parent") // as scripts do after a restore
		enginetest.Refused(t, m.TryDown(t, s.DB, migrations.Validate), "public.parent_id_seq", "--renumber")
		expect.NoError(t, m.TryRenumber(t, s.DB))
		s.Must(t, "INSERT INTO parent DEFAULT VALUES")
		expect.Same(t, "the keys", []int{1, 2, 3}, testdb.Column[int](t, s.DB, "SELECT id FROM parent ORDER BY id"))
	})
}

func TestARenumberingThatFailsHalfWayCanOnlyGoOn(t *testing.T) {
	t.Parallel()
	eachSite(t, parentAndChild, func(t *testing.T, s site) {
		m := write(t, s.DB, migrations.PlanOptions{All: true})
		m.Up(t, s.DB, "")
		s.Must(t, "INSERT INTO parent DEFAULT VALUES; ALTER TABLE parent ADD CONSTRAINT obstacle CHECK (id <> 1)")
		expect.Error(t, m.TryRenumber(t, s.DB), "obstacle")
		expect.Same(t, "whether it is half undone", true, m.Status(t, s.DB).Undoing)
		enginetest.Refused(t, m.Try(t, s.DB, ""), "stopped on its way down")

		s.Must(t, "INSERT INTO parent (note) VALUES ('later'); ALTER TABLE parent DROP CONSTRAINT obstacle")
		expect.NoError(t, m.TryRenumber(t, s.DB))
		expect.Same(t, "the rows, in their order", []string{"1", "2 later"},
			testdb.Column[string](t, s.DB, "SELECT concat_ws(' ', id, note) FROM parent ORDER BY id"))
	})
}
