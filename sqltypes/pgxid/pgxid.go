// Package pgxid is sqltypes for native pgx: it opens a [sqltypes.Table] on a connection, pool or
// transaction, in any query mode, and makes scanning IDs as cheap as scanning int64.
package pgxid

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/rowstore"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// DB is a *pgx.Conn, a *pgxpool.Pool, a *pgxpool.Conn or a pgx.Tx.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	Begin(ctx context.Context) (pgx.Tx, error)
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
}

// NewTable is [sqltypes.NewTable] on native pgx. The table's InsertMany uses COPY, except on a view or a
// table with rules or row-level security, which need INSERT.
func NewTable[R any, K ~int64](
	ctx context.Context, db DB, name string, gen *idgen.Generator, options ...sqltypes.Option,
) (*sqltypes.Table[R, K], error) {
	store, err := rowstore.Open[R, K](ctx, session{db}, dialect.Server{Engine: dialect.Postgres}, name, gen, options)
	return (*sqltypes.Table[R, K])(store), err
}

// With returns the table on another handle to the same database, usually a transaction. It runs no query.
func With[R any, K ~int64](table *sqltypes.Table[R, K], db DB) *sqltypes.Table[R, K] {
	return (*sqltypes.Table[R, K])((*rowstore.Table[R, K])(table).With(session{db}))
}
