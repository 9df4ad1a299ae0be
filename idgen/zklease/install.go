package zklease

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/snowkey-go/snowkey/idgen"
)

// maxNodes keeps a change of range, which is one transaction, within ZooKeeper's 1 MB limit on a request.
const maxNodes = 1024

// Install sets the store up to lease the nodes from first to last, at most 1,024 of them. No other store
// or fixed generator may use those. The znodes that it creates get the ACL; zk.WorldACL(zk.PermAll) is the
// open one.
//
// Any number of processes may call it at once, as at start-up. A different range replaces the old one,
// unless a lease is live ([idgen.ErrLiveLease]). A different layout is refused
// ([idgen.ErrLayoutMismatch]).
func (s *Store) Install(ctx context.Context, layout idgen.Layout, first, last int64, acl []zk.ACL) error {
	_, err := within(ctx, s, func() (struct{}, error) {
		err := checkRange(layout, first, last)
		if err == nil {
			err = s.createPath(acl)
		}
		for attempt, again := 1, err == nil; again; attempt++ {
			err = s.install(settings{Format: format, Layout: layout, First: first, Last: last}, acl)
			again = errors.Is(err, errRaced) && attempt < maxAttempts && ctx.Err() == nil
		}
		return struct{}{}, err
	})
	return err
}

const maxAttempts = 10

var errRaced = errors.New("the znodes keep changing, or some were deleted; try again, or restore them")

func checkRange(layout idgen.Layout, first, last int64) error {
	if first < 0 || last < first || last > layout.MaxNode() || last-first >= maxNodes {
		return fmt.Errorf("%d-%d is not a range of at most %d nodes within layout %s's 0-%d",
			first, last, maxNodes, layout, layout.MaxNode())
	}
	return nil
}

func (s *Store) createPath(acl []zk.ACL) error {
	if !strings.HasPrefix(s.path, "/") || strings.HasSuffix(s.path, "/") {
		return errors.New("the path must begin with a slash and end without one, like /snowkey/orders")
	}
	var path string
	for name := range strings.SplitSeq(s.path[1:], "/") {
		path += "/" + name
		// Asked first, since creating needs a permission on the parent that using it does not.
		exists, _, err := s.conn.Exists(path)
		if err == nil && !exists {
			_, err = s.conn.Create(path, nil, zk.FlagPersistent, acl)
		}
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return fmt.Errorf("create %s: %w", path, err)
		}
	}
	return nil
}

// install makes the store match wanted in one transaction, which fails if anything that it read has changed.
func (s *Store) install(wanted settings, acl []zk.ACL) error {
	var (
		ops     transaction
		current settings
		before  []entry
	)
	now, err := s.clock()
	switch {
	case errors.Is(err, idgen.ErrNotInstalled):
		ops.put(s.clockPath(), nil, nil, acl)
	case err != nil:
		return err
	default:
		if current, err = s.settings(); err != nil {
			return err
		}
		if current.Layout != wanted.Layout {
			return fmt.Errorf("%w: the store has %s, and cannot change to %s", idgen.ErrLayoutMismatch,
				current.Layout, wanted.Layout)
		}
		if current.First == wanted.First && current.Last == wanted.Last {
			return nil
		}
		if before, err = s.entries(current.First, current.Last); err != nil {
			return err
		}
	}
	after, err := s.entries(wanted.First, wanted.Last)
	if err != nil {
		return err
	}

	ops.put(s.settingsPath(), encode(wanted), current.stat, acl)
	if err := s.moveNodes(&ops, before, after, now, acl); err != nil {
		return err
	}
	return ops.commit(s.conn)
}

// moveNodes adds the writes that take the range from one set of entries to another. No record is reset.
func (s *Store) moveNodes(ops *transaction, before, after []entry, now time.Time, acl []zk.ACL) error {
	for _, e := range before {
		if until := time.UnixMilli(e.ReservedThrough); e.Holder != "" && !until.Before(now) {
			return fmt.Errorf("the range cannot change while %w: %q holds node %d for another %s; "+
				"stop the generators that use this store", idgen.ErrLiveLease, e.Holder, e.node, until.Sub(now))
		}
		if e.stat == nil {
			continue
		}
		if e.node >= after[0].node && e.node <= after[len(after)-1].node {
			*ops = append(*ops, &zk.CheckVersionRequest{Path: s.nodePath(e.node), Version: e.stat.Version})
			continue
		}
		e.Outside, e.Version = true, e.Version+1
		ops.put(s.nodePath(e.node), encode(e), e.stat, acl)
	}
	for _, e := range after {
		if !e.leasable() {
			e.Outside = false
			ops.put(s.nodePath(e.node), encode(e), e.stat, acl)
		}
	}
	return nil
}

// transaction holds the requests of one zk.Conn.Multi, which takes them untyped.
type transaction []any

// put writes a znode that was seen with stat, or creates one that was not there.
func (t *transaction) put(path string, data []byte, stat *zk.Stat, acl []zk.ACL) {
	if stat == nil {
		*t = append(*t, &zk.CreateRequest{Path: path, Data: data, Acl: acl})
	} else {
		*t = append(*t, &zk.SetDataRequest{Path: path, Data: data, Version: stat.Version})
	}
}

func (t *transaction) commit(conn *zk.Conn) error {
	_, err := conn.Multi(*t...)
	if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNodeExists) {
		return errRaced
	}
	return err
}
