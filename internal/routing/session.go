package routing

import (
	"context"
	"database/sql"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/rowstore"
)

// session is a rowstore.Session and a rowstore.Router. It either stays on one shard of one view, or follows a bucket.
type session struct {
	shard   *Shard // nil if it follows the bucket of key
	cluster *Cluster
	key     int64
	forGets bool
}

var _ rowstore.Router = session{}

// Session returns a session on the shard, which fails with [ErrStale] once the view is out of date.
func (s *Shard) Session() rowstore.Session { return session{shard: s} }

// SessionForGets is [Shard.Session] for a lookup of one key, whose text never varies.
func (s *Shard) SessionForGets() rowstore.Session { return session{shard: s, forGets: true} }

// Session returns a session on whichever shard holds a key's bucket when each statement runs.
func (c *Cluster) Session(key int64) rowstore.Session { return session{cluster: c, key: key} }

func (s session) onShard(ctx context.Context, work func(*Shard) error) error {
	if s.shard != nil {
		return work(s.shard)
	}
	return s.cluster.Retry(ctx, func(view *View) error { return work(view.Holder(s.key)) })
}

func (s session) InsertHeld(ctx context.Context, statement string, args []any) error {
	return s.onShard(ctx, func(shard *Shard) error { return shard.insert(ctx, statement, args) })
}

func (s session) QueryHeld(ctx context.Context, prefix, rest string, args []any, each func(dbconn.Scan) error) error {
	return s.onShard(ctx, func(shard *Shard) error { return shard.query(ctx, s.forGets, prefix, rest, args, each) })
}

func (s session) Pool(ctx context.Context) (db *sql.DB, err error) {
	err = s.onShard(ctx, func(shard *Shard) error {
		db, err = shard.pool(ctx)
		return err
	})
	return db, err
}

func (s session) Atomically(ctx context.Context, work func(rowstore.Session) error) error {
	return s.onShard(ctx, func(shard *Shard) error {
		tx, err := shard.Begin(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // a transaction that cannot be rolled back dies with its connection
		if err := work(rowstore.SQLSession{DB: tx}); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func (s session) Exec(ctx context.Context, statement string, args ...any) (result sql.Result, err error) {
	err = s.Atomically(ctx, func(tx rowstore.Session) error {
		result, err = tx.Exec(ctx, statement, args...)
		return err
	})
	return result, err
}

// Query takes a transaction too, since an upsert is a query.
func (s session) Query(ctx context.Context, query string, args []any, each func(dbconn.Scan) error) error {
	return s.Atomically(ctx, func(tx rowstore.Session) error { return tx.Query(ctx, query, args, each) })
}

func (session) InTransaction() bool { return false }
