package sqltypes

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/rowstore"
)

// DB is a *sql.DB, *sql.Conn or *sql.Tx, or a type that embeds one, as those of sqlx do.
type DB interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Table stores structs of type R in a table whose key has type K: [ID], an [IDOf], or any other int64. It is
// as safe for concurrent use as its database handle is.
//
// Each exported field is a column, those of embedded structs too. A db tag says more:
//
//	type Order struct {
//		ID         sqltypes.ID                    // the column "id" is the key
//		CustomerID sqltypes.ID                    // "customer_id"
//		Cents      int64     `db:"total"`         // another name
//		Updated    time.Time `db:",readonly"`     // read, and left to the database on a write
//		Lines      []Line    `db:"-"`             // not a column
//	}
//
// A key with another name is tagged `db:"order_no,key"`. Its values must be unique in the table.
//
// In a layout with buckets, a new ID is in the bucket of the field tagged `db:",bucket"`, such as CustomerID.
type Table[R any, K ~int64] rowstore.Table[R, K]

// Option adjusts a [Table].
type Option func(*rowstore.Config)

// WithSchema names the table's schema or, on MySQL, its database. The default is the connection's own.
func WithSchema(schema string) Option {
	return func(c *rowstore.Config) { c.Schema = schema }
}

// WithLayout states the layout of the IDs, for time ranges and feeds on a table that has no generator. The
// default is the generator's, or else Twitter's.
func WithLayout(layout idgen.Layout) Option {
	return func(c *rowstore.Config) { c.Layout = &layout }
}

// WithSource makes the table take its IDs from source in place of a generator, as for a test that states them.
func WithSource(source idgen.Source) Option {
	return func(c *rowstore.Config) { c.Source = source }
}

// NewTable opens an existing table. It asks the server which engine it is, and checks that every field has
// its column and that the key is a BIGINT; so call it once, at start-up. The name is quoted, never parsed.
//
// gen gives IDs to the rows that have none. It may be nil.
func NewTable[R any, K ~int64](
	ctx context.Context, db DB, name string, gen *idgen.Generator, options ...Option,
) (*Table[R, K], error) {
	server, err := dialect.Describe(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("open %q: %w", name, err)
	}
	store, err := rowstore.Open[R, K](ctx, rowstore.SQLSession{DB: db}, server, name, gen, options)
	return (*Table[R, K])(store), err
}

func (t *Table[R, K]) store() *rowstore.Table[R, K] { return (*rowstore.Table[R, K])(t) }

// With returns the table on another handle to the same database, usually a transaction. It runs no query.
func (t *Table[R, K]) With(db DB) *Table[R, K] {
	return (*Table[R, K])(t.store().With(rowstore.SQLSession{DB: db}))
}

// Insert stores a row, after giving it an ID if its ID is zero.
//
// The row keeps its ID after an error. So if the outcome is unknown, as when a connection is lost, trying again
// gives a duplicate-key error rather than a second row.
func (t *Table[R, K]) Insert(ctx context.Context, row *R) error { return t.store().Insert(ctx, row) }

// InsertMany stores all of the rows or none, and gives increasing IDs to those whose ID is zero. As with
// [Table.Insert], a row that got its ID keeps it after an error.
//
// A statement holds at most 1,000 rows, and stays within the server's limits on parameters and bytes. Several
// statements share a transaction or, if the table is on one already, a savepoint. A transaction that was begun
// by sending BEGIN on a connection cannot be seen, and would be committed: use BeginTx.
//
// On PostgreSQL, a failure may abort the caller's transaction, as any failed statement does.
func (t *Table[R, K]) InsertMany(ctx context.Context, rows []R) error {
	return t.store().InsertMany(ctx, rows)
}

// Conflict says how [Table.Upsert] finds a stored row, and what it leaves alone.
type Conflict struct {
	// On names the columns of a unique index.
	On []string
	// Keep names columns that keep their stored values, as the key always does.
	Keep []string
}

// Upsert inserts a row, or updates the stored one that it conflicts with. It returns the ID that is really
// stored, and sets the row's ID to that too. A duplicate on any other unique index is an error, on MySQL as
// elsewhere.
func (t *Table[R, K]) Upsert(ctx context.Context, row *R, conflict Conflict) (K, error) {
	if err := t.store().Upsert(ctx, row, conflict.On, conflict.Keep); err != nil {
		return 0, err
	}
	return K(t.store().ID(row)), nil
}

// Get returns the row with an ID, or an error that matches [sql.ErrNoRows].
func (t *Table[R, K]) Get(ctx context.Context, id K) (row R, err error) {
	rows, err := t.Lookup(ctx, []K{id})
	if err != nil {
		return row, err
	}
	if len(rows) == 0 {
		return row, noRow(t.store().Name(), id)
	}
	return rows[0], nil
}

func noRow[K ~int64](table string, id K) error {
	return fmt.Errorf("%q has no ID %d: %w", table, int64(id), sql.ErrNoRows)
}

// Lookup returns the rows that have any of the IDs, once each, in order of ID. The list may be empty, or of
// any length.
func (t *Table[R, K]) Lookup(ctx context.Context, ids []K) ([]R, error) {
	return t.store().Lookup(ctx, ids)
}
