package rowstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/keyset"
	"github.com/snowkey-go/snowkey/internal/ordersql"
	"github.com/snowkey-go/snowkey/internal/sqltext"
)

// Filter is the SQL that a caller adds to a listing. Args serves Joins and then Where.
type Filter struct {
	Joins, Where string
	Args         []any
}

// Order checks a listing's sort columns.
func (t *Table[R, K]) Order(ctx context.Context, filter Filter, terms []ordersql.Term) (*ordersql.Order, error) {
	columns := names(t.model.all)
	for _, term := range terms {
		if term.Table == "" && !slices.Contains(columns, term.Column) {
			return nil, fmt.Errorf("%w: %.64q is not a column to sort by; a row has %s",
				keyset.ErrInvalidQuery, term.Column, strings.Join(columns, ", "))
		}
	}
	order, err := ordersql.New(t.engine, t.name, columns[0], terms)
	if err != nil || !order.NeedsTypes() {
		return order, err
	}
	session, err := t.sqlSession(ctx)
	if err != nil {
		return nil, t.fail("read", err)
	}
	types, err := session.columnTypes(ctx,
		"SELECT "+strings.Join(order.Columns(), ", ")+t.from(filter)+"1 = 0", filter.Args)
	if err != nil {
		return nil, t.fail("read", err)
	}
	return order, order.LearnTypes(t.can, types, func() (oneOffset bool, err error) {
		err = dbconn.Row(ctx, session, ordersql.KeepsOneOffset, nil, &oneOffset)
		return oneOffset, err
	})
}

// from returns a listing's FROM and WHERE, up to the place for one more condition.
func (t *Table[R, K]) from(filter Filter) string {
	// Each line break ends a trailing comment.
	from := " FROM " + t.quoted() + " " + filter.Joins + "\nWHERE "
	if strings.TrimSpace(filter.Where) != "" {
		from += "(" + filter.Where + "\n) AND "
	}
	return from
}

// binder returns a function that adds to args.
func (t *Table[R, K]) binder(args *[]any) ordersql.Bind {
	return func(argument any) string {
		*args = append(*args, argument)
		return t.engine.Placeholder(len(*args))
	}
}

// Source returns a reader of the rows that pass a filter.
func (t *Table[R, K]) Source(filter Filter, order *ordersql.Order) keyset.Source[R] {
	var selected []string
	for _, c := range t.model.all {
		selected = append(selected, t.engine.Quote(t.name, c.name))
	}
	prefix := "SELECT " + strings.Join(append(selected, order.Values()...), ", ") + t.from(filter)
	argsErr := t.checkArguments(filter.Joins+"\n"+filter.Where, len(filter.Args))
	return func(ctx context.Context, span keyset.Span) (rows []R, values [][]keyset.Value, err error) {
		if argsErr != nil {
			return nil, nil, t.fail("read", argsErr)
		}
		for _, segment := range order.Segments(span) {
			args := slices.Clip(filter.Args)
			// With the limit as a parameter, a generic plan would expect to read a tenth of the table. The same limit
			// for every segment keeps the number of different statements small.
			rest := segment.Where(t.binder(&args))
			rest += t.andInScope(&args) + " ORDER BY " + segment.OrderBy() + " LIMIT " + strconv.Itoa(span.Limit)
			err = t.eachRow(ctx, prefix, rest, args, order.Len(), func(row *R, rowValues []keyset.Value) {
				rows = append(rows, *row)
				if order.Len() > 0 {
					values = append(values, slices.Clone(rowValues))
				}
			})
			if err != nil || len(rows) >= span.Limit {
				break
			}
		}
		return rows, values, err
	}
}

// Sorter returns a function that has this table's server sort values from any shard.
func (t *Table[R, K]) Sorter(filter Filter, order *ordersql.Order) keyset.Sorter {
	var collations []string
	return func(ctx context.Context, values [][]keyset.Value, backward bool) (sorted []int, err error) {
		if collations == nil {
			if collations, err = t.collations(ctx, filter, order); err != nil {
				return nil, t.fail("merge the shards of", err)
			}
		}
		args := slices.Clip(filter.Args)
		query := order.SortQuery(t.from(filter), collations, values, backward, t.binder(&args))
		var index int
		dest := []any{&index}
		for range order.Len() {
			dest = append(dest, new(any))
		}
		err = t.session.Query(ctx, query, args, func(scan dbconn.Scan) error {
			err := scan(dest...)
			sorted = append(sorted, index)
			return err
		})
		return sorted, t.fail("merge the shards of", err)
	}
}

func (t *Table[R, K]) collations(ctx context.Context, filter Filter, order *ordersql.Order) ([]string, error) {
	query := order.CollationsQuery(t.from(filter))
	if query == "" {
		return nil, nil
	}
	collations := make([]string, order.Len())
	dest := make([]any, len(collations))
	for i := range dest {
		dest[i] = &collations[i]
	}
	if err := dbconn.Row(ctx, t.session, query, filter.Args, dest...); err != nil {
		return nil, err
	}
	return collations, nil
}

// checkArguments keeps a condition from taking a bound for one of its own arguments, or the reverse.
func (t *Table[R, K]) checkArguments(where string, given int) error {
	if t.can.CountsMarkers {
		return nil
	}
	used := sqltext.Syntax{Engine: t.engine}.Parameters(where)
	if used != given {
		return fmt.Errorf("the condition has markers for %d arguments, and was given %d; %s writes the first as %s",
			used, given, t.engine.Product(), t.engine.Placeholder(1))
	}
	return nil
}
