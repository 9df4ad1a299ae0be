package split_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func (f *fixture) expectRefused(t *testing.T, phrases ...string) {
	t.Helper()
	_, err := f.split(t)
	expectRefusal(t, err, phrases...)
	f.expectNoTraces(t)
}

func TestTablesThatCannotMoveAreRefusedByName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newest, newest, `
CREATE DOMAIN tenant AS bigint;
CREATE TABLE by_domain (id tenant PRIMARY KEY);
CREATE UNLOGGED TABLE cache (id bigint PRIMARY KEY);
CREATE TABLE shapes (owner bigint NOT NULL, outline json);
CREATE TABLE files (id bigint PRIMARY KEY, content oid);
CREATE TABLE derived (id bigint PRIMARY KEY, owner bigint NOT NULL GENERATED ALWAYS AS (id) STORED);
CREATE TABLE totals (id bigint PRIMARY KEY, owner bigint NOT NULL, twice bigint GENERATED ALWAYS AS (id * 2) STORED);
CREATE TRIGGER keen BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE orders ENABLE ALWAYS TRIGGER keen`,
		"by_domain.id", "cache.id", "shapes.owner", "files.id", "derived.owner", "totals.owner")
	f.a.Script(t, `INSERT INTO files VALUES (1, lo_create(0)); CREATE PUBLICATION warehouse FOR TABLE customers;
		INSERT INTO orders VALUES (1624, 600, '', 0); INSERT INTO items VALUES (100, 100, 1624)`)
	f.b.Must(t, "INSERT INTO countries VALUES (1, 'Peru')")
	phrases := []string{
		"by_domain is placed by a column whose type is a domain", "cache is unlogged", "shapes has no key",
		"files.content may refer to large objects", "derived has a generated column as its bucket column",
		"has TRIGGER keen", "customers is in publication warehouse", "countries on shard b has rows",
		"ties 1 row on shard a to public.orders",
	}
	if f.a.Target.Major() >= 18 {
		phrases = append(phrases, "CREATE UNIQUE INDEX CONCURRENTLY ON public.totals (id, owner)")
	}
	f.expectRefused(t, phrases...)

	f.a.Script(t, "GRANT SELECT ON orders TO pg_monitor; ALTER DATABASE "+f.a.DSN.Database()+" SET TimeZone = 'Asia/Tokyo'")
	f.b.Script(t, `ALTER TABLE orders ALTER cents TYPE int, DROP CONSTRAINT orders_customer_id_fkey;
		ALTER TABLE items ADD extra text; CREATE INDEX harmless ON items (order_id)`)
	f.expectRefused(t, `column public.orders.cents has "bigint NOT NULL" on shard a, and "integer NOT NULL" on shard b`,
		"constraint orders_customer_id_fkey of public.orders is on shard a, and not", "items.extra is on shard b, and not",
		"the grant of SELECT on public.orders to pg_monitor", "setting of TimeZone is on shard a")
	f.a.Must(t, "CREATE TABLE notes (id bigint)")
	f.expectRefused(t, "notes is not in the shard map")
}

func TestAWrongRequestOrAddressIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, oldest, newest, "")
	for database, phrase := range map[string]string{"postgres": "finds another database", "absent": `"absent" does not exist`} {
		f.request.Address = func(string) (string, error) { return address(f.a.DSN.WithDatabase(database)) }
		f.expectRefused(t, phrase)
	}
	f.request.Give.Buckets = shardmap.Buckets{{First: 1000, Last: 1024}}
	f.expectRefused(t, "are not all on one shard")
	f.request.Give.Name = "a"
	f.expectRefused(t, "holds buckets 0-1023 already")
}

func TestServersThatCannotReplicateAreRefused(t *testing.T) {
	t.Parallel()
	b := newDatabase(t, newest)
	a, server := testdb.Private(t, newest, testserver.Options{})
	a.SetMaxIdleConns(0)
	f := fixtureOn(t, a, b, "")
	expect.NoError(t, server.Restart(t.Context(), "max_replication_slots=1", "synchronous_standby_names=*"))
	f.expectRefused(t, "shard a has wal_level replica", "max_replication_slots 1, with 0 in use", "count as a standby")
}

