package idgen_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

func TestStepBackKeepsGoingOnMonotonicTime(t *testing.T) {
	gen, clock := started()
	held := nextParts(gen).Time
	clock.step(-8 * time.Hour)
	clock.pass(time.Minute)
	wantTime(t, nextParts(gen).Time, held)
	if behind := gen.Stats().ClockBehind; behind != 8*time.Hour-time.Minute {
		t.Errorf("the clock is said to be %s behind", behind)
	}

	// Ten ticks' worth: the first advance is long due, and each other takes a millisecond.
	if err := gen.Fill(make([]int64, 10*4096)); err != nil {
		t.Fatal(err)
	}
	wantTime(t, nextParts(gen).Time, held.Add(10*time.Millisecond))
	if clock.slept != 9*time.Millisecond {
		t.Errorf("ten ticks took %s", clock.slept)
	}

	clock.pass(9 * time.Hour)
	wantTime(t, nextParts(gen).Time, clock.Now())
}

func TestTolerance(t *testing.T) {
	for _, c := range []struct {
		tolerance, step time.Duration
		fails           bool
	}{
		{0, time.Nanosecond, true},
		{0, time.Hour, true},
		{5 * time.Millisecond, 5 * time.Millisecond, false},
		{5 * time.Millisecond, 6 * time.Millisecond, true},
	} {
		gen, clock := started(idgen.WithTolerance(c.tolerance))
		last := must(gen.Next())
		clock.step(-c.step)
		if c.fails {
			batch := []int64{1, 2}
			wantError(t, errorOf(gen.Next()), idgen.ErrClockBackward)
			wantError(t, gen.Fill(batch), idgen.ErrClockBackward)
			if !slices.Equal(batch, []int64{0, 0}) || gen.Stats().ClockRefusals != 2 {
				t.Errorf("%+v: Fill left %v, with %+v", c, batch, gen.Stats())
			}
			clock.pass(c.step)
		}
		if id := must(gen.Next()); id != last+1 || clock.slept != 0 {
			t.Errorf("%+v: issued %d after %d, and slept %s", c, id, last, clock.slept)
		}
	}
}

func TestFollowsAStepForwardOrASuspend(t *testing.T) {
	gen, clock := started()
	must(gen.Next())
	clock.step(time.Hour)
	wantTime(t, nextParts(gen).Time, clock.Now())

	// With the system's clock, the step is seen once the tick has ended.
	synctest.Test(t, func(t *testing.T) {
		before := clock.Now()
		clock.step(time.Hour)
		wantTime(t, must(gen.Layout().Decode(must(gen.NextAsOnSystemClock()))).Time, before)
		clock.pass(time.Millisecond)
		wantTime(t, must(gen.Layout().Decode(must(gen.NextAsOnSystemClock()))).Time, clock.Now())
	})
}

func TestAWallClockThatStandsStillBlocksNobody(t *testing.T) {
	gen, clock := started()
	clock.frozen = true
	if err := gen.Fill(make([]int64, 3*4096)); err != nil || clock.slept > 3*time.Millisecond {
		t.Errorf("three ticks took %s: %v", clock.slept, err)
	}
	strict, clock := started(idgen.WithTolerance(0))
	clock.frozen = true
	wantError(t, strict.Fill(make([]int64, 4097)), idgen.ErrClockBackward)
}

func TestTheClockLeavesTheLayout(t *testing.T) {
	gen, clock := started()
	last := must(gen.Next())
	clock.step(-50 * 365 * 24 * time.Hour)
	wantError(t, errorOf(gen.Next()), idgen.ErrBeforeEpoch)

	clock.wall = gen.Layout().End().Add(-time.Millisecond)
	batch := make([]int64, 4000)
	if err := gen.Fill(batch); err != nil || batch[0] <= last {
		t.Fatalf("the last tick gave %d, %v", batch[0], err)
	}
	clock.step(-time.Hour) // monotonic time must not carry it over the end either
	wantError(t, gen.Fill(batch), idgen.ErrLayoutEnded)
	clock.step(2 * time.Hour)
	wantError(t, errorOf(gen.Next()), idgen.ErrLayoutEnded)
}

func TestAnyClockHistoryGivesIncreasingIDs(t *testing.T) { synctest.Test(t, tryClockHistories) }

func tryClockHistories(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		layout := must(idgen.ParseLayout([]string{
			"epoch=2020-01-01,time=41,node=4,sequence=2", "epoch=2020-01-01,unit=10ms,time=41,node=4,sequence=5,order=time-sequence-node",
		}[random.IntN(2)]))
		unit := layout.Unit()
		tolerance := []time.Duration{0, 5 * unit, math.MaxInt64}[random.IntN(3)]
		gen, clock := started(idgen.WithLayout(layout), idgen.WithTolerance(tolerance))
		next := []func() (int64, error){gen.Next, gen.NextAsOnSystemClock}[random.IntN(2)]
		mayStepBack := random.IntN(2) == 0

		var last int64
		for range 1000 {
			amount := time.Duration(random.Int64N(int64(10 * unit)))
			switch random.IntN(20) {
			case 0:
				clock.pass(amount)
			case 1:
				clock.step(amount)
			case 2:
				if mayStepBack {
					clock.step(-2 * amount)
				}
			case 3:
				clock.overshoot = amount / 4
			}
			before := clock.slept
			id, err := next()
			switch {
			case clock.slept-before > 2*unit:
				t.Fatalf("seed %d: one call slept %s", seed, clock.slept-before)
			case errors.Is(err, idgen.ErrClockBackward) && mayStepBack && tolerance != math.MaxInt64:
				continue
			case err != nil || id <= last:
				t.Fatalf("seed %d: issued %d after %d: %v", seed, id, last, err)
			case !mayStepBack && must(layout.Decode(id)).Time.After(clock.Now()):
				t.Fatalf("seed %d: ran ahead of a clock that never stepped back", seed)
			}
			last = id
		}
	}
}
