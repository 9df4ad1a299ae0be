// Package idgen_test measures the generator beside other generators, and beside the least that one can do.
package idgen_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bwmarrin/snowflake"
	"github.com/google/uuid"
	"github.com/rs/xid"
	"github.com/sony/sonyflake"

	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/memlease"
)

// A burst fits in one tick, so that no generator ever waits. Sonyflake's tick holds only 256.
const (
	burst     = 3750
	sonyBurst = 250
	rounds    = 401
)

var sink int64

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inFreshTick times a burst, after a pause that gives every generator a new tick. The pause spins, since
// a core that has slept wakes up slow.
func inFreshTick(pause time.Duration, work func()) func() time.Duration {
	return func() time.Duration {
		for began := time.Now(); time.Since(began) < pause; {
			sink++
		}
		return ratio.Timed(work)
	}
}

func nextBurst(gen *idgen.Generator) func() {
	return func() {
		for range burst {
			id, err := gen.Next()
			if err != nil {
				panic(err)
			}
			sink += id
		}
	}
}

// BenchmarkNext reports Next's time as a multiple of each peer's.
func BenchmarkNext(b *testing.B) {
	node := must(snowflake.NewNode(1))
	sony := must(sonyflake.New(sonyflake.Settings{MachineID: func() (uint16, error) { return 1, nil }}))
	var state atomic.Int64
	origin := time.Now()

	peers := []string{"floor", "bwmarrin", "sonyflake", "xid", "uuidv7"}
	const pause = time.Millisecond
	timings := ratio.Measure(rounds,
		inFreshTick(pause, nextBurst(must(idgen.New(1)))),
		inFreshTick(pause, func() { // one monotonic clock read and one compare-and-swap
			for range burst {
				state.CompareAndSwap(state.Load(), int64(time.Since(origin)))
			}
		}),
		inFreshTick(pause, func() {
			for range burst {
				sink += int64(node.Generate())
			}
		}),
		func() time.Duration {
			return burst / sonyBurst * inFreshTick(10*pause, func() {
				for range sonyBurst {
					sink += int64(must(sony.NextID()))
				}
			})()
		},
		inFreshTick(pause, func() {
			for range burst {
				sink += int64(xid.New()[11])
			}
		}),
		inFreshTick(pause, func() {
			for range burst {
				sink += int64(must(uuid.NewV7())[15])
			}
		}),
	)
	b.ReportMetric(float64(timings[0].Median())/burst, "ns/op")
	for i, peer := range peers {
		b.ReportMetric(timings[0].Over(timings[i+1]), "x-"+peer)
	}
}

// BenchmarkContendedNext reports Next's time as a multiple of bwmarrin's when two goroutines share a generator.
func BenchmarkContendedNext(b *testing.B) {
	gen, node := must(idgen.New(1)), must(snowflake.NewNode(1))
	inPair := func(next func() int64) func() time.Duration {
		return func() time.Duration {
			time.Sleep(time.Millisecond)
			var ready, total atomic.Int64
			var pair sync.WaitGroup
			for range 2 {
				pair.Go(func() {
					for ready.Add(1); ready.Load() < 2; { // start together
						runtime.Gosched()
					}
					total.Add(int64(ratio.Timed(func() {
						for range burst / 2 {
							next()
						}
					})))
				})
			}
			pair.Wait()
			return time.Duration(total.Load())
		}
	}
	timings := ratio.Measure(rounds,
		inPair(func() int64 { return must(gen.Next()) }), inPair(func() int64 { return int64(node.Generate()) }))
	b.ReportMetric(float64(timings[0].Median())/burst, "ns/op")
	b.ReportMetric(timings[0].Over(timings[1]), "x-bwmarrin")
}

// BenchmarkLeasedNext reports a leased Next's time as a multiple of a fixed node's.
func BenchmarkLeasedNext(b *testing.B) {
	leased := must(idgen.Lease(b.Context(), memlease.New(idgen.Layout{}, 1, 1, time.Now)))
	defer leased.Close()
	timings := ratio.Measure(rounds,
		inFreshTick(time.Millisecond, nextBurst(leased)), inFreshTick(time.Millisecond, nextBurst(must(idgen.New(2)))))
	b.ReportMetric(float64(timings[0].Median())/burst, "ns/op")
	b.ReportMetric(timings[0].Over(timings[1]), "x-fixed")
}

// BenchmarkSustained reports how close one busy caller gets to 4,096 IDs a millisecond, and at what cost.
func BenchmarkSustained(b *testing.B) {
	gen, node := must(idgen.New(1)), must(snowflake.NewNode(1))
	for name, next := range map[string]func() int64{
		"snowkey":  func() int64 { return must(gen.Next()) },
		"bwmarrin": func() int64 { return int64(node.Generate()) },
	} {
		const ticks = 3000
		cpuBefore := cpuTime(b)
		took := ratio.Timed(func() {
			for range ticks * 4096 {
				sink += next()
			}
		})
		b.ReportMetric(100*float64(ticks*time.Millisecond)/float64(took), name+"-%-of-limit")
		b.ReportMetric(100*float64(cpuTime(b)-cpuBefore)/float64(took), name+"-%-of-core")
	}
	b.ReportMetric(0, "ns/op")
}

func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFill reports how many times faster Fill is than Next, on a layout that neither exhausts.
func BenchmarkFill(b *testing.B) {
	gen := must(idgen.New(1, idgen.WithLayout(must(idgen.ParseLayout("epoch=2025-01-01,time=39,node=2,sequence=22")))))
	ids := make([]int64, 1000)
	timings := ratio.Measure(rounds,
		inFreshTick(0, func() {
			if err := gen.Fill(ids); err != nil {
				b.Fatal(err)
			}
		}),
		inFreshTick(0, func() {
			for i := range ids {
				ids[i] = must(gen.Next())
			}
		}),
	)
	b.ReportMetric(float64(timings[0].Median())/float64(len(ids)), "ns/op")
	b.ReportMetric(timings[1].Over(timings[0]), "times-faster")
}
