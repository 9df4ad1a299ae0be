// Package zklease keeps node leases in ZooKeeper, for [idgen.Lease].
//
// It uses persistent znodes and their versions, not ephemeral ones: a session's end says nothing about
// which IDs its process issued, or may still issue.
package zklease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/snowkey-go/snowkey/idgen"
)

// Store is an [idgen.Store] under one ZooKeeper path.
type Store struct {
	conn *zk.Conn
	path string
}

// New returns the store at path, such as "/snowkey/orders". It does no I/O, and never closes conn.
func New(conn *zk.Conn, path string) *Store { return &Store{conn: conn, path: path} }

// List implements [idgen.Store]. It reads one znode for each node of the range.
func (s *Store) List(ctx context.Context) (idgen.Roster, error) {
	return within(ctx, s, func() (idgen.Roster, error) {
		now, err := s.clock()
		if err != nil {
			return idgen.Roster{}, err
		}
		config, err := s.settings()
		if err != nil {
			return idgen.Roster{}, err
		}
		entries, err := s.entries(config.First, config.Last)
		if err != nil {
			return idgen.Roster{}, err
		}
		roster := idgen.Roster{Layout: config.Layout, Now: now}
		for _, e := range entries {
			if e.leasable() {
				roster.Records = append(roster.Records, idgen.Record{
					Node: e.node, Holder: e.Holder, Version: e.Version, ReservedThrough: time.UnixMilli(e.ReservedThrough).UTC(),
				})
			}
		}
		return roster, nil
	})
}

// CompareAndSet implements [idgen.Store]. ZooKeeper confirms a write once a quorum has logged it.
func (s *Store) CompareAndSet(ctx context.Context, next idgen.Record) (bool, error) {
	return within(ctx, s, func() (bool, error) {
		e, err := s.entry(next.Node)
		if err != nil || !e.leasable() || e.Version != next.Version-1 {
			return false, err
		}
		e.Holder, e.Version, e.ReservedThrough = next.Holder, next.Version, next.ReservedThrough.UnixMilli()
		_, err = s.conn.Set(s.nodePath(e.node), encode(e), e.stat.Version)
		if errors.Is(err, zk.ErrBadVersion) {
			return false, nil
		}
		return err == nil, err
	})
}

// clock returns the leader's time, which ZooKeeper tells only as the time of a write. Reads that follow
// a write also see all that came before it, whichever server answers them.
func (s *Store) clock() (time.Time, error) {
	stat, err := s.conn.Set(s.clockPath(), nil, -1)
	if errors.Is(err, zk.ErrNoNode) {
		return time.Time{}, fmt.Errorf("%w; call Install with a range of nodes", idgen.ErrNotInstalled)
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMilli(stat.Mtime).UTC(), nil
}

// within gives a context to calls of the ZooKeeper client, which takes none. Abandoned work runs on until
// the client answers or loses its connection, so a write may land late, as [idgen.Store] allows.
func within[T any](ctx context.Context, s *Store, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	finished := make(chan result, 1)
	if ctx.Err() == nil {
		go func() {
			value, err := work()
			finished <- result{value, err}
		}()
	}
	var r result
	select {
	case r = <-finished:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil {
		r.err = fmt.Errorf("zklease: %s: %w", s.path, r.err)
	}
	return r.value, r.err
}
