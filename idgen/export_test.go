package idgen

import (
	"context"
	"math/rand/v2"
)

// SkipWallClock puts a generator with a test's clock on the path that the system's clock takes.
func (g *Generator) SkipWallClock() { g.skipWallClock = true }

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
