package idgen_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

// world runs actors as coroutines, one step at a time, in an order that only the seed decides. An actor
// gives way at every clock reading and on both sides of every store call, so anything can happen there.
type world struct {
	random *rand.Rand
	now    time.Duration // true time since noon
	actors []*actor
	active *actor
}

type actor struct {
	host   *host
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// host is one process and its clock.
type host struct {
	world       *world
	offset      time.Duration
	pausedUntil time.Duration
	// storeDownUntil cuts this host alone off, as a partition does.
	storeDownUntil time.Duration
	store          idgen.Store
}

type killed struct{}

func (w *world) spawn(h *host, body func()) {
	a := &actor{host: h}
	a.resume, a.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		a.yield = yield
		body()
	})
	w.actors = append(w.actors, a)
}

func (w *world) giveWay() {
	if !w.active.yield(struct{}{}) {
		panic(killed{})
	}
}

func (w *world) wait(d time.Duration) {
	for until := w.now + d; w.now < until; {
		w.giveWay()
	}
}

func (w *world) step() {
	w.now += w.upTo(time.Millisecond)
	a := w.actors[w.random.IntN(len(w.actors))]
	if a.host.pausedUntil > w.now {
		return
	}
	w.active = a
	if _, alive := a.resume(); !alive {
		w.actors = slices.DeleteFunc(w.actors, func(other *actor) bool { return other == a })
	}
}

// kill ends the chosen actors wherever they are.
func (w *world) kill(chosen func(*actor) bool) {
	w.actors = slices.DeleteFunc(w.actors, func(a *actor) bool {
		if chosen(a) {
			a.stop()
		}
		return chosen(a)
	})
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }
func (w *world) oneIn(n int) bool                   { return w.random.IntN(n) == 0 }

func (h *host) Now() time.Time {
	defer h.world.giveWay() // the reading may be stale by the time it is used
	return noon.Add(h.world.now + h.offset)
}

func (h *host) Elapsed() time.Duration { return h.world.now }
func (h *host) Sleep(d time.Duration)  { h.world.wait(d) }

func (h *host) List(context.Context) (idgen.Roster, error) {
	if h.world.now < h.storeDownUntil || h.world.oneIn(20) {
		return idgen.Roster{}, errDown
	}
	defer h.world.giveWay()
	return h.store.List(context.Background())
}

func (h *host) CompareAndSet(_ context.Context, next idgen.Record) (bool, error) {
	w := h.world
	write := func() (bool, error) { return h.store.CompareAndSet(context.Background(), next) }
	w.giveWay()
	defer w.giveWay()
	switch w.random.IntN(15) {
	case 0: // fails before it takes effect
	case 1: // fails after
		must(write())
	case 2: // lands late, perhaps after its sender has died
		w.spawn(&host{}, func() {
			w.wait(w.upTo(3 * simWindow))
			must(write())
		})
	default:
		return write()
	}
	return false, errDown
}
