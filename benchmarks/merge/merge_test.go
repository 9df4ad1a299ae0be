// Package merge_test times snowkey merge, its final check included, beside a plain dump and restore of the
// same rows with the engine's own programs.
package merge_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/peak"
	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/benchmarks/internal/roomy"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func BenchmarkMerge(b *testing.B) {
	command := filepath.Join(b.TempDir(), "snowkey")
	run(b, exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", command, "./cmd/snowkey"))
	rounds := map[int]int{1_000_000: 3}
	if testing.Short() {
		rounds[1_000_000] = 1
	}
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
	var merged *testdb.DB
	merge := func() time.Duration {
		merged = shape.target(b, sources[0].Target)
		args := []string{"merge", "--into", merged.URL()}
		for _, source := range sources {
			args = append(args, "--from", source.URL())
		}
		cmd := exec.CommandContext(b.Context(), command, args...)
		return ratio.Timed(func() { peakBytes = max(peakBytes, peak.Run(b, cmd)) })
	}
	// The sources' keys collide, so each is restored into a database of its own.
	var readingSources, readingResult time.Duration
	dumpAndRestore := func() (took time.Duration) {
		readingSources = 0
		for _, source := range sources {
			dumping, restoring := copyByDump(b, source, testdb.New(b, source.Target))
			took += dumping + restoring
			readingSources += dumping
		}
		return took
	}
	timings := ratio.Measure(rounds, merge, dumpAndRestore)
	// The merged database has wide keys and the map, so even a copy of it that checks nothing is more work than the peer's.
	// A check must then read both sides once more.
	copying := ratio.Measure(rounds, func() time.Duration {
		dumping, restoring := copyByDump(b, merged, testdb.New(b, merged.Target))
		readingResult = dumping
		return dumping + restoring
	})[0].Median()
	peer := timings[1].Median().Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(timings[0].Over(timings[1]), "x-dump+restore")
	b.ReportMetric(copying.Seconds()/peer, "result-x-dump+restore")
	b.ReportMetric((copying+readingSources+readingResult).Seconds()/peer, "checked-result-x-dump+restore")
	b.ReportMetric(timings[0].Median().Seconds()*1e6/float64(rows), "s/Mrows")
	b.ReportMetric(peer*1e6/float64(rows), "peer-s/Mrows")
	b.ReportMetric(peakBytes/(1<<20), "peak-MiB")
}

func copyByDump(b *testing.B, from, to *testdb.DB) (dumping, restoring time.Duration) {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "dump.sql"))
	if err != nil {
		b.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	dump, restore := from.Dump(b, file.Name()), to.Client(b)
	restore.Stdin = file
	dumping = ratio.Timed(func() { run(b, dump) })
	restoring = ratio.Timed(func() { run(b, restore) })
	return dumping, restoring
}

func run(b *testing.B, cmd *exec.Cmd) {
	b.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, output)
	}
}