// Each refusal's advice is followed, until the split goes through.
func TestAnOrdinaryAccountWithHostileSettingsCanSplit(t *testing.T) {
	t.Parallel()
	server := serverFor(t, newest)
	if server.Target.Major() < 16 {
		t.Skip("before PostgreSQL 16, only a superuser may subscribe")
	}
	const password = "never-in-a-log"
	adminA, adminB := newDatabase(t, newest), newDatabase(t, newest)
	account := adminA.DSN.Database() // which is unique on the server
	adminA.Must(t, "CREATE ROLE "+account+" LOGIN PASSWORD '"+password+"'")
	for _, db := range []*testdb.DB{adminA, adminB} {
		db.Must(t, "ALTER DATABASE "+db.DSN.Database()+" OWNER TO "+account)
	}
	requirePassword(t, server, adminA, account)
	asShop := func(db *testdb.DB) *testdb.DB { return db.As(t, db.DSN.WithUser(account, password)) }
	f := fixtureOn(t, asShop(adminA), asShop(adminB), `
CREATE TABLE readings (id bigint PRIMARY KEY, at timestamptz, span interval, x float8, tags text[], raw bytea, doc xml)`,
		"readings.id")
	const row = `'2026-01-02 03:04:05+00', '-1 day 2 hours', 0.1::float8 + 0.2, ARRAY['é\', NULL], '\x00ff', 'a<b/>'`
	f.a.Must(t, "INSERT INTO readings VALUES (600, "+row+")")
	for _, setting := range []string{
		"client_encoding = LATIN1", "TimeZone = 'Pacific/Chatham'", "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard",
		"extra_float_digits = -5", "bytea_output = escape", "xmloption = document", "standard_conforming_strings = off",
		"array_nulls = off", "quote_all_identifiers = on", "search_path = public, pg_catalog", "synchronous_commit = off",
		"default_transaction_isolation = serializable", "enable_tidscan = off",
	} {
		adminA.Must(t, "ALTER ROLE "+account+" SET "+setting)
	}
	f.a.SetMaxIdleConns(0)
	f.b.SetMaxIdleConns(0)
	adminB.Must(t, "ALTER DATABASE "+adminB.DSN.Database()+" SET log_statement = 'all'")

	onTarget := "ALTER ROLE " + account + ` IN DATABASE "` + adminB.DSN.Database() + `" SET `
	for _, advice := range [][]string{
		{"ALTER ROLE " + account + " REPLICATION", "GRANT SET ON PARAMETER session_replication_role TO " + account},
		{onTarget + "client_encoding = UTF8", onTarget + "array_nulls = on", onTarget + "xmloption = content"},
	} {
		f.expectRefused(t, advice...)
		adminA.Script(t, strings.Join(advice, "; "))
	}
	adminA.Must(t, "GRANT SET ON PARAMETER log_parameter_max_length TO "+account)
	f.expectRefused(t, "grant it pg_create_subscription")
	adminA.Must(t, "GRANT pg_create_subscription TO "+account)

	f.copyOnly(t)
	adminA.Must(t, "INSERT INTO readings VALUES (700, "+row+")")
	f.mustSplit(t)
	expect.Same(t, "intact rows", 2, testdb.Value[int](t, adminB,
		"SELECT count(*) FROM readings WHERE (at, span, x, tags, raw, doc::text) = ("+row+")"))

	log, err := os.ReadFile(filepath.Join(server.DataDir(), "..", "server.log"))
	expect.NoError(t, err)
	if !strings.Contains(string(log), "snowkey.statement") || strings.Contains(string(log), password) {
		t.Error("the server's log lacks the split's statements, or has its password")
	}
}

// requirePassword is for a subscription of an ordinary account, which may not connect without one.
func requirePassword(t *testing.T, server *testserver.Server, admin *testdb.DB, account string) {
	t.Helper()
	rules := "host all " + account + " 127.0.0.1/32 password\nhost all all 127.0.0.1/32 trust\n"
	expect.NoError(t, os.WriteFile(filepath.Join(server.DataDir(), "pg_hba.conf"), []byte(rules), 0o600))
	admin.Must(t, "SELECT pg_reload_conf()")
	_, wrong := admin.DSN.WithUser(account, "wrong").Native()
	expect.Eventually(t, "the server to ask for a password", func() bool {
		conn, err := pgconn.Connect(t.Context(), wrong)
		if err == nil {
			_ = conn.Close(t.Context())
		}
		return err != nil
	})
}
