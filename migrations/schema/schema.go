// Package schema installs snowkey's own tables and functions in a database: the records that
// idgen/sqllease keeps its leases in, and the generator that runs inside PostgreSQL, MySQL and MariaDB.
//
// [Install] runs the goose migrations and then gives the database its range of nodes. [Files] returns the
// same migrations for a goose folder of your own. They hold no node number, so Install, or `snowkey init`,
// must still follow them.
package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/metadata"
)

// ErrBadRange means that a range is missing, malformed, or beyond the layout's nodes.
var ErrBadRange = errors.New("bad node range")

// Option adjusts [Install].
type Option func(*options)

type options struct {
	layout     *idgen.Layout
	leasesOnly bool
}

// WithLayout states the database's layout, which can never change afterwards. Without it, a database
// keeps the layout that it has, and a new one gets Twitter's.
func WithLayout(layout idgen.Layout) Option { return func(o *options) { o.layout = &layout } }

// LeasesOnly leaves out the generator in the database and the SQL functions, which on MySQL need more
// privileges than tables do. It removes nothing, and a later Install without it adds them.
func LeasesOnly() Option { return func(o *options) { o.leasesOnly = true } }

// Install brings the database's snowkey schema up to date and gives it a range of nodes. On a server the
// first node is kept for the generator in the database, and the others are leased; on SQLite all are. A Vitess
// keyspace gets only the leases, as with [LeasesOnly].
//
// Any number of processes may call it at once, as at start-up, and it needs only one connection. If there
// is nothing to change, it only reads. A different range replaces the old one, unless a lease is live
// ([idgen.ErrLiveLease]). A different layout is always refused ([idgen.ErrLayoutMismatch]).
func Install(ctx context.Context, db *sql.DB, nodes Range, opts ...Option) error {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	if err := nodes.check(); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	if err := metadata.Retry(ctx, func() error { return install(ctx, db, nodes, o) }); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	return nil
}

func install(ctx context.Context, db *sql.DB, nodes Range, o options) error {
	server, err := metadata.Describe(ctx, db)
	if err != nil {
		return err
	}
	engine := server.Engine
	// A first look, so that a request that can never be met changes nothing.
	var wanted change
	var pending []int64
	err = metadata.InTx(ctx, db, engine, func(tx *metadata.Tx) (err error) {
		if wanted, err = planChange(ctx, tx, nodes, o.layout); err != nil {
			return err
		}
		if pending, err = pendingFiles(ctx, tx, server, wanted.layout, o.leasesOnly); err != nil {
			return err
		}
		if server.Capabilities().Keyspaces {
			return checkKeyspace(ctx, tx, wanted.layout)
		}
		return checkServer(ctx, tx, server, pending, o.leasesOnly)
	})
	if errors.Is(err, ErrUnsafeServer) && slices.Equal(pending, []int64{metadata.GuardVersion}) {
		// The generator is there, and is repeating IDs. To stop it is the one change that a refusal makes.
		return errors.Join(err, migrate(ctx, db, server, pending))
	}
	if err != nil {
		return err
	}
	if err := migrate(ctx, db, server, pending); err != nil || !wanted.needed {
		return err
	}
	return metadata.OnDurableConn(ctx, db, engine, func(conn *sql.Conn) error {
		set := func() error {
			return metadata.InTx(ctx, conn, engine, func(tx *metadata.Tx) error { return setRange(ctx, tx, nodes, o.layout) })
		}
		if wanted.isMove {
			return betweenDraws(ctx, conn, server, set)
		}
		return set()
	})
}
