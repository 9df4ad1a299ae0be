package idgen_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/memlease"
)

const window = 30 * time.Second // the default

var errDown = errors.New("the store is down")

// link is one process's connection to a store.
type link struct {
	idgen.Store
	down, loseReplies, hang atomic.Bool
	calls                   atomic.Int64
}

func (l *link) List(ctx context.Context) (idgen.Roster, error) {
	l.calls.Add(1)
	if l.hang.Load() {
		time.Sleep(time.Minute)
	}
	if l.down.Load() {
		return idgen.Roster{}, errDown
	}
	return l.Store.List(ctx)
}

func (l *link) CompareAndSet(ctx context.Context, next idgen.Record) (bool, error) {
	l.calls.Add(1)
	written, err := l.Store.CompareAndSet(ctx, next)
	if l.loseReplies.Load() {
		return false, errDown
	}
	return written, err
}

// skewedClock is the bubble's clock with an offset.
type skewedClock struct{ offset atomic.Int64 }

func skewed(d time.Duration) *skewedClock {
	var c skewedClock
	c.offset.Store(int64(d))
	return &c
}

func (c *skewedClock) Now() time.Time       { return time.Now().Add(time.Duration(c.offset.Load())) }
func (*skewedClock) Elapsed() time.Duration { return time.Since(noon) }
func (*skewedClock) Sleep(d time.Duration)  { time.Sleep(d) }

// withStore runs test on simulated time, with a store of nodes 1 to last.
func withStore(t *testing.T, last int64, test func(t *testing.T, store idgen.Store)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon))
		test(t, memlease.New(idgen.Layout{}, 1, last, time.Now))
	})
}

func lease(t *testing.T, store idgen.Store, opts ...idgen.Option) *idgen.Generator {
	t.Helper()
	gen := must(idgen.Lease(t.Context(), store, opts...))
	t.Cleanup(func() { _ = gen.Close() })
	return gen
}

// eventLog collects the messages that are logged.
type eventLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (e *eventLog) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.text.Write(p)
}

func (e *eventLog) wantInOrder(t *testing.T, events ...string) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := e.text.String()
	for _, event := range events {
		var found bool
		if _, rest, found = strings.Cut(rest, event); !found {
			t.Fatalf("no %q in its place in:\n%s", event, &e.text)
		}
	}
}

func TestLeaseRenewsInTheBackground(t *testing.T) {
	withStore(t, 2, func(t *testing.T, store idgen.Store) {
		connection := &link{Store: store}
		ctx, cancel := context.WithCancel(t.Context())
		gen := must(idgen.Lease(ctx, connection))
		defer gen.Close()
		cancel() // it bounds only the call

		time.Sleep(time.Hour + time.Second)
		calls := connection.calls.Load()
		for range 10_000 {
			must(gen.Next())
		}
		synctest.Wait()
		if stats := gen.Stats(); connection.calls.Load() != calls || stats.Renewals != 360 || stats.Node != 1 {
			t.Errorf("Next made %d store calls, with %+v", connection.calls.Load()-calls, stats)
		}
	})
}

func TestLeaseOutlastsAnOutageAndRecoversOnAnotherNode(t *testing.T) {
	withStore(t, 2, func(t *testing.T, store idgen.Store) {
		var events eventLog
		connection := &link{Store: store}
		gen := lease(t, connection, idgen.WithLogger(slog.New(slog.NewTextHandler(&events, nil))))
		connection.down.Store(true)
		time.Sleep(window)
		last := must(gen.Next())
		time.Sleep(2 * time.Second)
		wantError(t, errorOf(gen.Next()), idgen.ErrLeaseLapsed)
		wantError(t, errorOf(gen.Next()), errDown)

		lease(t, store, idgen.WithPinnedNode(1))
		connection.down.Store(false)
		time.Sleep(2 * time.Second)
		id, stats := must(gen.Next()), gen.Stats()
		if id <= last || stats.Node != 2 || stats.NodeChanges != 1 || stats.LapseRefusals != 2 || stats.RenewalError != nil {
			t.Errorf("issued %d after %d, with %+v", id, last, stats)
		}
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
		events.wantInOrder(t, `lease taken" node=1`, `WARN msg="snowkey lease renewal failed`, `ERROR msg="snowkey lease renewal`,
			"lease lost", `lease taken" node=2`, "lease recovered", "lease released")
	})
}

func TestAnUnconfirmedWriteGrantsNothingUntilItIsReadBack(t *testing.T) {
	withStore(t, 1, func(t *testing.T, store idgen.Store) {
		connection := &link{Store: store}
		gen := lease(t, connection)
		connection.down.Store(true)
		time.Sleep(window + time.Second)
		if err := lease(t, store).Close(); err != nil { // breaks the lease, so that the next write is a take
			t.Fatal(err)
		}
		connection.loseReplies.Store(true)
		connection.down.Store(false)
		time.Sleep(5 * time.Second)
		wantError(t, errorOf(gen.Next()), idgen.ErrLeaseLapsed)

		connection.loseReplies.Store(false)
		time.Sleep(2 * time.Second) // far less than the window that its own write reserved
		must(gen.Next())
	})
}

