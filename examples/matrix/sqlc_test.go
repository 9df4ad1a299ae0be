package matrix

import (
	"context"
	"testing"

	"github.com/snowkey-go/snowkey/examples/sqlc/mysql"
	"github.com/snowkey-go/snowkey/examples/sqlc/postgres"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func openSqlc(t *testing.T, db *testdb.DB) clients {
	t.Helper()
	if db.Engine.IsMySQLFamily() {
		return clients{"sqlc": sqlcMySQL{mysql.New(db.DB)}}
	}
	return clients{"sqlc": sqlcPostgres{postgres.New(connectPgx(t, db, "cache_statement"))}}
}

// sqlcPostgres has typed IDs, on native pgx.
type sqlcPostgres struct{ queries *postgres.Queries }

func toTyped(n note) postgres.Note {
	parent := postgres.NullNoteID{ID: postgres.NoteID(n.ParentID.ID), Valid: n.ParentID.Valid}
	return postgres.Note{ID: postgres.NoteID(n.ID), ParentID: parent, Slug: n.Slug, Body: n.Body}
}

func fromTyped(n postgres.Note) note {
	parent := sqltypes.NullID{ID: sqltypes.ID(n.ParentID.ID), Valid: n.ParentID.Valid}
	return note{ID: sqltypes.ID(n.ID), ParentID: parent, Slug: n.Slug, Body: n.Body}
}

func (c sqlcPostgres) create(ctx context.Context, n *note) error {
	if err := n.assignID(); err != nil {
		return err
	}
	return c.queries.CreateNote(ctx, postgres.CreateNoteParams(toTyped(*n)))
}

func (c sqlcPostgres) createMany(ctx context.Context, notes []note) error {
	var params []postgres.CreateNotesParams
	for i := range notes {
		if err := notes[i].assignID(); err != nil {
			return err
		}
		params = append(params, postgres.CreateNotesParams(toTyped(notes[i])))
	}
	_, err := c.queries.CreateNotes(ctx, params)
	return err
}

func (c sqlcPostgres) upsert(ctx context.Context, n *note) error {
	if err := n.assignID(); err != nil {
		return err
	}
	stored, err := c.queries.UpsertNote(ctx, postgres.UpsertNoteParams(toTyped(*n)))
	n.ID = sqltypes.ID(stored)
	return err
}

func (c sqlcPostgres) lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error) {
	rows, err := c.queries.LookUpNotes(ctx, convert(ids, func(id sqltypes.ID) int64 { return int64(id) }))
	return convert(rows, fromTyped), err
}

func (c sqlcPostgres) page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error) {
	rows, err := c.queries.NotesAfter(ctx, postgres.NotesAfterParams{ID: postgres.NoteID(after), Limit: int32(limit)})
	return convert(rows, fromTyped), err
}

func (c sqlcPostgres) model(ctx context.Context, id sqltypes.ID) (any, error) {
	rows, err := c.queries.LookUpNotes(ctx, []int64{int64(id)})
	if err != nil {
		return nil, err
	}
	return &rows[0], nil
}

type sqlcMySQL struct{ queries *mysql.Queries }

func fromMySQL(n mysql.Note) note { return note(n) }

func (c sqlcMySQL) create(ctx context.Context, n *note) error {
	if err := n.assignID(); err != nil {
		return err
	}
	return c.queries.CreateNote(ctx, mysql.CreateNoteParams(*n))
}

// createMany loops, since sqlc's only batch on MySQL is LOAD DATA, which skips rows that it cannot store.
func (c sqlcMySQL) createMany(ctx context.Context, notes []note) error {
	for i := range notes {
		if err := c.create(ctx, &notes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c sqlcMySQL) upsert(ctx context.Context, n *note) error {
	if err := n.assignID(); err != nil {
		return err
	}
	stored, err := c.queries.UpsertNote(ctx, mysql.UpsertNoteParams(*n))
	if stored != 0 {
		n.ID = sqltypes.ID(stored)
	}
	return err
}

func (c sqlcMySQL) lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error) {
	rows, err := c.queries.LookUpNotes(ctx, ids)
	return convert(rows, fromMySQL), err
}

func (c sqlcMySQL) page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error) {
	rows, err := c.queries.NotesAfter(ctx, mysql.NotesAfterParams{ID: after, Limit: int32(limit)})
	return convert(rows, fromMySQL), err
}

func (c sqlcMySQL) model(ctx context.Context, id sqltypes.ID) (any, error) {
	rows, err := c.queries.LookUpNotes(ctx, sqltypes.IDs{id})
	if err != nil {
		return nil, err
	}
	return &rows[0], nil
}
