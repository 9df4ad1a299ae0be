package idgen

import (
	"context"
	"math/rand/v2"
	"time"
)

// NextAsOnSystemClock is Next by the shortcut that only the system's clock takes. Call it in a synctest
// bubble, where real time stands still, so that the shortcut sees exactly the test clock's monotonic time.
func (g *Generator) NextAsOnSystemClock() (int64, error) {
	g.onSystemClock, g.origin = true, time.Now().Add(-g.clock.Elapsed())
	return g.Next()
}

// NodeInConfig is NodeFromFile without the file.
var NodeInConfig = nodeInConfig

// ManualLease is a lease without its goroutine and timers, so that a simulation decides when each of its
// steps runs.
type ManualLease struct{ keeper *keeper }

func BeginManualLease(store Store, random *rand.Rand, opts ...Option) (ManualLease, error) {
	c, err := configure(opts)
	if err != nil {
		return ManualLease{}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // never wait on a real timer for a pinned node
	k := newKeeper(store, c, random)
	return ManualLease{k}, k.begin(ctx)
}

func (m ManualLease) Generator() *Generator { return m.keeper.gen }
func (m ManualLease) Maintain()             { m.keeper.report(m.keeper.maintain(context.Background())) }
func (m ManualLease) Seal()                 { m.keeper.sealForGood() }
func (m ManualLease) Release() error        { return m.keeper.release(context.Background()) }
