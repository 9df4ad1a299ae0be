package engine

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
)

var (
	//go:embed sql/postgres_tables.sql
	postgresTables string
	//go:embed sql/postgres_obstacles.sql
	postgresObstacles string
	//go:embed sql/postgres_views.sql
	postgresViews string
)

// qualified runs a catalog query with an empty search path, so that the server prints every name in full.
func qualified[T any](ctx context.Context, s *Session, query string, fields func(*T) []any, args ...any) ([]T, error) {
	if err := s.Exec(ctx, "SET search_path = ''"); err != nil {
		return nil, err
	}
	rows, err := Rows(ctx, s, query, fields, args...)
	if err != nil {
		return nil, err
	}
	return rows, s.Exec(ctx, "RESET search_path")
}

func (p *postgres) Tables(ctx context.Context) ([]*Table, error) {
	documents, err := qualified(ctx, p.s, postgresTables, One[[]byte])
	tables := make([]*Table, len(documents))
	for i, document := range documents {
		err = errors.Join(err, json.Unmarshal(document, &tables[i]))
	}
	return tables, err
}

func (p *postgres) Counted(ctx context.Context, _ *Table, c Column) (int64, error) {
	if c.Sequence == "" {
		return 0, nil
	}
	return Value[int64](ctx, p.s, `SELECT coalesce(CASE WHEN has_sequence_privilege($1::text, 'SELECT, USAGE')
		THEN pg_sequence_last_value($1::text::regclass) END, 0)`, c.Sequence)
}

func (p *postgres) Obstacles(ctx context.Context, tables []*Table) ([]Obstacle, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.SQL
	}
	return qualified(ctx, p.s, postgresObstacles, func(o *Obstacle) []any {
		return []any{&o.Kind, &o.Name, &o.Suspend, &o.Restore}
	}, names)
}

func (p *postgres) MaterializedViews(ctx context.Context) ([]string, error) {
	return qualified(ctx, p.s, postgresViews, One[string])
}
