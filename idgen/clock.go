package idgen

import "time"

// Clock is a generator's source of time. Its methods must be safe for concurrent use.
type Clock interface {
	// Now is the wall clock. It may step either way.
	Now() time.Time
	// Elapsed is the monotonic time since any fixed moment. It never goes back, and may stand still while
	// the machine is suspended.
	Elapsed() time.Duration
	// Sleep returns once Elapsed has grown by at least the duration.
	Sleep(time.Duration)
}

type systemClock struct{ origin time.Time }

// Now drops the monotonic reading, which would hide a step from Sub and Before.
func (systemClock) Now() time.Time           { return time.Now().Round(0) }
func (c systemClock) Elapsed() time.Duration { return time.Since(c.origin) }
func (systemClock) Sleep(d time.Duration)    { time.Sleep(d) }
