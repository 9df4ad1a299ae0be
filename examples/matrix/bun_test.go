package matrix

import (
	"context"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type bunClient struct{ db *bun.DB }

func openBun(_ *testing.T, db *testdb.DB) clients {
	if db.Engine.IsMySQLFamily() {
		return clients{"bun": bunClient{bun.NewDB(db.DB, mysqldialect.New())}}
	}
	return clients{"bun": bunClient{bun.NewDB(db.DB, pgdialect.New())}}
}

func (n *note) BeforeAppendModel(_ context.Context, query bun.Query) error {
	if _, inserts := query.(*bun.InsertQuery); inserts {
		return n.assignID()
	}
	return nil
}

func (c bunClient) create(ctx context.Context, n *note) error {
	_, err := c.db.NewInsert().Model(n).Exec(ctx)
	return err
}

func (c bunClient) createMany(ctx context.Context, notes []note) error {
	_, err := c.db.NewInsert().Model(&notes).Exec(ctx)
	return err
}

func (c bunClient) upsert(ctx context.Context, n *note) error {
	insert := c.db.NewInsert().Model(n)
	if c.db.Dialect().Name() == dialect.MySQL {
		insert.On("DUPLICATE KEY UPDATE").Set("id = LAST_INSERT_ID(id), body = VALUES(body)")
		return n.takeStoredID(insert.Exec(ctx))
	}
	_, err := insert.On("CONFLICT (slug) DO UPDATE").Set("body = excluded.body").Returning("id").Exec(ctx)
	return err
}

func (c bunClient) lookUp(ctx context.Context, ids sqltypes.IDs) (notes []note, err error) {
	err = c.db.NewSelect().Model(&notes).Where("id IN (?)", bun.List(ids)).Order("id").Scan(ctx)
	return notes, err
}

func (c bunClient) page(ctx context.Context, after sqltypes.ID, limit int) (notes []note, err error) {
	err = c.db.NewSelect().Model(&notes).Where("id > ?", after).Order("id").Limit(int64(limit)).Scan(ctx)
	return notes, err
}
