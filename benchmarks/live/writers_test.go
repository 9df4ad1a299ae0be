package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
)

const (
	writers       = 4
	writeInterval = 10 * time.Millisecond // for each of them
)

// experience is what the writers met.
type experience struct {
	commits, failures int
	took, longest     time.Duration
}

func (e experience) report(b *testing.B) {
	b.Helper()
	b.ReportMetric(float64(e.commits)/e.took.Seconds(), "writes/s")
	b.ReportMetric(float64(e.failures), "failed-writes")
	b.ReportMetric(e.longest.Seconds(), "longest-write-s")
}

// underWriters does some work while clients insert and update random rows, a statement at a time.
func (b bench) underWriters(work func()) (met experience) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	b.db.SetMaxIdleConns(writers + 2)
	var running sync.WaitGroup
	var mu sync.Mutex
	for n := range writers {
		random := rand.New(rand.NewPCG(1, uint64(n)))
		running.Go(func() {
			for tick := time.Tick(writeInterval); ctx.Err() == nil; <-tick {
				var err error
				took := ratio.Timed(func() { _, err = b.db.ExecContext(b.Context(), randomWrite(random)) })
				mu.Lock()
				met.longest = max(met.longest, took)
				if err == nil {
					met.commits++
				} else {
					met.failures++
				}
				mu.Unlock()
			}
		})
	}
	took := ratio.Timed(work)
	stop()
	running.Wait()
	met.took = took
	return met
}

func randomWrite(random *rand.Rand) string {
	table, row := random.IntN(tables.Tables), 1+random.IntN(tables.Rows)
	if random.IntN(2) == 0 {
		return fmt.Sprintf("INSERT INTO t%d (other) VALUES (%d)", table, row)
	}
	return fmt.Sprintf("UPDATE t%d SET note = 'changed' WHERE id = %d", table, row)
}
