// Package memlease is a lease store in memory, for simulations and for tests of the protocol.
package memlease

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
)

// Store is an [idgen.Store] that lasts as long as its process.
type Store struct {
	layout idgen.Layout
	now    func() time.Time

	mu      sync.Mutex
	records []idgen.Record
}

// New returns a store that leases the nodes from first to last, and whose clock is now.
func New(layout idgen.Layout, first, last int64, now func() time.Time) *Store {
	s := &Store{layout: layout, now: now}
	for node := first; node <= last; node++ {
		s.records = append(s.records, idgen.Record{Node: node, ReservedThrough: time.UnixMilli(0).UTC()})
	}
	return s
}

// List implements [idgen.Store].
func (s *Store) List(ctx context.Context) (idgen.Roster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return idgen.Roster{Layout: s.layout, Now: s.now(), Records: slices.Clone(s.records)}, ctx.Err()
}

// CompareAndSet implements [idgen.Store].
func (s *Store) CompareAndSet(ctx context.Context, next idgen.Record) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.records, func(r idgen.Record) bool {
		return r.Node == next.Node && r.Version == next.Version-1
	})
	if i >= 0 {
		s.records[i] = next
	}
	return i >= 0, nil
}
