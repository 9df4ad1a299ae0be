// Package merge_test times snowkey merge, its final check included, beside a plain dump and restore of the
// same rows with the engine's own programs.
package merge_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/snowkey-go/snowkey/benchmarks/internal/peak"
	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/benchmarks/internal/roomy"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func BenchmarkMerge(b *testing.B) {
	command := filepath.Join(b.TempDir(), "snowkey")
	run(b, exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", command, "./cmd/snowkey"))
	rounds := map[int]int{1_000_000: 3}
	if os.Getenv("SNOWKEY_BENCH_LARGE") == "1" {
		rounds[10_000_000] = 1
	}
	for _, target := range []testdb.Target{testserver.Postgres18, testserver.MySQL, testserver.MariaDB} {
		for _, shape := range shapes {
			for _, rows := range slices.Sorted(maps.Keys(rounds)) {
				b.Run(fmt.Sprintf("%s/%s/rows=%dM", target, shape.name, rows/1_000_000), func(b *testing.B) {
					_, server := roomy.Server(b, target)
					b.Setenv(target.Variable(), server.URL)
					measure(b, command, shape.sources(b, target, rows), shape, rows, rounds[rows])
				})
			}
		}
	}
}

func measure(b *testing.B, command string, sources []*testdb.DB, shape shape, rows, rounds int) {
	b.Helper()
	var peakBytes float64
	merge := func() time.Duration {
		args := []string{"merge", "--into", shape.target(b, sources[0].Target).URL()}
		for _, source := range sources {
			args = append(args, "--from", source.URL())
		}
		cmd := exec.CommandContext(b.Context(), command, args...)
		return ratio.Timed(func() { peakBytes = max(peakBytes, peak.Run(b, cmd)) })
	}
	// The sources' keys collide, so each is restored into a database of its own.
	dumpAndRestore := func() (took time.Duration) {
		for _, source := range sources {
			took += copyByDump(b, source, testdb.New(b, source.Target))
		}
		return took
	}
	timings := ratio.Measure(rounds, merge, dumpAndRestore)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(timings[0].Over(timings[1]), "x-dump+restore")
	b.ReportMetric(timings[0].Median().Seconds()*1e6/float64(rows), "s/Mrows")
	b.ReportMetric(timings[1].Median().Seconds()*1e6/float64(rows), "peer-s/Mrows")
	b.ReportMetric(peakBytes/1e6, "peak-MB")
}

func copyByDump(b *testing.B, from, to *testdb.DB) time.Duration {
	b.Helper()
	programs := testdb.Require(b, from.Target.Program())
	file, err := os.Create(filepath.Join(b.TempDir(), "dump.sql"))
	if err != nil {
		b.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var dump, restore []string
	switch from.Engine {
	case dialect.Postgres:
		dump = []string{"pg_dump", "--file", file.Name(), from.URL()}
		restore = []string{"psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", to.URL()}
	case dialect.MariaDB:
		dump = append(mysqlArgs(b, "mariadb-dump", from), "--single-transaction", "--result-file="+file.Name())
		restore = mysqlArgs(b, "mariadb", to)
	default:
		dump = append(mysqlArgs(b, "mysqldump", from), "--single-transaction", "--result-file="+file.Name())
		restore = mysqlArgs(b, "mysql", to)
	}
	return ratio.Timed(func() {
		for _, args := range [][]string{dump, restore} {
			cmd := exec.CommandContext(b.Context(), programs.Path(args[0]), args[1:]...)
			cmd.Stdin = file
			run(b, cmd)
		}
	})
}

func mysqlArgs(b *testing.B, program string, db *testdb.DB) []string {
	b.Helper()
	config, err := mysql.ParseDSN(db.URL())
	if err != nil {
		b.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(config.Addr)
	b.Setenv("MYSQL_PWD", config.Passwd)
	return []string{program, "--no-defaults", "--host=" + host, "--port=" + port, "-u", config.User, config.DBName}
}

func run(b *testing.B, cmd *exec.Cmd) {
	b.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, output)
	}
}
