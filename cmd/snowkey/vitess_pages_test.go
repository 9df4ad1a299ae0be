//go:build vitess

package main

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
	"github.com/snowkey-go/snowkey/sqltypes/gormid"
)

// walk follows a listing's cursors to its end.
func walk[R any](
	t *testing.T, read func(sqltypes.Query) (sqltypes.Page[R], error), query sqltypes.Query, id func(R) sqltypes.ID,
) (ids []sqltypes.ID) {
	t.Helper()
	for {
		page, err := read(query)
		expect.NoError(t, err)
		for _, row := range page.Rows {
			ids = append(ids, id(row))
		}
		if page.Next == "" {
			return ids
		}
		expect.Same(t, "the rows of a page that is not the last", query.Limit, len(page.Rows))
		query.Cursor = page.Next
	}
}

func testPagesThroughVtgate(t *testing.T, k *keyspace) {
	ctx := t.Context()
	gen := leaseFrom(t, k.DB)
	customers := openTable[testshop.Customer](t, k.DB, "customers", gen)
	// Each shard gets more than the 10,000 rows that its tablet will return at once.
	rows := slices.Repeat([]testshop.Customer{{Name: "paged"}}, 23_000)
	expect.NoError(t, customers.InsertMany(ctx, rows))
	var want []sqltypes.ID
	for _, row := range rows {
		want = append(want, row.ID)
	}
	expect.Error(t, k.QueryRowContext(ctx, "SELECT id FROM customers").Scan(new(int64)), "Row count exceeded")

	read := func(query sqltypes.Query) (sqltypes.Page[testshop.Customer], error) {
		return customers.Page(ctx, query)
	}
	id := func(row testshop.Customer) sqltypes.ID { return row.ID }
	query := sqltypes.Query{Where: "name = ?", Args: []any{"paged"}}
	for _, query.Limit = range []int{700, 22_000, 100_000} {
		expect.Same(t, fmt.Sprint("the pages of ", query.Limit), true, slices.Equal(want, walk(t, read, query, id)))
	}

	query.Limit = 22_000
	first, err := read(query)
	expect.NoError(t, err)
	query.Cursor = first.Next
	second, err := read(query)
	expect.NoError(t, err)
	query.Cursor = second.Prev
	back, err := read(query)
	expect.NoError(t, err)
	expect.Same(t, "the page before the second", true, slices.Equal(first.Rows, back.Rows))

	db := openGORM(t, k.DB, gen)
	query.Cursor = ""
	readModels := func(query sqltypes.Query) (sqltypes.Page[Customer], error) { return gormid.Page[Customer](db, query) }
	modelID := func(row Customer) sqltypes.ID { return row.ID }
	expect.Same(t, "GORM's pages", true, slices.Equal(want, walk(t, readModels, query, modelID)))
	query.OrderBy = []sqltypes.Order{{Column: "name"}}
	expect.Same(t, "GORM's sorted pages", true, slices.Equal(want, walk(t, readModels, query, modelID)))
	expect.Same(t, "sorted pages", true, slices.Equal(want, walk(t, read, query, id)))

	feed := sqltypes.Feed{CommitWithin: time.Millisecond, Where: query.Where, Args: query.Args, Limit: 100_000}
	batch, err := customers.Poll(ctx, feed)
	expect.NoError(t, err)
	expect.Same(t, "the rows of a feed", len(want), len(batch.Rows))
}

// traitValues are hard to sort anywhere but in MySQL, and vtgate must merge its shards' rows by them.
var traitValues = map[string][]string{
	"word":    {"''", "'a'", "'A'", "'á'", "'a '", "'B'", "'ß'", "'10'", "'9'"},
	"amount":  {"-1.5", "0", "9", "10", "12345678901234567890.0001", "12345678901234567890.0002"},
	"ratio":   {"-0.1", "0.1", "0.1000001", "1e30"},
	"seen":    {"'1999-12-31 23:59:59.999999'", "'2026-01-01'", "'2026-01-01 00:00:00.000001'"},
	"stamped": {"'2001-01-01'", "'2026-01-01 00:00:00.001'", "'2026-01-01 00:00:00.002'"},
	"span":    {"'-100:00:00'", "'-01:00:00'", "'09:00:00'", "'25:00:00.5'", "'100:00:00'"},
	"raw":     {"x''", "x'00'", "x'61'", "x'41'", "x'ff'"},
	"size":    {"'small'", "'large'", "'huge'"},
	"big":     {"0", "9", "10", "18446744073709551614", "18446744073709551615"},
}

type trait struct {
	ID                                                       sqltypes.ID
	Word, Amount, Ratio, Seen, Stamped, Span, Raw, Size, Big sql.NullString
}

// One MySQL server with the same rows says what the order is.
func testSortedPagesThroughVtgate(t *testing.T, k *keyspace) {
	whole := testdb.Open(t, testserver.MySQL, k.shards[0].URL()).Session(t)
	whole.Must(t, "CREATE TEMPORARY TABLE expected LIKE traits")
	random := rand.New(rand.NewPCG(1, 1))
	var columns, rows []string
	for column := range traitValues {
		columns = append(columns, column)
	}
	slices.Sort(columns)
	for id := 1; id <= 40; id++ {
		row := []string{fmt.Sprint(id)}
		for _, column := range columns {
			choices := append(slices.Clip(traitValues[column]), "NULL")
			row = append(row, choices[random.IntN(len(choices))])
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	values := " (id, " + strings.Join(columns, ", ") + ") VALUES " + strings.Join(rows, ", ")
	k.Must(t, "INSERT INTO traits"+values)
	whole.Must(t, "INSERT INTO expected"+values)

	traits := openTable[trait](t, k.DB, "traits", nil)
	read := func(query sqltypes.Query) (sqltypes.Page[trait], error) { return traits.Page(t.Context(), query) }
	t.Run("a joined table", func(t *testing.T) {
		want := testdb.Column[sqltypes.ID](t, whole, "SELECT 41 - id FROM expected ORDER BY amount, 1")
		query := sqltypes.Query{
			Joins:   "JOIN traits AS twin ON twin.id = 41 - traits.id",
			OrderBy: []sqltypes.Order{{Table: "twin", Column: "amount"}}, Limit: 7,
		}
		expect.Same(t, "the order", want, walk(t, read, query, func(row trait) sqltypes.ID { return row.ID }))
	})
	for _, column := range columns {
		for orderBy, order := range map[string]sqltypes.Order{
			column:                         {Column: column},
			column + " DESC":               {Column: column, Descending: true},
			column + " IS NULL, " + column: {Column: column, NullsLast: true},
		} {
			t.Run(orderBy, func(t *testing.T) {
				want := testdb.Column[sqltypes.ID](t, whole, "SELECT id FROM expected ORDER BY "+orderBy+", id")
				query := sqltypes.Query{OrderBy: []sqltypes.Order{order}, Limit: 7}
				expect.Same(t, "the order", want, walk(t, read, query, func(row trait) sqltypes.ID { return row.ID }))
			})
		}
	}
}
