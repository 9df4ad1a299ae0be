package idgen

import (
	"context"
	"time"
)

// Store keeps the lease records of one range of nodes. The packages sqllease and zklease implement it.
//
// Uniqueness rests on two properties. A write that the store has confirmed is never lost. And a node's
// record outlives any change of range, so its version and reservation never start again.
type Store interface {
	// List returns the store's layout, its clock, and a record for every node that may be leased. If the
	// store has not been set up, the error matches [ErrNotInstalled].
	List(ctx context.Context) (Roster, error)

	// CompareAndSet writes next over its node's record, atomically, if that record's version is
	// next.Version-1 and the node may still be leased. It reports whether it wrote, and returns only once
	// the write is durable. After an error the outcome is unknown: the write may have happened, or may yet.
	CompareAndSet(ctx context.Context, next Record) (bool, error)
}

// Roster is what a [Store] holds at one moment.
type Roster struct {
	Layout  Layout
	Now     time.Time // on the store's clock
	Records []Record  // in order of node
}

// Record is the lease state of one node.
type Record struct {
	Node int64
	// Holder names the generator that took the node last, in at most 200 bytes. It is empty once released.
	Holder string
	// Version starts at 0, and every write raises it by one.
	Version int64
	// ReservedThrough is no earlier than the time of any ID that was or can be issued under this node's
	// leases so far. It is a whole number of milliseconds, and starts at the Unix epoch.
	ReservedThrough time.Time
}
