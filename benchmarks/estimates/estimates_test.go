// Package estimates holds what a plan foretells against what its migration then takes.
package estimates

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/family"
	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/benchmarks/internal/roomy"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var workloads = []family.Family{family.OneTable, family.FiveTables, {Name: "empty", Tables: 60}}

// BenchmarkEstimates reports each estimate over its measure. A plan does not tell locks under 0.1 s apart, and nor does this.
func BenchmarkEstimates(b *testing.B) {
	for _, target := range []testdb.Target{testserver.Postgres18, testserver.MySQL, testserver.MariaDB} {
		b.Run(string(target), func(b *testing.B) {
			strategies := []migrations.Strategy{migrations.ShadowTable, migrations.Blocking}
			settings := []string{"log-bin=binlog", "binlog-format=ROW"}
			if target == testserver.Postgres18 {
				strategies, settings = append(strategies, migrations.ShadowColumns), nil
			}
			db, server := roomy.Server(b, target, settings...)
			expect.NoError(b, schema.Install(b.Context(), db.DB, schema.NodeRange(0, 7)))
			for _, w := range workloads {
				for _, strategy := range strategies {
					b.Run(w.Name+"/"+string(strategy), func(b *testing.B) { site{b, db, server.DataDir()}.compare(w, strategy) })
				}
			}
		})
	}
}

type site struct {
	*testing.B
	db      *testdb.DB
	dataDir string
}

func (s site) compare(w family.Family, strategy migrations.Strategy) {
	w.Load(s.B, s.db)
	defer w.Drop(s.B, s.db)
	p, err := migrations.NewPlan(s.Context(), s.db.DB, migrations.PlanOptions{All: true, Strategy: strategy, MaxSwap: time.Minute})
	expect.NoError(s.B, err)
	files, err := p.FS(migrations.AllHazards)
	expect.NoError(s.B, err)

	diskBefore, logBefore := s.tableBytes(), s.logBytes()
	var stall time.Duration
	var peak int64
	ctx, stop := context.WithCancel(s.Context())
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			// A query that fails has waited all the same.
			stall = max(stall, ratio.Timed(func() { _, _ = s.db.ExecContext(s.Context(), "SELECT 1 FROM t0 WHERE id = 0") }))
		}
	})
	watchers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			peak = max(peak, s.tableBytes())
		}
	})
	took := ratio.Timed(func() { err = migrations.Up(s.Context(), s.db.DB, files, migrations.RunOptions{}) })
	stop()
	watchers.Wait()
	expect.NoError(s.B, err)

	const least = 100 * time.Millisecond
	s.ReportMetric(0, "ns/op")
	s.ReportMetric(took.Seconds(), "s")
	s.ReportMetric(stall.Seconds(), "stall-s")
	s.ReportMetric(p.Duration.Seconds()/took.Seconds(), "x-time")
	s.ReportMetric(max(p.Parts[0].Lock, least).Seconds()/max(stall, least).Seconds(), "x-lock")
	if w.Rows > 0 {
		s.ReportMetric(float64(p.DiskBytes)/float64(peak-diskBefore), "x-disk")
	}
	if logged := s.logBytes() - logBefore; w.Rows > 0 && logged > 1<<20 {
		s.ReportMetric(float64(p.LogBytes)/float64(logged), "x-log")
	}
}

// tableBytes is the size of the server's files, without its logs.
func (s site) tableBytes() int64 {
	return s.fileBytes(func(path string) bool { return strings.Contains(path, "/base/") || strings.HasSuffix(path, ".ibd") })
}

func (s site) logBytes() int64 {
	if s.db.Engine.IsMySQLFamily() {
		return s.fileBytes(func(path string) bool { return strings.Contains(path, "/binlog.") })
	}
	return testdb.Value[int64](s, s.db, "SELECT (pg_current_wal_lsn() - '0/0')::bigint")
}

func (s site) fileBytes(counts func(path string) bool) (total int64) {
	// Files come and go meanwhile.
	_ = filepath.Walk(s.dataDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && counts(path) {
			total += info.Size()
		}
		return nil
	})
	return total
}
