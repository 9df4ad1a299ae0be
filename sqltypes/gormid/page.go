package gormid

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keyset"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// Page is [sqltypes.Table.Page] for a model R, with the same cursors. It keeps db's conditions, joins, preloads
// and soft deletion, and replaces its order, limit and offset. The key is read even if Select leaves it out.
//
// The query's Where has GORM's markers, ?. Joins go on db, and one that repeats a row gives
// [sqltypes.ErrRepeatedID] unless db also has Distinct or a Group by the key. To sort by a column of
// db.Joins("Author"), give the table as "Author".
func Page[R any](db *gorm.DB, query sqltypes.Query) (sqltypes.Page[R], error) {
	listing, err := listingOf[R](db, query)
	if err != nil {
		return sqltypes.Page[R]{}, fmt.Errorf("gormid: page %v: %w", reflect.TypeFor[R](), err)
	}
	page, err := listing.Page(db.Statement.Context, string(query.Cursor))
	return sqltypes.Page[R]{Rows: page.Rows, Next: sqltypes.Cursor(page.Next), Prev: sqltypes.Cursor(page.Prev)}, err
}

// pager reads the rows of one listing.
type pager[R any] struct {
	db  *gorm.DB // a session with the listing's conditions
	key *schema.Field
	can *dialect.Capabilities
}

func listingOf[R any](db *gorm.DB, query sqltypes.Query) (listing keyset.Listing[R], err error) {
	p, installed := db.Plugins[pluginName].(*plugin)
	if !installed {
		return listing, errors.New("the plugin is not installed; call db.Use(gormid.New(gen))")
	}
	if query.Joins != "" {
		return listing, errors.New("the query has Joins; pass db.Joins(...) instead")
	}
	statement := gorm.Statement{DB: db, Table: db.Statement.Table}
	if err := statement.Parse(new(R)); err != nil {
		return listing, err
	}
	key := statement.Schema.PrioritizedPrimaryField
	if key == nil || !isInteger(key) || statement.Schema.ModelType != reflect.TypeFor[R]() {
		return listing, errors.New("it must be a struct with an integer primary key")
	}
	ids, err := keyset.Between(p.source.Layout(), query.Since, query.Until)
	if err != nil {
		return listing, err
	}
	can, err := p.capabilities(db)
	if err != nil {
		return listing, err
	}

	db = db.Session(&gorm.Session{}).Offset(-1).Limit(-1)
	if query.Where != "" {
		db = restrict(db, clause.Expr{SQL: "( " + query.Where + "\n)", Vars: query.Args})
	}
	pages := pager[R]{db.Session(&gorm.Session{}), key, can}
	listing = keyset.Listing[R]{
		Name: keyset.PagesName(statement.Table, query.Descending), Sources: []keyset.Source[R]{pages.readByID},
		ID: pages.id, Range: ids, Descending: query.Descending, Limit: query.Limit, MaxRead: can.MaxResultRows,
	}
	if len(query.OrderBy) == 0 {
		return listing, nil
	}
	sorted, err := newSortedPager(pages, &statement, query.OrderBy)
	if err != nil {
		return listing, err
	}
	listing.Name += sorted.order.Name()
	listing.Columns = sorted.order.Len()
	listing.Sources = []keyset.Source[R]{sorted.read}
	return listing, nil
}

func (p pager[R]) id(row *R) int64 {
	return integerOf(p.key.ReflectValueOf(p.db.Statement.Context, reflect.ValueOf(row)))
}

//nolint:unparam // it is a keyset.Source
func (p pager[R]) readByID(_ context.Context, span keyset.Span) ([]R, [][]keyset.Value, error) {
	// An idle bound is left out, since it would not fit a column that has not been widened yet.
	var bounds []clause.Expression
	if span.Min > keyset.Everything.Min {
		bounds = append(bounds, clause.Gte{Column: clause.PrimaryColumn, Value: span.Min})
	}
	if span.Max < keyset.Everything.Max {
		bounds = append(bounds, clause.Lte{Column: clause.PrimaryColumn, Value: span.Max})
	}
	var rows []R
	if err := p.db.Scopes(byID(span.Descending, bounds...), withKey).Limit(span.Limit).Find(&rows).Error; err != nil {
		return nil, nil, err
	}
	isOutside := func(row R) bool { return p.id(&row) < span.Min || p.id(&row) > span.Max }
	if slices.ContainsFunc(rows, isOutside) {
		return nil, nil, errKeyNotRead
	}
	return rows, nil, nil
}

var errKeyNotRead = errors.New("gormid: the rows came without their keys, so there is no next page; " +
	"name the key in Distinct, and let no hook change it")

// withKey is a scope that adds the key to the columns selected.
func withKey(db *gorm.DB) *gorm.DB {
	if db.Statement.Distinct { // another column would change which rows are distinct
		return db
	}
	return alsoSelect(db, clause.Expr{SQL: ", ?", Vars: []any{clause.PrimaryColumn}})
}

func alsoSelect(db *gorm.DB, columns clause.Expr) *gorm.DB {
	entry := db.Statement.Clauses["SELECT"]
	entry.AfterExpression = columns
	db.Statement.Clauses["SELECT"] = entry
	return db
}
