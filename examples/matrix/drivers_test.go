package matrix

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/lib/pq"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/pgxid"
)

// Each driver is tested twice: under a sqltypes.Table, and with the ID types in statements of one's own.

var pgxModes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}

func openPq(t *testing.T, db *testdb.DB) *sql.DB {
	t.Helper()
	pool, err := sql.Open("postgres", db.URL())
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// drivers returns a pool for each database/sql driver of the engine, in each of its modes.
func drivers(t *testing.T, db *testdb.DB) map[string]*sql.DB {
	t.Helper()
	if db.Engine.IsMySQLFamily() {
		return map[string]*sql.DB{
			"go-sql-driver binary":       db.DB,
			"go-sql-driver interpolated": db.As(t, db.DSN.WithParam("interpolateParams", "true")).DB,
		}
	}
	pools := map[string]*sql.DB{"pq": openPq(t, db)}
	for _, mode := range pgxModes {
		pools["pgx stdlib "+mode] = db.As(t, db.DSN.WithParam("default_query_exec_mode", mode)).DB
	}
	return pools
}

func openDatabaseSQL(t *testing.T, db *testdb.DB) clients {
	t.Helper()
	all := clients{}
	for name, pool := range drivers(t, db) {
		table, err := sqltypes.NewTable[note, sqltypes.ID](t.Context(), pool, "notes", gen)
		must(t, err)
		all[name+" Table"] = tableClient{table}
		all[name] = statements{sqlRunner{pool}, db.Engine}
	}
	if db.Engine.IsMySQLFamily() {
		all["go-sql-driver text"] = statements{textRunner{sqlRunner{db.DB}}, db.Engine}
	}
	return all
}

func openPgx(t *testing.T, db *testdb.DB) clients {
	t.Helper()
	if db.Engine != dialect.Postgres {
		return nil
	}
	all := clients{}
	for _, mode := range pgxModes {
		plain, registered := connectPgx(t, db, mode), connectPgx(t, db, mode)
		must(t, pgxid.Register(t.Context(), registered))
		table, err := pgxid.NewTable[note, sqltypes.ID](t.Context(), plain, "notes", gen)
		must(t, err)
		all["pgx "+mode+" Table"] = tableClient{table}
		all["pgx "+mode] = statements{pgxRunner{plain}, db.Engine}
		all["pgx "+mode+" registered"] = statements{pgxRunner{registered}, db.Engine}
	}
	return all
}

func connectPgx(t *testing.T, db *testdb.DB, mode string) *pgx.Conn {
	t.Helper()
	_, source := db.DSN.WithParam("default_query_exec_mode", mode).Native()
	conn, err := pgx.Connect(t.Context(), source)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

type tableClient struct {
	notes *sqltypes.Table[note, sqltypes.ID]
}

func (c tableClient) create(ctx context.Context, n *note) error { return c.notes.Insert(ctx, n) }

func (c tableClient) createMany(ctx context.Context, notes []note) error {
	return c.notes.InsertMany(ctx, notes)
}

func (c tableClient) upsert(ctx context.Context, n *note) error {
	_, err := c.notes.Upsert(ctx, n, sqltypes.Conflict{On: []string{"slug"}})
	return err
}

func (c tableClient) lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error) {
	return c.notes.Lookup(ctx, ids)
}

// page walks the cursors from the start, to the page that follows an ID.
func (c tableClient) page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error) {
	for query := (sqltypes.Query{Limit: limit}); ; {
		page, err := c.notes.Page(ctx, query)
		if err != nil || page.Next == "" || page.Rows[0].ID > after {
			return page.Rows, err
		}
		query.Cursor = page.Next
	}
}
