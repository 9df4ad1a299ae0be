package shard

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"github.com/snowkey-go/snowkey/shardsim/internal/workload"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// Order is what a listing is sorted by.
type Order string

// The orders.
const (
	ByKey  Order = "id"
	ByTime Order = "created_at"
)

// Count returns the number of rows, and how many of them repeat the key of another in the same table.
func (t *Table) Count(ctx context.Context) (rows, duplicates int64, err error) {
	repeats := "0"
	if t.Unconstrained {
		repeats = "count(*) - count(DISTINCT id)"
	}
	err = t.db.QueryRowContext(ctx, "SELECT count(*), "+repeats+" FROM "+t.quoted()).Scan(&rows, &duplicates)
	if err != nil {
		return 0, 0, fmt.Errorf("count the rows of %s: %w", t, err)
	}
	return rows, duplicates, nil
}

// After returns a page by keyset: the first rows whose keys are above the given one.
func (t *Table) After(ctx context.Context, id workload.ID, limit int) ([]workload.Row, error) {
	return t.query(ctx, fmt.Sprintf("WHERE id > %s ORDER BY id LIMIT %d", t.dialect.Placeholder(1), limit), t.argument(id))
}

// Skip returns a page by OFFSET.
func (t *Table) Skip(ctx context.Context, offset int64, limit int) ([]workload.Row, error) {
	return t.query(ctx, fmt.Sprintf("ORDER BY id LIMIT %d OFFSET %d", limit, offset))
}

// Last returns the first page of a descending listing.
func (t *Table) Last(ctx context.Context, order Order, limit int) ([]workload.Row, error) {
	return t.query(ctx, fmt.Sprintf("ORDER BY %s DESC LIMIT %d", order, limit))
}

func (t *Table) query(ctx context.Context, clauses string, args ...any) (page []workload.Row, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read %s: %w", t, err)
		}
	}()
	// An application would read the payload too, so no index alone may answer the query.
	rows, err := t.db.QueryContext(ctx, "SELECT id, created_at, length(payload) FROM "+t.quoted()+" "+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var row workload.Row
	destinations := []any{&row.ID.UUID, &row.CreatedAt, new(sql.NullInt64)}
	if t.Key.IsInteger() {
		destinations[0] = &row.ID.Int
	}
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return nil, err
		}
		page = append(page, row)
	}
	return page, rows.Err()
}

// Merged yields the rows of all the tables in order of key, paging through each by keyset. An error ends it.
func Merged(ctx context.Context, tables []*Table, pageRows int) iter.Seq2[workload.Row, error] {
	return func(yield func(workload.Row, error) bool) {
		pages := make([][]workload.Row, len(tables))
		var err error
		for i := 0; i < len(tables) && err == nil; i++ {
			pages[i], err = tables[i].After(ctx, workload.ID{}, pageRows)
		}
		for err == nil {
			i := lowest(pages)
			if i < 0 || !yield(pages[i][0], nil) {
				return
			}
			last := pages[i][0].ID
			if pages[i] = pages[i][1:]; len(pages[i]) == 0 {
				pages[i], err = tables[i].After(ctx, last, pageRows)
			}
		}
		yield(workload.Row{}, err)
	}
}

// lowest returns the page that begins with the lowest key, or -1 if all are empty.
func lowest(pages [][]workload.Row) int {
	best := -1
	for i, page := range pages {
		if len(page) > 0 && (best < 0 || page[0].ID.Compare(pages[best][0].ID) < 0) {
			best = i
		}
	}
	return best
}

// Pages yields the rows that a client gets by following the listing's cursors from its first page to its
// last. Integer keys go through sqltypes; UUIDs, which it does not page, through [Merged].
func Pages(ctx context.Context, tables []*Table, pageRows int) iter.Seq2[workload.Row, error] {
	if !tables[0].Key.IsInteger() {
		return Merged(ctx, tables, pageRows)
	}
	return func(yield func(workload.Row, error) bool) {
		shards, err := join(ctx, tables)
		for query := (sqltypes.Query{Limit: pageRows}); err == nil; {
			var page sqltypes.Page[listed]
			if page, err = shards.Page(ctx, query); err != nil {
				break
			}
			for _, row := range page.Rows {
				if !yield(workload.Row{ID: workload.ID{Int: int64(row.ID)}, CreatedAt: row.CreatedAt}, nil) {
					return
				}
			}
			if query.Cursor = page.Next; query.Cursor == "" {
				return
			}
		}
		yield(workload.Row{}, err)
	}
}

type listed struct {
	ID        sqltypes.ID
	CreatedAt int64
}

func join(ctx context.Context, tables []*Table) (*sqltypes.Shards[listed, sqltypes.ID], error) {
	opened := make([]*sqltypes.Table[listed, sqltypes.ID], len(tables))
	for i, t := range tables {
		var err error
		opened[i], err = sqltypes.NewTable[listed, sqltypes.ID](ctx, t.db, t.Name, nil, sqltypes.WithSchema(t.schema))
		if err != nil {
			return nil, err
		}
	}
	return sqltypes.NewShards(opened...)
}
