// Package migrate times the PostgreSQL key migration beside a hand-written one and a blocking ALTER.
package migrate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/peak"
	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/benchmarks/internal/roomy"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// recipe is the shadow-column migration that a DBA would write, a statement at a time.
var recipe = []string{
	"ALTER TABLE orders ADD new_id bigint",
	`CREATE OR REPLACE FUNCTION sync() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.new_id := NEW.id; RETURN NEW; END';
	CREATE TRIGGER sync BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION sync();
	ALTER TABLE orders ENABLE ALWAYS TRIGGER sync`,
	`DO $$
	DECLARE
		done integer := 0;
		upto integer;
	BEGIN
		LOOP
			SELECT max(id) INTO upto FROM (SELECT id FROM orders WHERE id > done ORDER BY id LIMIT 10000) batch;
			EXIT WHEN upto IS NULL;
			UPDATE orders SET new_id = id WHERE id > done AND id <= upto;
			done := upto;
			COMMIT;
		END LOOP;
	END $$`,
	"CREATE UNIQUE INDEX CONCURRENTLY new_key ON orders (new_id)",
	`ALTER TABLE orders ADD CONSTRAINT agree CHECK (new_id IS NOT DISTINCT FROM id) NOT VALID,
		ADD CONSTRAINT filled CHECK (new_id IS NOT NULL) NOT VALID`,
	"ALTER TABLE orders VALIDATE CONSTRAINT agree, VALIDATE CONSTRAINT filled",
	"ANALYZE orders",
	`DROP TRIGGER sync ON orders;
	ALTER SEQUENCE orders_id_seq AS bigint OWNED BY orders.new_id;
	ALTER TABLE orders DROP id;
	ALTER TABLE orders RENAME new_id TO id;
	ALTER TABLE orders ALTER id SET NOT NULL, ALTER id SET DEFAULT snowkey.next_id();
	ALTER TABLE orders ADD CONSTRAINT orders_pkey PRIMARY KEY USING INDEX new_key, DROP CONSTRAINT filled`,
}

type bench struct {
	*testing.B
	db      *testdb.DB
	command string
	peakMiB float64 // of the command's last run of up
}

func BenchmarkMillionRows(b *testing.B) {
	newBench(b).compare(1_000_000, 3)
}

func BenchmarkTenMillionRows(b *testing.B) {
	if os.Getenv("SNOWKEY_BENCH_LARGE") != "1" {
		b.Skip("set SNOWKEY_BENCH_LARGE=1")
	}
	s := newBench(b)
	small := s.timed(1_000_000, s.snowkey)
	before := small()
	large := s.compare(10_000_000, 1)
	largeMiB := s.peakMiB
	b.ReportMetric(large.Seconds()/((before+small())/2).Seconds()/10, "x-time/row")
	b.ReportMetric(largeMiB/s.peakMiB, "x-memory-at-1M")
}

func newBench(b *testing.B) *bench {
	b.Helper()
	db, _ := roomy.Server(b, testserver.Postgres18)
	s := &bench{B: b, db: db, command: filepath.Join(b.TempDir(), "snowkey")}
	if err := schema.Install(b.Context(), s.db.DB, schema.NodeRange(0, 7)); err != nil {
		b.Fatal(err)
	}
	s.run(exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", s.command, "./cmd/snowkey"))
	return s
}

func (s *bench) compare(rows, rounds int) time.Duration {
	timings := ratio.Measure(rounds,
		s.timed(rows, s.snowkey),
		s.timed(rows, func() {
			for _, statement := range recipe {
				s.db.Must(s, statement)
			}
		}),
		s.timed(rows, func() { s.db.Must(s, "ALTER TABLE orders ALTER id TYPE bigint") }))
	ours, byHand, blocking := timings[0], timings[1], timings[2]
	s.ReportMetric(0, "ns/op")
	s.ReportMetric(ours.Median().Seconds(), "s")
	s.ReportMetric(ours.Over(byHand), "x-by-hand")
	s.ReportMetric(ours.Over(blocking), "x-blocking")
	s.ReportMetric(s.peakMiB, "peak-MiB")
	return ours.Median()
}

// timed returns work that migrates a new table, and is timed without the loading and the check of its result.
func (s *bench) timed(rows int, migrate func()) func() time.Duration {
	return func() time.Duration {
		s.db.Must(s, fmt.Sprintf(`DROP TABLE IF EXISTS orders;
			CREATE TABLE orders (id serial, customer integer NOT NULL, item text NOT NULL, created_at timestamptz NOT NULL);
			INSERT INTO orders SELECT n, abs(hashint4(n) %% 100000), 'item ' || n, now() FROM generate_series(1, %d) n;
			ALTER TABLE orders ADD PRIMARY KEY (id);
			CREATE INDEX ON orders (customer)`, rows))
		s.db.Must(s, "VACUUM ANALYZE orders")
		s.db.Must(s, "CHECKPOINT")
		took := ratio.Timed(migrate)
		want := fmt.Sprint("bigint ", rows*(rows+1)/2)
		if got := testdb.Value[string](s, s.db, "SELECT pg_typeof(max(id)) || ' ' || sum(id) FROM orders"); got != want {
			s.Fatalf("the keys' type and sum are %s, want %s", got, want)
		}
		return took
	}
}

// snowkey runs the command itself, planning included.
func (s *bench) snowkey() {
	dir := s.TempDir()
	s.run(exec.CommandContext(s.Context(), s.command, "migrate", "plan", "--dsn", s.db.URL(), "--table", "orders",
		"--strategy", "online", "--allow", "all", "--out", dir))
	up := exec.CommandContext(s.Context(), s.command, "migrate", "up", "--dsn", s.db.URL(), "--dir", dir)
	s.peakMiB = peak.Run(s.B, up) / (1 << 20)
}

func (s *bench) run(cmd *exec.Cmd) {
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%v\n%s", err, out)
	}
}
