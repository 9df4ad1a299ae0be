package idgen_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

func TestConcurrentCallersGetDistinctIncreasingIDs(t *testing.T) {
	for _, name := range []string{"twitter", "instagram", "epoch=2020-01-01,time=41,node=8,sequence=12,order=time-sequence-node"} {
		gen := must(idgen.New(7, idgen.WithLayout(must(idgen.ParseLayout(name)))))
		batches := make([][]int64, 8)
		var callers sync.WaitGroup
		for i := range batches {
			batches[i] = make([]int64, 20_000)
			callers.Go(func() {
				for chunk := range slices.Chunk(batches[i], 1+i%2*777) {
					if len(chunk) == 1 {
						chunk[0] = must(gen.Next())
					} else if err := gen.Fill(chunk); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		finished := time.Now()

		all := slices.Sorted(slices.Values(slices.Concat(batches...)))
		if distinct := len(slices.Compact(slices.Clone(all))); distinct != len(all) {
			t.Errorf("%s: %d of %d IDs are distinct", name, distinct, len(all))
		}
		if slices.ContainsFunc(batches, func(ids []int64) bool { return !slices.IsSorted(ids) }) {
			t.Errorf("%s: a caller saw its IDs go down", name)
		}
		for _, id := range all {
			if parts := must(gen.Layout().Decode(id)); parts.Node != 7 || parts.Time.After(finished) {
				t.Fatalf("%s: issued %+v by %s", name, parts, finished)
			}
		}
	}
}

func TestNoAllocation(t *testing.T) {
	gen, batch := must(idgen.New(7)), make([]int64, 5000)
	if n := testing.AllocsPerRun(20, func() { _, _ = must(gen.Next()), gen.Fill(batch) }); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
}

func TestQuickRestartRepeatsNothing(t *testing.T) {
	var last int64
	for range 200 {
		gen := must(idgen.New(7))
		id := must(gen.Next())
		if id <= last {
			t.Fatalf("a new generator issued %d after %d", id, last)
		}
		last = must(gen.Next())
	}
}

func TestExhaustedSequenceSleepsUntilTheNextTick(t *testing.T) {
	gen, clock := started()
	clock.pass(300 * time.Microsecond)
	for sequence := range int64(4096) {
		if parts := nextParts(gen); parts.Sequence != sequence || clock.slept != 0 {
			t.Fatalf("ID %d is %+v, after sleeping %s", sequence, parts, clock.slept)
		}
	}
	wantTime(t, nextParts(gen).Time, noon.Add(2*time.Millisecond))
	if clock.slept != 700*time.Microsecond || gen.Stats().SequenceWaits != 1 {
		t.Errorf("slept %s, with %+v", clock.slept, gen.Stats())
	}
}

func TestTicksSleptThroughAreUsedUp(t *testing.T) {
	gen, clock := started()
	clock.overshoot = 1500 * time.Microsecond
	batch := make([]int64, 4096)
	for range 100 {
		if err := gen.Fill(batch); err != nil {
			t.Fatal(err)
		}
		if lag := clock.Now().Sub(must(gen.Layout().Decode(batch[0])).Time); lag < 0 || lag > 5*time.Millisecond {
			t.Fatalf("an ID is %s behind the clock", lag)
		}
	}
	if clock.elapsed > 103*time.Millisecond {
		t.Errorf("100 ticks of IDs took %s", clock.elapsed)
	}
	clock.pass(2 * time.Millisecond)
	wantTime(t, nextParts(gen).Time, clock.Now().Truncate(time.Millisecond))
}

func TestModuloIsEvenAtLowRates(t *testing.T) {
	for _, gap := range []time.Duration{time.Millisecond, 20 * time.Millisecond, time.Second} {
		for _, shards := range []int64{2, 3, 4, 5, 10, 16, 64, 256} {
			gen, clock := started()
			counts := make([]int, shards)
			const each = 2560
			for range each * min(shards, 16) {
				clock.pass(gap)
				counts[must(gen.Next())%shards]++
			}
			if least, most := slices.Min(counts), slices.Max(counts); most-least > most/8 {
				t.Errorf("an ID every %s fills %d shards with %d to %d", gap, shards, least, most)
			}
		}
	}
}

func TestNewRefuses(t *testing.T) {
	wantMessage(t, errorOf(idgen.New(-1)), "nodes 0 to 1023")
	wantMessage(t, errorOf(idgen.New(1024)), "nodes 0 to 1023")
	wantMessage(t, errorOf(idgen.New(0, idgen.WithLayout(must(idgen.ParseLayout("mastodon"))))), "only decodes")
	wantMessage(t, errorOf(idgen.New(1, idgen.WithClock(nil))), "given nil")
	wantMessage(t, errorOf(idgen.New(1, idgen.WithTolerance(-1))), "negative")
	wantMessage(t, errorOf(idgen.New(1, idgen.WithPinnedNode(2))), "for Lease")
	wantError(t, errorOf(idgen.New(1, idgen.WithClock(&fakeClock{wall: time.Unix(0, 0)}))), idgen.ErrBeforeEpoch)
	wantError(t, errorOf(idgen.New(1, idgen.WithClock(&fakeClock{wall: noon.AddDate(99, 0, 0)}))), idgen.ErrLayoutEnded)
}

func TestClose(t *testing.T) {
	gen := must(idgen.New(7))
	id := must(gen.Next())
	for range 2 {
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
	}
	wantError(t, errorOf(gen.Next()), idgen.ErrClosed)
	wantError(t, gen.Fill(make([]int64, 1)), idgen.ErrClosed)
	wantError(t, gen.Observe(id), idgen.ErrClosed)
	if stats := gen.Stats(); !stats.Closed || stats.Node != 7 || stats.Leased {
		t.Errorf("%+v", stats)
	}
}

func TestObserve(t *testing.T) {
	gen, clock := started()
	from := func(node int64, ahead time.Duration) int64 {
		return must(gen.Layout().Encode(idgen.Parts{Time: clock.Now().Add(ahead), Node: node, Sequence: 99}))
	}
	for _, ahead := range []time.Duration{-time.Hour, 0, time.Millisecond, time.Second} {
		for _, node := range []int64{0, 1023} {
			seen, before := from(node, ahead), clock.slept
			if err := gen.Observe(seen); err != nil {
				t.Fatal(err)
			}
			if waited := clock.slept - before; waited != max(0, ahead) {
				t.Errorf("waited %s for an ID %s ahead", waited, ahead)
			}
			if id := must(gen.Next()); id <= seen || must(gen.Layout().Decode(id)).Time.After(clock.Now()) {
				t.Errorf("issued %d after seeing %d, at %s", id, seen, clock.Now())
			}
		}
	}

	last, before := must(gen.Next()), clock.slept
	wantError(t, gen.Observe(from(1, time.Second+time.Millisecond)), idgen.ErrTooFarAhead)
	wantMessage(t, gen.Observe(-5), "negative")
	if id := must(gen.Next()); id != last+1 || clock.slept != before {
		t.Errorf("a refused Observe moved the generator from %d to %d, in %s", last, id, clock.slept-before)
	}

	clock.frozen = true
	wantError(t, gen.Observe(from(1, 100*time.Millisecond)), idgen.ErrTooFarAhead)
	if waited := clock.slept - before; waited > time.Second {
		t.Errorf("waited %s for a clock that stands still", waited)
	}
}
