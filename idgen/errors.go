package idgen

import "errors"

// Errors to test for with [errors.Is]. Those that are returned add the figures and the way forward.
var (
	// ErrBeforeEpoch means that a time, or the clock, is earlier than the layout's epoch.
	ErrBeforeEpoch = errors.New("before the layout's epoch")
	// ErrLayoutEnded means that a time, or the clock, is at or past [Layout.End].
	ErrLayoutEnded = errors.New("past the layout's end")
	// ErrClockBackward means that the clock is behind the generator by more than [WithTolerance] allows.
	ErrClockBackward = errors.New("the clock stepped back")
	// ErrTooFarAhead means that [Generator.Observe] would have to wait longer than [WithObserveWait] allows.
	ErrTooFarAhead = errors.New("the ID is too far ahead of the clock")
	// ErrClosed means that the generator has been closed.
	ErrClosed = errors.New("the generator is closed")

	// ErrNoFreeNode means that every node that a lease could take is held.
	ErrNoFreeNode = errors.New("no free node")
	// ErrLeaseLapsed means that the reserved window has run out before a renewal succeeded. The error also
	// matches the renewal's failure, if there was one. The generator recovers by itself.
	ErrLeaseLapsed = errors.New("the lease has lapsed")
	// ErrLayoutMismatch means that the store was set up for another layout.
	ErrLayoutMismatch = errors.New("layout mismatch")
	// ErrClockSkew means that the local clock and the store's differ by more than [WithMaxSkew] allows.
	ErrClockSkew = errors.New("the clock is too far from the store's")
	// ErrLiveLease means that a store's range was not changed, because a generator holds one of its nodes.
	ErrLiveLease = errors.New("a lease is live")
	// ErrNotInstalled means that the store has not been set up with a layout and a range of nodes.
	ErrNotInstalled = errors.New("snowkey is not installed")
)
