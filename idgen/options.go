package idgen

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"
)

// Option configures [New] or [Lease].
type Option func(*config)

type config struct {
	layout      *Layout
	clock       Clock
	tolerance   time.Duration
	observeWait time.Duration
	logger      *slog.Logger

	leaseOption string // the name of a given option that means nothing to New
	pinned      *int64
	window      time.Duration
	maxSkew     time.Duration
	holder      string
}

const (
	minWindow = 100 * time.Millisecond
	maxWindow = 24 * time.Hour
)

// WithLayout sets the layout. By default [New] uses Twitter's, and [Lease] uses the store's. Given to
// Lease, it makes any other layout in the store an [ErrLayoutMismatch].
func WithLayout(layout Layout) Option { return func(c *config) { c.layout = &layout } }

// WithClock replaces the system's clock, for tests and simulations. Such a clock is read on every call.
// A lease's renewals still wait on real timers.
func WithClock(clock Clock) Option { return func(c *config) { c.clock = clock } }

// WithTolerance sets how far the clock may be behind the generator's last ID. Within the tolerance, the
// generator keeps going on monotonic time. Beyond it, calls fail with [ErrClockBackward] until the clock
// has caught up. The default is no limit; zero fails on any step back, as Twitter's generator does.
//
// On a leased node, the last ID may be the previous holder's, whose clock may have been ahead.
func WithTolerance(d time.Duration) Option { return func(c *config) { c.tolerance = d } }

// WithObserveWait sets the longest that [Generator.Observe] waits for the clock. The default is 1 second.
func WithObserveWait(d time.Duration) Option { return func(c *config) { c.observeWait = d } }

// WithLogger receives a lease's events: taken, renewed, failing, recovered, lost and released. By default
// nothing is logged. Next never logs.
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

// WithPinnedNode makes [Lease] take this node of the store's range, and never another.
func WithPinnedNode(node int64) Option {
	return func(c *config) { c.pinned, c.leaseOption = &node, "WithPinnedNode" }
}

// WithWindow sets how far ahead a lease reserves, from 100 milliseconds to 24 hours. The default is 30
// seconds. A lease is renewed each third of the window, so it outlasts an outage of two thirds; the node
// of a process that dies is free again within one window.
func WithWindow(d time.Duration) Option {
	return func(c *config) { c.window, c.leaseOption = d, "WithWindow" }
}

// WithMaxSkew sets how far the local clock may be from the store's. The default is 1 minute. [Lease]
// refuses a clock beyond it. Later, no jump of either clock extends a reservation by more than this, so
// none ties the node up. A local clock that falls behind is left to [WithTolerance].
func WithMaxSkew(d time.Duration) Option {
	return func(c *config) { c.maxSkew, c.leaseOption = d, "WithMaxSkew" }
}

// WithHolder sets the name under which operators see a lease. The default is the host's name and the
// process ID. It need not be unique, and is cut to 160 bytes.
func WithHolder(name string) Option {
	return func(c *config) { c.holder, c.leaseOption = name, "WithHolder" }
}

func configure(options []Option) (config, error) {
	c := config{
		clock:       systemClock{origin: time.Now()},
		tolerance:   math.MaxInt64,
		observeWait: time.Second,
		window:      30 * time.Second,
		maxSkew:     time.Minute,
	}
	for _, option := range options {
		option(&c)
	}
	if c.logger == nil {
		c.logger = slog.New(slog.DiscardHandler)
	}
	switch {
	case c.clock == nil:
		return c, errors.New("idgen: WithClock was given nil; leave it out to use the system's clock")
	case c.tolerance < 0 || c.observeWait < 0 || c.maxSkew < 0:
		return c, errors.New("idgen: WithTolerance, WithObserveWait and WithMaxSkew take no negative duration")
	case c.window < minWindow || c.window > maxWindow:
		return c, fmt.Errorf("idgen: WithWindow was given %s, and takes %s to %s", c.window, minWindow, maxWindow)
	}
	return c, nil
}
