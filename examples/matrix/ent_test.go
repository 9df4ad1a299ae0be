package matrix

import (
	"context"
	"testing"

	entsql "entgo.io/ent/dialect/sql"

	"github.com/snowkey-go/snowkey/examples/ent/schema"
	"github.com/snowkey-go/snowkey/examples/ent/store"
	notes "github.com/snowkey-go/snowkey/examples/ent/store/note"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

type entClient struct{ notes *store.NoteClient }

func openEnt(_ *testing.T, db *testdb.DB) clients {
	client := store.NewClient(store.Driver(entsql.OpenDB(string(db.DSN.Family()), db.DB)))
	client.Use(store.AssignIDs(gen))
	return clients{"ent": entClient{client.Note}}
}

func fromEnt(e *store.Note) note {
	n := note{ID: sqltypes.ID(e.ID), Slug: e.Slug, Body: e.Body}
	if e.ParentID != nil {
		n.ParentID = refer(sqltypes.ID(*e.ParentID))
	}
	return n
}

func (c entClient) builder(n note) *store.NoteCreate {
	create := c.notes.Create().SetSlug(n.Slug).SetBody(n.Body)
	if n.ID != 0 {
		create.SetID(schema.NoteID(n.ID))
	}
	if n.ParentID.Valid {
		create.SetParentID(schema.NoteID(n.ParentID.ID))
	}
	return create
}

func (c entClient) create(ctx context.Context, n *note) error {
	saved, err := c.builder(*n).Save(ctx)
	if err == nil {
		*n = fromEnt(saved)
	}
	return err
}

func (c entClient) createMany(ctx context.Context, batch []note) error {
	saved, err := c.notes.CreateBulk(convert(batch, c.builder)...).Save(ctx)
	copy(batch, convert(saved, fromEnt))
	return err
}

// upsert reads the ID back: on MySQL, the builder's own ID method gives zero for any row that came with an ID.
func (c entClient) upsert(ctx context.Context, n *note) error {
	if err := c.builder(*n).OnConflictColumns(notes.FieldSlug).UpdateBody().Exec(ctx); err != nil {
		return err
	}
	stored, err := c.notes.Query().Where(notes.Slug(n.Slug)).OnlyID(ctx)
	n.ID = sqltypes.ID(stored)
	return err
}

func (c entClient) lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error) {
	typed := convert(ids, func(id sqltypes.ID) schema.NoteID { return schema.NoteID(id) })
	found, err := c.notes.Query().Where(notes.IDIn(typed...)).Order(notes.ByID()).All(ctx)
	return convert(found, fromEnt), err
}

func (c entClient) page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error) {
	found, err := c.notes.Query().Where(notes.IDGT(schema.NoteID(after))).Order(notes.ByID()).Limit(limit).All(ctx)
	return convert(found, fromEnt), err
}

func (c entClient) model(ctx context.Context, id sqltypes.ID) (any, error) {
	return c.notes.Get(ctx, schema.NoteID(id))
}
