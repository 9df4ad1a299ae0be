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

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/kit"
)

// Errors to test for with [errors.Is], beside [idgen.ErrLayoutMismatch].
var (
	// ErrBadRange means that a range is missing, malformed, or beyond the layout's nodes.
	ErrBadRange = errors.New("bad node range")
	// ErrLiveLease means that the range was not changed, because a generator holds one of its nodes.
	ErrLiveLease = errors.New("a lease is live")
)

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
// first node is kept for the generator in the database, and the others are leased; on SQLite all are.
//
// Any number of processes may call it at once, as at start-up, and it needs only one connection. If there
// is nothing to change, it only reads. A different range replaces the old one, unless a lease is live
// ([ErrLiveLease]). A different layout is always refused ([idgen.ErrLayoutMismatch]).
func Install(ctx context.Context, db *sql.DB, nodes Range, opts ...Option) error {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	if err := nodes.check(); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	if err := kit.Retry(ctx, func() error { return install(ctx, db, nodes, o) }); err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	return nil
}

func install(ctx context.Context, db *sql.DB, nodes Range, o options) error {
	engine, err := kit.Detect(ctx, db)
	if err != nil {
		return err
	}
	// A first look, so that a request that can never be met changes nothing.
	var wanted change
	err = kit.InTx(ctx, db, engine, func(tx *kit.Tx) (err error) {
		wanted, err = planChange(ctx, tx, nodes, o.layout)
		return err
	})
	if err != nil {
		return err
	}
	if err := migrate(ctx, db, engine, o.leasesOnly); err != nil || !wanted.needed {
		return err
	}
	return kit.OnDurableConn(ctx, db, engine, func(conn *sql.Conn) error {
		return kit.InTx(ctx, conn, engine, func(tx *kit.Tx) error { return setRange(ctx, tx, nodes, o.layout) })
	})
}
