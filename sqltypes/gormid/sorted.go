package gormid

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/snowkey-go/snowkey/internal/keyset"
	"github.com/snowkey-go/snowkey/internal/ordersql"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// idsPerQuery stays well within every engine's limit on parameters.
const idsPerQuery = 10_000

// sortedPager reads a listing that has sort columns. GORM scans only a model's own fields, so it first finds the
// rows' places, and then has GORM load them by ID, with its joins, preloads and hooks.
type sortedPager[R any] struct {
	pager[R]
	order *ordersql.Order
}

// place is where a row stands in the order.
type place struct {
	id     int64
	values []keyset.Value
}

func newSortedPager[R any](p pager[R], model *gorm.Statement, orderBy []sqltypes.Order) (sortedPager[R], error) {
	sorted := sortedPager[R]{pager: p}
	terms := make([]ordersql.Term, len(orderBy))
	for i, term := range orderBy {
		if term.Table == "" && model.Schema.FieldsByDBName[term.Column] == nil {
			return sorted, fmt.Errorf("%w: %.64q is not a column to sort by; a row has %s",
				keyset.ErrInvalidQuery, term.Column, strings.Join(model.Schema.DBNames, ", "))
		}
		terms[i] = ordersql.Term(term)
	}
	var err error
	sorted.order, err = ordersql.New(engineOf(p.db), model.Table, p.key.DBName, terms)
	if err != nil || !sorted.order.NeedsTypes() {
		return sorted, err
	}
	return sorted, sorted.learnTypes()
}

func (s sortedPager[R]) learnTypes() error {
	rows, err := s.rows(s.order.Columns(), clause.Expr{SQL: "1 = 0"}, s.order.Key(), 1)
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	if rows.Next(); rows.Err() != nil { // reaching the end frees the connection for the query below
		return rows.Err()
	}
	return s.order.LearnTypes(s.can, types[len(types)-s.order.Len():], func() (oneOffset bool, err error) {
		err = query(s.db, ordersql.KeepsOneOffset).Scan(&oneOffset).Error
		return oneOffset, err
	})
}

// rows runs the caller's query with more columns after its own, which its HAVING or DISTINCT may need.
func (s sortedPager[R]) rows(columns []string, where clause.Expr, orderBy string, limit int) (*sql.Rows, error) {
	db := s.db
	if db.Statement.Model == nil {
		db = db.Model(new(R))
	}
	return db.Scopes(func(db *gorm.DB) *gorm.DB {
		db = db.Order(clause.OrderByColumn{Column: clause.Column{Name: orderBy, Raw: true}, Reorder: true}).Limit(limit)
		return alsoSelect(restrict(db, where), clause.Expr{SQL: ", " + strings.Join(columns, ", ")})
	}).Rows()
}

func (s sortedPager[R]) read(_ context.Context, span keyset.Span) (rows []R, values [][]keyset.Value, err error) {
	// A row may be deleted between the two queries. A short read would pass for the end, so it is made up for.
	for len(rows) < span.Limit {
		places, err := s.places(span)
		if err != nil {
			return nil, nil, err
		}
		loaded, err := s.load(places)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range places {
			if row, found := loaded[p.id]; found {
				rows = append(rows, row)
				values = append(values, p.values)
			}
		}
		if len(places) < span.Limit {
			break
		}
		last := places[len(places)-1]
		span = span.After(last.id, last.values)
	}
	return rows, values, nil
}

// places finds the first rows of a span.
func (s sortedPager[R]) places(span keyset.Span) (places []place, err error) {
	for _, segment := range s.order.Segments(span) {
		if places, err = s.appendPlaces(places, segment, span.Limit); err != nil || len(places) >= span.Limit {
			break
		}
	}
	return places[:min(len(places), span.Limit)], err
}

func (s sortedPager[R]) appendPlaces(places []place, segment ordersql.Segment, limit int) ([]place, error) {
	var where clause.Expr
	where.SQL = segment.Where(func(argument any) string {
		where.Vars = append(where.Vars, argument)
		return "?"
	})
	columns := slices.Concat(s.order.Columns(), []string{s.order.Key()}, s.order.Values())
	rows, err := s.rows(columns, where, segment.OrderBy(), limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	ignored := slices.Repeat([]any{new(any)}, len(names)-1-s.order.Len())
	for rows.Next() {
		p := place{values: make([]keyset.Value, s.order.Len())}
		dest := append(slices.Clip(ignored), &p.id)
		for i := range p.values {
			dest = append(dest, &p.values[i])
		}
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		places = append(places, p)
	}
	return places, rows.Err()
}

// load returns the rows at some places, by ID.
func (s sortedPager[R]) load(places []place) (map[int64]R, error) {
	loaded := make(map[int64]R, len(places))
	for chunk := range slices.Chunk(places, idsPerQuery) {
		wanted := make(map[int64]bool, len(chunk))
		in := clause.IN{Column: clause.PrimaryColumn}
		for _, p := range chunk {
			wanted[p.id] = true
			in.Values = append(in.Values, p.id)
		}
		var rows []R
		if err := s.db.Scopes(byID(false, in), withKey).Find(&rows).Error; err != nil {
			return nil, err
		}
		for i, row := range rows {
			id := s.id(&row)
			if !wanted[id] {
				return nil, errKeyNotRead
			}
			if i > 0 && id == s.id(&rows[i-1]) {
				return nil, keyset.RepeatedID(id)
			}
			loaded[id] = row
		}
	}
	return loaded, nil
}
