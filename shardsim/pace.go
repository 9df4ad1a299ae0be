package shardsim

import (
	"slices"
	"sync"
	"time"
)

// pace records how long a load took to reach each of some evenly spaced sizes.
type pace struct {
	total int64
	steps int

	mu      sync.Mutex
	rows    int64
	spent   time.Duration
	since   time.Time
	reached []time.Duration
}

func newPace(rows int64, shards int) *pace {
	// A step of fewer batches would time the order in which they happened to finish.
	const maxSteps, batchesPerShard = 20, 4
	return &pace{total: rows, steps: int(min(max(rows/int64(batchesPerShard*batchRows*shards), 1), maxSteps))}
}

// size returns the number of rows at the end of a step, counted from 1.
func (p *pace) size(step int) int64 { return p.total * int64(step) / int64(p.steps) }

func (p *pace) resume() { p.since = time.Now() }

func (p *pace) add(rows int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.rows, p.spent, p.since = p.rows+int64(rows), p.spent+max(now.Sub(p.since), 1), now
	if step := len(p.reached) + 1; step <= p.steps && p.rows >= p.size(step) {
		p.reached = append(p.reached, p.spent)
	}
}

// rate returns the rows inserted a second from the end of one step to the end of another.
func (p *pace) rate(from, to int) float64 {
	spent := p.reached[to-1]
	if from > 0 {
		spent -= p.reached[from-1]
	}
	return float64(p.size(to)-p.size(from)) / spent.Seconds()
}

// recordRates sums up the repeated loads of one trial.
func (result *Result) recordRates(paces []*pace) {
	rates := func(from, to int) []float64 {
		each := make([]float64, len(paces))
		for i, p := range paces {
			each[i] = p.rate(from, to)
		}
		return each
	}
	first := paces[0]
	result.RowsPerSecond, result.RowsPerSecondMin, result.RowsPerSecondMax = spread(rates(0, first.steps))
	for step := range first.steps {
		median, _, _ := spread(rates(step, step+1))
		result.Throughput = append(result.Throughput, Sample{Rows: first.size(step + 1), RowsPerSecond: median})
	}
}

// timeQuery runs a query once to warm the caches, and then times it several times.
func timeQuery(query func() error) (timing Timing, err error) {
	const runs = 7
	times := make([]time.Duration, 1+runs)
	for i := range times {
		began := time.Now()
		if err := query(); err != nil {
			return Timing{}, err
		}
		times[i] = time.Since(began)
	}
	timing.Median, timing.Min, timing.Max = spread(times[1:])
	return timing, nil
}

func spread[N float64 | time.Duration](values []N) (median, least, most N) {
	slices.Sort(values)
	last := len(values) - 1
	return (values[last/2] + values[len(values)/2]) / 2, values[0], values[last]
}
