package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// ErrBusy means that a transaction on a shard outlasted the wait for it. Nothing has changed.
var ErrBusy = errors.New("a transaction that was routed to it is still open; end that, or try again")

// LockWait bounds each wait for a lock on PostgreSQL that the application queues behind.
const LockWait = 500 * time.Millisecond

// BoundLockWaits applies [LockWait] to the rest of a transaction.
func BoundLockWaits(ctx context.Context, tx *metadata.Tx) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d", LockWait.Milliseconds()))
	return err
}

// Next returns the map in which some shards have been given buckets, and the tables are as stated. Every member is in
// it. If that changes nothing, it is the current map.
func (c *Cluster) Next(give []shardmap.Shard, tables []shardmap.Table) shardmap.Map {
	next := shardmap.Map{Version: c.Current.Version + 1, Layout: c.Current.Layout, Tables: tables}
	next.Shards = slices.Clone(c.Current.Shards)
	for _, m := range c.Members {
		if next.Index(m.Name) < 0 {
			next.Shards = append(next.Shards, shardmap.Shard{Name: m.Name})
		}
	}
	for i := range next.Shards {
		shard := &next.Shards[i]
		before := shard.Buckets
		for _, gift := range give {
			shard.Buckets = shard.Buckets.Without(gift.Buckets)
		}
		for _, gift := range give {
			if gift.Name == shard.Name {
				shard.Buckets = shard.Buckets.With(gift.Buckets)
			}
		}
		if shard.Since == 0 || !slices.Equal(shard.Buckets, before) || !slices.Equal(tables, c.Current.Tables) {
			shard.Since = next.Version
		}
	}
	if reflect.DeepEqual(next.Shards, c.Current.Shards) {
		return c.Current
	}
	return next
}

// Loses returns the buckets that the member holds by its own copy, and does not in the next map.
func (m *Member) Loses(next shardmap.Map) shardmap.Buckets {
	return m.Stored.Own().Buckets.Without(next.Shard(m.Name).Buckets)
}

func (m *Member) gains(next shardmap.Map) shardmap.Buckets {
	return next.Shard(m.Name).Buckets.Without(m.Stored.Own().Buckets)
}

func (m *Member) changes(next shardmap.Map) bool {
	return m.Stored.Own().Since != next.Shard(m.Name).Since
}

// WhileLocked is a last check, at a time when nothing is routed to the shards that a change concerns. It gets the
// transaction of each, by name. An error leaves the map as it was.
type WhileLocked func(locked map[string]*metadata.Tx) error

// Commit writes a map to every member that lacks it. check may be nil.
//
// The shards that lose buckets commit before those that gain them. So if it stops half way, some buckets are on no
// shard until it runs again, and none is ever on two.
func (c *Cluster) Commit(ctx context.Context, next shardmap.Map, check WhileLocked) error {
	var behind []*Member
	for _, m := range c.Members {
		if len(m.Loses(next)) > 0 && len(m.gains(next)) > 0 {
			return refusal.Problem{
				Object: "shard " + m.Name, Cause: "would both gain and lose buckets, which cannot be done in a safe order",
				Remedy: "make two changes",
			}
		}
		if m.Stored.Map.Version != next.Version {
			behind = append(behind, m)
		}
	}
	// The last to begin is the first to commit, and is locked for the shortest time.
	rank := func(m *Member) int {
		switch {
		case len(m.Loses(next)) > 0:
			return 2
		case m.changes(next):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(behind, func(a, b *Member) int { return cmp.Compare(rank(a), rank(b)) })

	// An interrupt between two commits would leave buckets on no shard. Every wait from here on is bounded.
	change := commit{next: next, check: check, locked: map[string]*metadata.Tx{}}
	if err := change.run(context.WithoutCancel(ctx), behind); err != nil {
		return err
	}
	c.Current = next
	for _, m := range behind {
		m.Stored = shardmap.Stored{Name: m.Name, Map: next}
	}
	return nil
}

type commit struct {
	next   shardmap.Map
	check  WhileLocked
	locked map[string]*metadata.Tx
}

// run nests a transaction for each member, with the check innermost.
func (c commit) run(ctx context.Context, members []*Member) error {
	if len(members) == 0 {
		if c.check == nil {
			return nil
		}
		return c.check(c.locked)
	}
	m := members[0]
	var innerErr error
	err := metadata.InTx(ctx, m.Session, m.engine, func(tx *metadata.Tx) error {
		if err := c.write(ctx, tx, m); err != nil {
			return err
		}
		innerErr = c.run(ctx, members[1:])
		isFirstToGain := len(m.gains(c.next)) > 0 &&
			!slices.ContainsFunc(members[1:], func(inner *Member) bool { return len(inner.gains(c.next)) > 0 })
		if innerErr == nil && isFirstToGain && c.next.Version > 1 {
			// Readers may still trust the shard that has just given the buckets up. The rest is for a slow clock.
			time.Sleep(shardmap.ReadGrace * 3 / 2)
		}
		return innerErr
	})
	if innerErr != nil || err == nil {
		return innerErr
	}
	const lockNotAvailable, lockWaitTimeout = "55P03", 1205
	if dialect.SQLState(err) == lockNotAvailable || dialect.MySQLNumber(err) == lockWaitTimeout {
		err = ErrBusy
	}
	return fmt.Errorf("shard %s: %w", m.Name, err)
}

func (c commit) write(ctx context.Context, tx *metadata.Tx, m *Member) error {
	if m.engine == dialect.Postgres {
		if err := BoundLockWaits(ctx, tx); err != nil {
			return err
		}
		if !m.changes(c.next) {
			return shardmap.Refresh(ctx, tx, c.next)
		}
	}
	if err := shardmap.Lock(ctx, tx); err != nil {
		return err
	}
	stored, err := shardmap.Read(ctx, tx, m.engine)
	if err != nil && !errors.Is(err, shardmap.ErrNone) {
		return err
	}
	if stored.Map.Version != m.Stored.Map.Version {
		return errors.New("another command has just changed its map; run this one again")
	}
	c.locked[m.Name] = tx
	return shardmap.Write(ctx, tx, shardmap.Stored{Name: m.Name, Map: c.next})
}
