// Package migratemysql times snowkey migrate on MySQL and MariaDB beside pt-online-schema-change.
package migratemysql

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/peak"
	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/benchmarks/internal/roomy"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const million = 1_000_000

// bench is a durable server with its binary log on and room for the table in memory, and the command.
type bench struct {
	*testing.B
	db      *testdb.DB
	server  *testserver.Server
	snowkey string
}

func each(b *testing.B, run func(bench)) {
	b.Helper()
	snowkey := filepath.Join(b.TempDir(), "snowkey")
	mustRun(b, exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", snowkey, "./cmd/snowkey"))
	for _, variant := range []struct {
		name     string
		target   testdb.Target
		settings []string
	}{
		{"mysql", testserver.MySQL, nil},
		{"mariadb", testserver.MariaDB, nil},
		{"lock-mode-2-mariadb", testserver.MariaDB, []string{"innodb-autoinc-lock-mode=2"}}, // lets two connections copy
	} {
		b.Run(variant.name, func(b *testing.B) {
			db, server := roomy.Server(b, variant.target, append(variant.settings, "log-bin=binlog", "binlog-format=ROW")...)
			mustRun(b, exec.CommandContext(b.Context(), snowkey, "init", "--dsn", db.URL(), "--nodes", "0-15"))
			run(bench{b, db, server, snowkey})
			b.ReportMetric(0, "ns/op")
		})
	}
}

func mustRun(b *testing.B, cmd *exec.Cmd) {
	b.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// load makes a table with one secondary index, whose order is unlike the key's.
func (b bench) load(rows int) {
	b.db.Script(b, `
		SET sql_log_bin = 0;
		DROP TABLE IF EXISTS orders;
		CREATE TABLE orders (
			id INT AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL, total DECIMAL(12, 2) NOT NULL,
			note VARCHAR(40) NOT NULL, created_at DATETIME NOT NULL
		);
		CREATE TABLE numbers (n INT PRIMARY KEY);
		INSERT INTO numbers
		WITH RECURSIVE number (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM number WHERE n < 999) SELECT n FROM number;`)
	for first := 0; first < rows; first += million {
		b.db.Script(b, fmt.Sprintf(`
			SET sql_log_bin = 0;
			INSERT INTO orders
			SELECT id, id * 7919 %% 100003, id %% 50000 / 100, CONCAT('order number ', id), '2024-01-01' + INTERVAL id SECOND
			FROM (SELECT %d + 1 + a.n * 1000 + b.n AS id FROM numbers a STRAIGHT_JOIN numbers b ORDER BY 1 LIMIT %d) ids`,
			first, million))
	}
	b.db.Script(b, "DROP TABLE numbers; CREATE INDEX by_customer ON orders (customer); ANALYZE TABLE orders")
	// Nobody is to pay for writing the load out.
	b.db.Script(b, "FLUSH TABLES orders FOR EXPORT; UNLOCK TABLES")
}

func (b bench) checkWidened(rows int) {
	create := testdb.Value[string](b, b.db, `SELECT data_type FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name = 'orders' AND column_name = 'id'`)
	if count := testdb.Value[int](b, b.db, "SELECT COUNT(*) FROM orders"); create != "bigint" || count != rows {
		b.Fatalf("the table has %d rows and a key of type %s", count, create)
	}
}

// migrate times the two commands from start to end, and returns the peak memory of the second in MiB.
func (b bench) migrate(rows int, upFlags ...string) (took time.Duration, peakMiB float64) {
	b.load(rows)
	dir := b.TempDir()
	up := append([]string{"migrate", "up", "--dsn", b.db.URL(), "--dir", dir}, upFlags...)
	took = ratio.Timed(func() {
		mustRun(b.B, exec.CommandContext(b.Context(), b.snowkey, "migrate", "plan", "--dsn", b.db.URL(),
			"--table", "orders", "--out", dir, "--strategy", "online", "--allow", "all"))
		peakMiB = peak.Run(b.B, exec.CommandContext(b.Context(), b.snowkey, up...)) / (1 << 20)
	})
	b.checkWidened(rows)
	return took, peakMiB
}

const widen = "MODIFY id BIGINT NOT NULL AUTO_INCREMENT"

func (b bench) percona(rows int) time.Duration {
	toolkit := testdb.Require(b, testserver.Program{Name: "percona-toolkit", Debian: []string{"percona-toolkit"}})
	b.load(rows)
	cmd := toolkit.Command(b.Context(), "pt-online-schema-change", "--no-version-check", "--recursion-method=none",
		"--alter", widen, "--execute",
		fmt.Sprintf("h=127.0.0.1,P=%d,u=root,D=%s,t=orders", b.server.Port, b.db.DSN.Database()))
	modules, _ := filepath.Glob(filepath.Join(toolkit.Root, "usr/lib/*/perl*/5*"))
	shared, _ := filepath.Glob(filepath.Join(toolkit.Root, "usr/share/perl*"))
	cmd.Env = append(cmd.Env, "PERL5LIB="+strings.Join(append(modules, shared...), ":"))
	if plugins, _ := filepath.Glob(filepath.Join(toolkit.Root, "usr/lib/*/libmariadb3/plugin")); plugins != nil {
		cmd.Env = append(cmd.Env, "MARIADB_PLUGIN_DIR="+plugins[0]) // for MySQL's way of logging in
	}
	defer b.checkWidened(rows)
	return ratio.Timed(func() { mustRun(b.B, cmd) })
}

// bareCopy is the floor for one connection: one statement each to copy, index and compare, and no writes followed.
func (b bench) bareCopy() time.Duration {
	b.load(million)
	defer b.checkWidened(million)
	return ratio.Timed(func() {
		b.db.Script(b, `CREATE TABLE wide LIKE orders; ALTER TABLE wide DROP INDEX by_customer, `+widen+`;
			INSERT INTO wide SELECT * FROM orders; CREATE INDEX by_customer ON wide (customer)`)
		differing := testdb.Value[int](b, b.db, `SELECT COUNT(*) FROM orders o LEFT JOIN wide w USING (id)
			WHERE NOT (o.customer, o.total, o.note, o.created_at) <=> (w.customer, w.total, w.note, w.created_at)`)
		if differing != 0 {
			b.Fatalf("%d rows differ", differing)
		}
		b.db.Script(b, "DROP TABLE orders; RENAME TABLE wide TO orders")
	})
}

// BenchmarkMillionRows includes snowkey's planning, its comparison of every row and its switch. The peer has none.
func BenchmarkMillionRows(b *testing.B) {
	rounds := 3
	if testing.Short() {
		rounds = 1
	}
	each(b, func(b bench) {
		timings := ratio.Measure(rounds,
			func() time.Duration { took, _ := b.migrate(million); return took },
			func() time.Duration { return b.percona(million) },
			// Naming a replica keeps the indexes in place during the copy. The server stands in for one that never lags.
			func() time.Duration { took, _ := b.migrate(million, "--replica", b.db.URL()); return took },
			b.bareCopy)
		b.ReportMetric(timings[0].Median().Seconds(), "snowkey-s")
		b.ReportMetric(timings[1].Median().Seconds(), "pt-osc-s")
		b.ReportMetric(timings[0].Over(timings[1]), "x-pt-osc")
		b.ReportMetric(timings[2].Median().Seconds(), "with-replica-s")
		b.ReportMetric(timings[2].Over(timings[1]), "with-replica-x-pt-osc")
		b.ReportMetric(timings[3].Over(timings[1]), "bare-copy-x-pt-osc")
	})
}

// BenchmarkTenMillionRows also reports the time for each row, and the command's memory, against those at a million.
func BenchmarkTenMillionRows(b *testing.B) {
	if os.Getenv("SNOWKEY_BENCH_LARGE") != "1" {
		b.Skip("set SNOWKEY_BENCH_LARGE=1")
	}
	each(b, func(b bench) {
		before, smallPeak := b.migrate(million)
		large, largePeak := b.migrate(10 * million)
		after, _ := b.migrate(million)
		small := (before + after) / 2
		peer := b.percona(10 * million)
		b.ReportMetric(large.Seconds(), "snowkey-s")
		b.ReportMetric(peer.Seconds(), "pt-osc-s")
		b.ReportMetric(large.Seconds()/peer.Seconds(), "x-pt-osc")
		b.ReportMetric(large.Seconds()/small.Seconds()/10, "x-time/row")
		b.ReportMetric(smallPeak, "MiB-at-1M")
		b.ReportMetric(largePeak, "MiB-at-10M")
	})
}
