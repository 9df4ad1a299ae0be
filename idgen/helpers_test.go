package idgen_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// fakeClock moves only when it is told to, or slept on.
type fakeClock struct {
	mu        sync.Mutex
	wall      time.Time
	elapsed   time.Duration
	slept     time.Duration
	overshoot time.Duration // added to every sleep
	frozen    bool          // the wall clock ignores the passing of time
}

func newFakeClock() *fakeClock { return &fakeClock{wall: noon} }

func (c *fakeClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wall
}

func (c *fakeClock) Elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.elapsed
}

func (c *fakeClock) Sleep(d time.Duration) {
	c.pass(d + c.overshoot)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slept += d
}

// pass lets time go by on both clocks.
func (c *fakeClock) pass(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.elapsed += d
	if !c.frozen {
		c.wall = c.wall.Add(d)
	}
}

// step moves the wall clock alone, as an operator or a suspend does.
func (c *fakeClock) step(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall = c.wall.Add(d)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// started returns a generator on node 7 whose first tick has passed, and its clock.
func started(opts ...idgen.Option) (*idgen.Generator, *fakeClock) {
	clock := newFakeClock()
	gen := must(idgen.New(7, append(opts, idgen.WithClock(clock))...))
	clock.pass(gen.Layout().Unit())
	return gen, clock
}

func nextParts(gen *idgen.Generator) idgen.Parts { return must(gen.Layout().Decode(must(gen.Next()))) }

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func wantMessage(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got error %v, want one that says %q", err, phrase)
	}
}

func wantTime(t *testing.T, got, want time.Time) {
	t.Helper()
	if !got.Equal(want) {
		t.Fatalf("got time %s, want %s", got.Format(time.RFC3339Nano), want.Format(time.RFC3339Nano))
	}
}
