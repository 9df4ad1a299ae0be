// Package live times the online migration of a family beside the blocking one: idle, under writers, and on the way back.
package live

import (
	"fmt"
	"io/fs"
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

var tables = family.FiveTables

type bench struct {
	*testing.B
	db *testdb.DB
}

func each(b *testing.B, run func(bench)) {
	b.Helper()
	for _, target := range []testdb.Target{testserver.Postgres18, testserver.MySQL, testserver.MariaDB} {
		b.Run(string(target), func(b *testing.B) {
			var settings []string
			if target != testserver.Postgres18 {
				settings = []string{"log-bin=binlog", "binlog-format=ROW"}
			}
			db, _ := roomy.Server(b, target, settings...)
			expect.NoError(b, schema.Install(b.Context(), db.DB, schema.NodeRange(0, 7)))
			run(bench{b, db})
			b.ReportMetric(0, "ns/op")
		})
	}
}

// up plans a migration, and runs it to a phase.
func (b bench) up(options migrations.PlanOptions, to migrations.Phase) fs.FS {
	options.All, options.MaxSwap = true, time.Minute
	p, err := migrations.NewPlan(b.Context(), b.db.DB, options)
	expect.NoError(b, err)
	files, err := p.FS(migrations.AllHazards)
	expect.NoError(b, err)
	expect.NoError(b, migrations.Up(b.Context(), b.db.DB, files, migrations.RunOptions{To: to}))
	return files
}

// onNewTables returns work that is timed without the loading of its tables.
func (b bench) onNewTables(work func()) func() time.Duration {
	return func() time.Duration {
		tables.Load(b.B, b.db)
		defer tables.Drop(b.B, b.db)
		return ratio.Timed(work)
	}
}

// The peer is the blocking strategy, which is a plain ALTER of each table. pt-online-schema-change cannot move a family.
func BenchmarkFamily(b *testing.B) {
	each(b, func(b bench) {
		online := func() { b.up(migrations.PlanOptions{Strategy: migrations.Online}, "") }
		var met experience
		timings := ratio.Measure(1,
			b.onNewTables(func() { b.up(migrations.PlanOptions{Strategy: migrations.Blocking}, "") }),
			b.onNewTables(online),
			b.onNewTables(func() { met = b.underWriters(online) }))
		blocking, idle, busy := timings[0], timings[1], timings[2]
		b.ReportMetric(idle.Median().Seconds(), "s")
		b.ReportMetric(idle.Over(blocking), "x-blocking")
		b.ReportMetric(busy.Over(blocking), "x-blocking-under-writers")
		met.report(b.B)
	})
}

// BenchmarkUndo times down from a reversible swap beside the way up, and then the renumbering of a tenth as many rows as
// the tables began with.
func BenchmarkUndo(b *testing.B) {
	each(b, func(b bench) {
		tables.Load(b.B, b.db)
		var files fs.FS
		up := ratio.Timed(func() {
			files = b.up(migrations.PlanOptions{Strategy: migrations.Online, Reversible: true}, migrations.Validate)
		})
		down := func(options migrations.RunOptions) time.Duration {
			return ratio.Timed(func() { expect.NoError(b, migrations.Down(b.Context(), b.db.DB, files, options)) })
		}
		var back time.Duration
		b.underWriters(func() { back = down(migrations.RunOptions{}) }).report(b.B)
		b.ReportMetric(back.Seconds()/up.Seconds(), "down-x-up")

		files = b.up(migrations.PlanOptions{Strategy: migrations.Blocking}, "")
		b.db.Must(b, fmt.Sprintf("INSERT INTO t0 (other, note) SELECT 0, 'new' FROM t1 WHERE id <= %d", tables.Rows/10))
		for i := 1; i < tables.Tables; i++ {
			b.db.Must(b, fmt.Sprintf("INSERT INTO t%d (other) SELECT id FROM t0 WHERE note = 'new'", i))
		}
		renumbering := down(migrations.RunOptions{To: migrations.Validate, Renumber: true})
		b.ReportMetric(renumbering.Seconds(), "renumber-s")
		b.ReportMetric(renumbering.Seconds()/up.Seconds(), "renumber-x-up")
	})
}
