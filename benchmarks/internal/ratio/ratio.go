// Package ratio times pieces of work beside each other. It runs them in turn, round after round, so that
// a noisy machine weighs on all alike, and compares them within each round.
package ratio

import (
	"slices"
	"time"
)

// Timings holds how long one piece of work took in each round.
type Timings []time.Duration

// Measure runs each piece of work once a round, and returns their timings in the order given. A piece
// returns the time that counts, so that it can leave its set-up out; see [Timed].
func Measure(rounds int, work ...func() time.Duration) []Timings {
	timings := make([]Timings, len(work))
	for round := range rounds {
		for turn := range work {
			i := (round + turn) % len(work) // nobody always goes first
			timings[i] = append(timings[i], work[i]())
		}
	}
	return timings
}

// Timed returns how long work takes.
func Timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// Median returns the middle timing.
func (t Timings) Median() time.Duration { return median(t) }

// Over returns the median, across rounds, of t's time divided by the peer's. Below 1, t is the faster.
func (t Timings) Over(peer Timings) float64 {
	ratios := make([]float64, len(t))
	for round := range t {
		ratios[round] = float64(t[round]) / float64(peer[round])
	}
	return median(ratios)
}

func median[T time.Duration | float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
