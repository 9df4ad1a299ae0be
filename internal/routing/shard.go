package routing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// Shard is a shard as one view has it. Its methods fail with [ErrStale] once the database says otherwise.
type Shard struct {
	shardmap.Shard
	cluster *Cluster
	// confirmed is set once the database has been seen to hold what the view says. Since only rises. So if the
	// database still does after a statement that met no row, it did during the statement, and the answer is true.
	confirmed atomic.Pointer[sql.DB]
	// trustedUntil is the cluster's age up to which reads need no guard. See [shardmap.ReadGrace].
	trustedUntil atomic.Int64

	readGuard, insertGuard string
	prepared               *prepared // nil where the driver keeps statements itself, or has no server
}

func newShard(c *Cluster, entry shardmap.Shard) *Shard {
	s := &Shard{
		Shard: entry, cluster: c,
		readGuard:   "EXISTS (SELECT 1" + entry.FromSQL(c.Engine) + ") AND ",
		insertGuard: entry.LockingFromSQL(c.Engine),
	}
	if c.Engine.IsMySQLFamily() {
		s.prepared = &prepared{}
		// Nothing else knows when the last call on an old view has returned, and a cluster is never closed.
		runtime.AddCleanup(s, func(p *prepared) { go p.close() }, s.prepared)
	}
	return s
}

func (s *Shard) pool(ctx context.Context) (*sql.DB, error) {
	if db := s.confirmed.Load(); db != nil {
		return db, nil
	}
	stored, err := s.cluster.Reload(ctx, s.Name)
	if err != nil || stored.Own().Since != s.Since {
		return nil, s.staleUnless(err)
	}
	db, err := s.cluster.Pool(ctx, s.Name)
	if err == nil {
		s.confirmed.Store(db)
	}
	return db, err
}

// staleUnless returns the error of a reload that failed, or else [ErrStale]. A shard that is just joining has no map.
func (s *Shard) staleUnless(reloadErr error) error {
	if reloadErr != nil && !errors.Is(reloadErr, shardmap.ErrNone) {
		return reloadErr
	}
	return fmt.Errorf("%w: shard %s does not hold buckets %s as of version %d", ErrStale, s.Name, s.Buckets, s.Since)
}

// reload fetches the map that has taken the view's place.
func (s *Shard) reload(ctx context.Context) error {
	_, err := s.cluster.Reload(ctx, s.Name)
	return s.staleUnless(err)
}

// checkHeld tells why a statement met no row.
func (s *Shard) checkHeld(ctx context.Context) error {
	held, err := s.IsHeld(ctx, s.confirmed.Load(), s.cluster.Engine)
	if err != nil || held {
		return err
	}
	return s.reload(ctx)
}

// Begin starts a transaction during which the shard keeps its buckets.
func (s *Shard) Begin(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	db, err := s.pool(ctx)
	if err != nil {
		return nil, err
	}
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	held, err := s.Hold(ctx, tx, s.cluster.Engine, options != nil && options.ReadOnly)
	if held {
		return tx, nil
	}
	_ = tx.Rollback() // it has done nothing
	if err != nil {
		return nil, err
	}
	return nil, s.reload(ctx)
}

func (s *Shard) insert(ctx context.Context, statement string, args []any) error {
	db, err := s.pool(ctx)
	if err != nil {
		return err
	}
	result, err := s.keeping(db).ExecContext(ctx, statement+s.insertGuard, args...)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted > 0 {
		return err
	}
	return s.checkHeld(ctx)
}

func (s *Shard) query(ctx context.Context, isGet bool, prefix, rest string, args []any, each func(dbconn.Scan) error) error {
	db, err := s.pool(ctx)
	if err != nil {
		return err
	}
	if s.isTrusted() {
		var on runner = db
		if isGet {
			on = s.keeping(db)
		}
		err := s.read(ctx, on, prefix+rest, args, s.isTrusted, each)
		if !errors.Is(err, errTooLate) {
			return err
		}
	}
	sent := s.cluster.age()
	return s.read(ctx, db, prefix+s.readGuard+rest, args, func() bool {
		s.trustedUntil.Store(int64(sent + shardmap.ReadGrace))
		return true
	}, each)
}

func (s *Shard) isTrusted() bool { return int64(s.cluster.age()) < s.trustedUntil.Load() }

var errTooLate = errors.New("the answer came after the shard was last trusted")

// read calls accept on the first row, by when the server has taken its snapshot. If that says no, no row is passed on.
func (s *Shard) read(
	ctx context.Context, on runner, query string, args []any, accept func() bool, each func(dbconn.Scan) error,
) error {
	found := false
	err := dbconn.On(on).Query(ctx, query, args, func(scan dbconn.Scan) error {
		if !found && !accept() {
			return errTooLate
		}
		found = true
		return each(scan)
	})
	if err != nil || found {
		return err
	}
	return s.checkHeld(ctx)
}