func TestLeasePrefersTheNodeFreeLongest(t *testing.T) {
	withStore(t, 3, func(t *testing.T, store idgen.Store) {
		for _, want := range []int64{1, 2, 3, 1, 2} {
			gen := lease(t, store)
			if got := nextParts(gen).Node; got != want || gen.Close() != nil {
				t.Fatalf("got node %d, want %d", got, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestPinnedLease(t *testing.T) {
	withStore(t, 3, func(t *testing.T, store idgen.Store) {
		wantMessage(t, errorOf(idgen.Lease(t.Context(), store, idgen.WithPinnedNode(4))), "pin one from 1 to 3")

		connection := &link{Store: store}
		crashing := lease(t, connection, idgen.WithPinnedNode(2), idgen.WithHolder("web-2"))
		_, err := idgen.Lease(t.Context(), store, idgen.WithPinnedNode(2))
		wantError(t, err, idgen.ErrNoFreeNode)
		wantMessage(t, err, "held by web-2")

		connection.down.Store(true)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = idgen.Lease(impatient, store, idgen.WithPinnedNode(2))
		wantError(t, err, idgen.ErrNoFreeNode)
		wantError(t, err, context.DeadlineExceeded)

		last := must(crashing.Next())
		restarted := lease(t, store, idgen.WithPinnedNode(2), idgen.WithClock(skewed(-50*time.Second)))
		if id := must(restarted.Next()); id <= last {
			t.Errorf("issued %d after %d", id, last)
		}
	})
}

func TestClockSkew(t *testing.T) {
	withStore(t, 1, func(t *testing.T, store idgen.Store) {
		for _, offset := range []time.Duration{-2 * time.Minute, 2 * time.Minute} {
			wantError(t, errorOf(idgen.Lease(t.Context(), store, idgen.WithClock(skewed(offset)))), idgen.ErrClockSkew)
		}
		clock := skewed(0)
		gen := lease(t, store, idgen.WithClock(clock))

		clock.offset.Store(int64(45 * time.Second)) // past the window, within the limit
		wantError(t, errorOf(gen.Next()), idgen.ErrLeaseLapsed)
		time.Sleep(time.Second) // the refusal brings the renewal forward
		must(gen.Next())

		clock.offset.Store(int64(24 * time.Hour))
		time.Sleep(time.Hour)
		wantError(t, errorOf(gen.Next()), idgen.ErrClockSkew)
		if tied := time.Until(must(store.List(t.Context())).Records[0].ReservedThrough); tied > time.Minute+window {
			t.Errorf("a fast clock tied the node up for %s", tied)
		}

		clock.offset.Store(int64(-8 * time.Hour))
		time.Sleep(time.Hour)
		must(gen.Next())
		wantError(t, errorOf(idgen.Lease(t.Context(), store)), idgen.ErrNoFreeNode) // a slow clock still holds its node
	})
}

func TestASpikeInTheStoresClockTiesNoNodeUp(t *testing.T) {
	withStore(t, 1, func(t *testing.T, _ idgen.Store) {
		storeClock := skewed(0)
		store := memlease.New(idgen.Layout{}, 1, 1, storeClock.Now)
		gen := lease(t, store)
		storeClock.offset.Store(int64(365 * 24 * time.Hour))
		time.Sleep(time.Hour)
		must(gen.Next())
		if tied := time.Until(must(store.List(t.Context())).Records[0].ReservedThrough); tied > window {
			t.Errorf("the node is tied up for %s", tied)
		}
	})
}

func TestACopyOfTheProcessIsNoticedAtTheNextRenewal(t *testing.T) {
	withStore(t, 2, func(t *testing.T, store idgen.Store) {
		gen := lease(t, store)
		record := must(store.List(t.Context())).Records[0]
		record.Version++ // the copy renews first
		must(store.CompareAndSet(t.Context(), record))
		time.Sleep(window / 2)
		if node := nextParts(gen).Node; node != 2 {
			t.Errorf("still on node %d", node)
		}
	})
}

// staleLink runs a hook once, between a List and the write that relies on it.
type staleLink struct {
	idgen.Store
	meanwhile func()
}

func (l staleLink) CompareAndSet(ctx context.Context, next idgen.Record) (bool, error) {
	l.meanwhile()
	return l.Store.CompareAndSet(ctx, next)
}

func TestLosingARaceIsNotALackOfNodes(t *testing.T) {
	withStore(t, 1, func(t *testing.T, store idgen.Store) {
		must(lease(t, staleLink{store, sync.OnceFunc(func() { _ = lease(t, store).Close() })}).Next())
	})
}

func TestCloseIsBoundedWhenTheStoreHangs(t *testing.T) {
	withStore(t, 1, func(t *testing.T, store idgen.Store) {
		connection := &link{Store: store}
		gen := lease(t, connection)
		connection.hang.Store(true)
		began := time.Now()
		wantMessage(t, gen.Close(), "will be free at the end of its window")
		wantError(t, errorOf(gen.Next()), idgen.ErrClosed)
		if took := time.Since(began); took != 5*time.Second {
			t.Errorf("Close took %s", took)
		}
		time.Sleep(time.Minute) // for the hung call to end
	})
}

// This one runs on real threads, for the interleavings between two atomic operations that the simulation
// cannot reach.
func TestCloseRacingNextReleasesNoIssuedTick(t *testing.T) {
	store := memlease.New(idgen.Layout{}, 1, 1, time.Now)
	var earlier int64
	for range 200 {
		gen := must(idgen.Lease(t.Context(), store))
		if first := must(gen.Next()); first <= earlier {
			t.Fatalf("issued %d after %d", first, earlier)
		}
		var highest [4]int64
		var callers sync.WaitGroup
		for i := range highest {
			callers.Go(func() {
				for id, err := gen.Next(); err == nil; id, err = gen.Next() {
					highest[i] = id
				}
			})
		}
		time.Sleep(time.Millisecond)
		if err := gen.Close(); err != nil {
			t.Fatal(err)
		}
		callers.Wait()
		earlier = max(highest[0], highest[1], highest[2], highest[3])
		record := must(store.List(t.Context())).Records[0]
		if issued := must(gen.Layout().Decode(earlier)).Time; record.Holder != "" || issued.After(record.ReservedThrough) {
			t.Fatalf("released %+v after issuing at %s", record, issued)
		}
	}
}
