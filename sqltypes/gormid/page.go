package gormid

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/snowkey-go/snowkey/internal/keyset"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// After is a scope for the rows whose IDs are above id, oldest first. Zero starts at the beginning:
//
//	db.Scopes(gormid.After(last)).Limit(50).Find(&orders)
//
// It replaces any other order.
func After[K ~int64](id K) func(*gorm.DB) *gorm.DB {
	return byID(false, clause.Gt{Column: clause.PrimaryColumn, Value: int64(id)})
}

// Before is like [After], for the rows whose IDs are below id, newest first. Zero starts at the newest.
func Before[K ~int64](id K) func(*gorm.DB) *gorm.DB {
	if id == 0 {
		return byID(true, clause.Lte{Column: clause.PrimaryColumn, Value: int64(math.MaxInt64)})
	}
	return byID(true, clause.Lt{Column: clause.PrimaryColumn, Value: int64(id)})
}

func byID(descending bool, conditions ...clause.Expression) func(*gorm.DB) *gorm.DB {
	return func(db *gorm.DB) *gorm.DB {
		db = db.Order(clause.OrderByColumn{Column: clause.PrimaryColumn, Desc: descending, Reorder: true})
		// Left as they are, earlier conditions joined by Or would escape these, and fill every page.
		entry := db.Statement.Clauses["WHERE"]
		if where, filtered := entry.Expression.(clause.Where); filtered && len(where.Exprs) > 0 {
			entry.Expression = clause.Where{Exprs: []clause.Expression{parenthesized{where}}}
			db.Statement.Clauses["WHERE"] = entry
		}
		return db.Clauses(clause.Where{Exprs: conditions})
	}
}

type parenthesized struct{ where clause.Where }

func (p parenthesized) Build(builder clause.Builder) {
	_ = builder.WriteByte('(')
	p.where.Build(builder)
	_ = builder.WriteByte(')')
}

// Page is [sqltypes.Table.Page] for a model R, with the same cursors. It keeps db's conditions, joins, preloads
// and soft deletion, and replaces its order, limit and offset. The query's Where has GORM's markers, ?.
func Page[R any](db *gorm.DB, query sqltypes.Query) (sqltypes.Page[R], error) {
	listing, err := listingOf[R](db, query)
	if err != nil {
		return sqltypes.Page[R]{}, fmt.Errorf("gormid: page %v: %w", reflect.TypeFor[R](), err)
	}
	page, err := listing.Page(db.Statement.Context, string(query.Cursor))
	return sqltypes.Page[R]{Rows: page.Rows, Next: sqltypes.Cursor(page.Next), Prev: sqltypes.Cursor(page.Prev)}, err
}

func listingOf[R any](db *gorm.DB, query sqltypes.Query) (listing keyset.Listing[R], err error) {
	p, installed := db.Plugins[pluginName].(*plugin)
	if !installed {
		return listing, errors.New("the plugin is not installed; call db.Use(gormid.New(gen))")
	}
	statement := gorm.Statement{DB: db, Table: db.Statement.Table}
	if err := statement.Parse(new(R)); err != nil {
		return listing, err
	}
	key := statement.Schema.PrioritizedPrimaryField
	if key == nil || key.FieldType.Kind() != reflect.Int64 || statement.Schema.ModelType != reflect.TypeFor[R]() {
		return listing, errors.New("it must be a struct with an int64 primary key")
	}
	read := func(_ context.Context, span keyset.Span) (rows []R, err error) {
		conditions := []clause.Expression{
			clause.Gte{Column: clause.PrimaryColumn, Value: span.Min},
			clause.Lte{Column: clause.PrimaryColumn, Value: span.Max},
		}
		if query.Where != "" {
			conditions = append(conditions, clause.Expr{SQL: "( " + query.Where + "\n)", Vars: query.Args})
		}
		err = db.Session(&gorm.Session{}).Scopes(byID(span.Descending, conditions...)).
			Offset(-1).Limit(span.Limit).Find(&rows).Error
		return rows, err
	}
	ids, err := keyset.Between(p.gen.Layout(), query.Since, query.Until)
	return keyset.Listing[R]{
		Name:    keyset.PagesName(statement.Table, query.Descending),
		Sources: []keyset.Source[R]{read},
		ID: func(row *R) int64 {
			return key.ReflectValueOf(db.Statement.Context, reflect.ValueOf(row)).Int()
		},
		Range:      ids,
		Descending: query.Descending,
		Limit:      query.Limit,
	}, err
}
