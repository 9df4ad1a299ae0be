package workload

import (
	"sync/atomic"
	"time"
)

// Start is when every simulation begins. It is fixed, so that a seed repeats its keys on any day.
func Start() time.Time { return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC) }

// Clock is one writer's simulated clock, and an idgen.Clock. The zero value reads [Start].
type Clock struct {
	elapsed atomic.Int64
	// offset is how far the wall clock is from true time.
	offset atomic.Int64
}

// Now returns what the writer believes the time to be.
func (c *Clock) Now() time.Time { return Start().Add(c.Elapsed() + time.Duration(c.offset.Load())) }

// Elapsed returns the true time since [Start].
func (c *Clock) Elapsed() time.Duration { return time.Duration(c.elapsed.Load()) }

// Sleep passes the time at once.
func (c *Clock) Sleep(d time.Duration) { c.elapsed.Add(int64(max(d, 0))) }

// AdvanceTo passes the time up to a moment, unless the writer has already slept beyond it.
func (c *Clock) AdvanceTo(elapsed time.Duration) { c.Sleep(elapsed - c.Elapsed()) }

// Step moves the wall clock, and leaves the monotonic one.
func (c *Clock) Step(d time.Duration) { c.offset.Add(int64(d)) }
