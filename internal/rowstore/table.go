// Package rowstore reads and writes the structs of one table, over database/sql or native pgx. It is the
// body of sqltypes.Table.
package rowstore

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// Config is what a table's options set.
type Config struct {
	Schema string
	Layout *idgen.Layout
	Source idgen.Source
}

// Table is a table of rows of type R, whose key has type K. It never changes once it is open.
type Table[R any, K ~int64] struct {
	session      Session
	engine       dialect.Engine
	can          *dialect.Capabilities
	schema, name string
	gen          idgen.Source // nil if every row comes with its ID
	layout       idgen.Layout
	model        model
	server       catalog.Target
	vindexes     vitess.Vindexes
	selectPrefix string
	insertPrefix string
	insertSelect string // an INSERT of one row, to which a FROM can be added
	scope        Scope
}

// Open maps R to a table, and checks the mapping against the server's catalog.
func Open[R any, K ~int64, Option ~func(*Config)](
	ctx context.Context, session Session, server dialect.Server, name string, gen *idgen.Generator, options []Option,
) (*Table[R, K], error) {
	var config Config
	for _, option := range options {
		option(&config)
	}
	t := &Table[R, K]{
		session: session, engine: server.Engine, can: server.Capabilities(),
		schema: config.Schema, name: name, gen: config.Source,
	}
	if t.gen == nil && gen != nil {
		t.gen = gen
	}
	var err error
	if t.layout, err = chooseLayout(t.gen, config.Layout); err != nil {
		return nil, t.fail("open", err)
	}
	if t.model, err = newModel(reflect.TypeFor[R](), reflect.TypeFor[K]()); err != nil {
		return nil, t.fail("open", err)
	}
	if err := t.describe(ctx); err != nil {
		return nil, t.fail("open", err)
	}
	t.selectPrefix = "SELECT " + t.quoteList(names(t.model.all)) + " FROM " + t.quoted() + " WHERE "
	t.insertPrefix = "INSERT INTO " + t.quoted() + " (" + t.quoteList(names(t.model.written)) + ") "
	t.insertSelect = t.insertPrefix + "SELECT " + t.engine.Placeholder(1)
	for n := 2; n <= len(t.model.written); n++ {
		t.insertSelect += "," + t.engine.Placeholder(n)
	}
	return t, nil
}

// chooseLayout returns the generator's layout, the stated one, or else the default.
func chooseLayout(gen idgen.Source, stated *idgen.Layout) (idgen.Layout, error) {
	switch {
	case gen != nil && stated != nil && gen.Layout() != *stated:
		return idgen.Layout{}, fmt.Errorf("the generator's layout is %v, but WithLayout states %v",
			gen.Layout(), *stated)
	case gen != nil:
		return gen.Layout(), nil
	case stated != nil:
		return *stated, nil
	}
	return idgen.Layout{}, nil
}

// With returns the same table on another session.
func (t *Table[R, K]) With(session Session) *Table[R, K] {
	other := *t
	other.session = session
	return &other
}

// Name returns the table's name, without its schema.
func (t *Table[R, K]) Name() string { return t.name }

// Engine returns the table's engine.
func (t *Table[R, K]) Engine() dialect.Engine { return t.engine }

// Capabilities returns those of the table's server.
func (t *Table[R, K]) Capabilities() *dialect.Capabilities { return t.can }

// Layout returns the layout of the table's IDs.
func (t *Table[R, K]) Layout() idgen.Layout { return t.layout }

// ID returns a row's key.
func (t *Table[R, K]) ID(row *R) int64 { return t.keyField(row).Int() }

func (t *Table[R, K]) keyField(row *R) reflect.Value {
	return reflect.ValueOf(row).Elem().FieldByIndex(t.model.all[0].field.Index)
}

func (t *Table[R, K]) quoted() string    { return t.engine.Quote(t.schema, t.name) }
func (t *Table[R, K]) quotedKey() string { return t.engine.Quote(t.model.all[0].name) }

func (t *Table[R, K]) quoteList(columns []string) string {
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = t.engine.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// fail says what was being done to which table, unless err is nil.
func (t *Table[R, K]) fail(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, t.quoted(), err)
}
