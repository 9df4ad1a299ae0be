package matrix

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jmoiron/sqlx"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// runner is what differs between database/sql and native pgx.
type runner interface {
	exec(ctx context.Context, statement string, args ...any) (sql.Result, error)
	query(ctx context.Context, query string, args ...any) ([]note, error)
}

type sqlRunner struct{ db *sql.DB }

func (r sqlRunner) exec(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	return r.db.ExecContext(ctx, statement, args...)
}

func (r sqlRunner) query(ctx context.Context, query string, args ...any) (notes []note, err error) {
	rows, err := r.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var n note
		if err := rows.Scan(&n.ID, &n.ParentID, &n.Slug, &n.Body); err != nil {
			return nil, err
		}
		notes = append(notes, n)
	}
	return notes, rows.Err()
}

// textRunner reads without arguments, which puts go-sql-driver on MySQL's text protocol. They are all numbers.
type textRunner struct{ sqlRunner }

func (r textRunner) query(ctx context.Context, query string, args ...any) ([]note, error) {
	return r.sqlRunner.query(ctx, fmt.Sprintf(strings.ReplaceAll(query, "?", "%v"), args...))
}

type pgxRunner struct{ conn *pgx.Conn }

func (r pgxRunner) exec(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	_, err := r.conn.Exec(ctx, statement, args...)
	return nil, err
}

func (r pgxRunner) query(ctx context.Context, query string, args ...any) ([]note, error) {
	rows, _ := r.conn.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByName[note])
}

type statements struct {
	runner
	engine dialect.Engine
}

func (c statements) bind(statement string) string {
	if c.engine == dialect.Postgres {
		return sqlx.Rebind(sqlx.DOLLAR, statement)
	}
	return statement
}

func (c statements) create(ctx context.Context, n *note) error {
	one := []note{*n}
	err := c.createMany(ctx, one)
	*n = one[0]
	return err
}

func (c statements) createMany(ctx context.Context, notes []note) error {
	var args []any
	autos := map[int]*sqltypes.AutoID[sqltypes.ID]{}
	for i, n := range notes {
		var id any = n.ID
		if n.ID == 0 {
			autos[i] = sqltypes.Auto(gen)
			id = autos[i]
		}
		args = append(args, id, n.ParentID, n.Slug, n.Body)
	}
	insert := "INSERT INTO notes VALUES (?,?,?,?)" + strings.Repeat(",(?,?,?,?)", len(notes)-1)
	_, err := c.exec(ctx, c.bind(insert), args...)
	for i, auto := range autos {
		notes[i].ID = auto.ID()
	}
	return err
}

func (c statements) upsert(ctx context.Context, n *note) error {
	id := sqltypes.Auto(gen)
	if c.engine == dialect.Postgres {
		stored, err := c.query(ctx, `INSERT INTO notes VALUES ($1, NULL, $2, $3)
			ON CONFLICT (slug) DO UPDATE SET body = excluded.body RETURNING *`, id, n.Slug, n.Body)
		if err == nil {
			*n = stored[0]
		}
		return err
	}
	result, err := c.exec(ctx, `INSERT INTO notes VALUES (?, NULL, ?, ?)
		ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), body = VALUES(body)`, id, n.Slug, n.Body)
	n.ID = id.ID()
	return n.takeStoredID(result, err)
}

// takeStoredID reads the result of an upsert with id = LAST_INSERT_ID(id), which is zero after an insert.
func (n *note) takeStoredID(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	stored, err := result.LastInsertId()
	if stored != 0 {
		n.ID = sqltypes.ID(stored)
	}
	return err
}

func (c statements) lookUp(ctx context.Context, ids sqltypes.IDs) ([]note, error) {
	if c.engine == dialect.Postgres {
		return c.query(ctx, "SELECT * FROM notes WHERE id = ANY($1) ORDER BY id", ids)
	}
	return c.query(ctx, "SELECT * FROM notes WHERE id IN (NULL"+strings.Repeat(",?", len(ids))+") ORDER BY id",
		convert(ids, func(id sqltypes.ID) any { return id })...)
}

func (c statements) page(ctx context.Context, after sqltypes.ID, limit int) ([]note, error) {
	return c.query(ctx, c.bind("SELECT * FROM notes WHERE id > ? ORDER BY id LIMIT ?"), after, limit)
}
