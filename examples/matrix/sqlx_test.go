package matrix

import (
	"context"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type sqlxClient struct {
	db    *sqlx.DB
	table tableClient
}

func openSqlx(t *testing.T, db *testdb.DB) clients {
	t.Helper()
	driver, _ := db.DSN.Native()
	x := sqlx.NewDb(db.DB, driver)
	table, err := sqltypes.NewTable[note, sqltypes.ID](t.Context(), x, "notes", gen)
	must(t, err)
	return clients{"sqlx": sqlxClient{x, tableClient{table}}}
}

const namedInsert = "INSERT INTO notes (id, parent_id, slug, body) VALUES (:id, :parent_id, :slug, :body)"

func (c sqlxClient) create(ctx context.Context, n *note) error {
	if err := n.assignID(); err != nil {
		return err
	}
	_, err := c.db.NamedExecContext(ctx, namedInsert, n)
	return err
}

func (c sqlxClient) createMany(ctx context.Context, notes []note) error {
	for i := range notes {
		if err := notes[i].assignID(); err != nil {
			return err
		}
	}
	_, err := c.db.NamedExecContext(ctx, namedInsert, notes)
	return err
}

// upsert shows that a Table takes sqlx's handles and tags.
func (c sqlxClient) upsert(ctx context.Context, n *note) error {
	tx, err := c.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // only after an error
	if err := (tableClient{c.table.notes.With(tx)}).upsert(ctx, n); err != nil {
		return err
	}
	return tx.Commit()
}

func (c sqlxClient) lookUp(ctx context.Context, ids sqltypes.IDs) (notes []note, err error) {
	if len(ids) == 0 { // which sqlx.In refuses
		return nil, nil
	}
	query, args, err := sqlx.In("SELECT * FROM notes WHERE id IN (?) ORDER BY id", []sqltypes.ID(ids))
	if err == nil {
		err = c.db.SelectContext(ctx, &notes, c.db.Rebind(query), args...)
	}
	return notes, err
}

func (c sqlxClient) page(ctx context.Context, after sqltypes.ID, limit int) (notes []note, err error) {
	query := c.db.Rebind("SELECT * FROM notes WHERE id > ? ORDER BY id LIMIT ?")
	err = c.db.SelectContext(ctx, &notes, query, after, limit)
	return notes, err
}
