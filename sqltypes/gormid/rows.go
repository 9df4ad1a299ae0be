package gormid

import (
	"context"
	"fmt"
	"reflect"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/snowkey-go/snowkey/idgen"
)

// newRows is the rows of one INSERT.
type newRows struct {
	ctx   context.Context
	model *schema.Schema
	key   *schema.Field
	rows  []newRow
}

type newRow struct {
	value     reflect.Value // an addressable struct, or a map[string]any
	generated bool
}

func rowsOf(statement *gorm.Statement, model *schema.Schema, key *schema.Field) (*newRows, error) {
	r := &newRows{ctx: statement.Context, model: model, key: key}
	dest := statement.ReflectValue
	if dest.Kind() != reflect.Slice && dest.Kind() != reflect.Array {
		return r, r.add(dest)
	}
	r.rows = make([]newRow, 0, dest.Len())
	for i := range dest.Len() {
		if err := r.add(dest.Index(i)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *newRows) add(value reflect.Value) error {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	isModel := value.CanAddr() && value.Type() == r.model.ModelType
	isMap := value.Kind() == reflect.Map && !value.IsNil() && value.Type() == reflect.TypeFor[map[string]any]()
	if !isModel && !isMap {
		return fmt.Errorf("%w: a row to create must be a *%s or a map[string]any, and not nil",
			gorm.ErrInvalidValue, r.model.Name)
	}
	r.rows = append(r.rows, newRow{value: value})
	return nil
}

func (r *newRows) fill(gen *idgen.Generator) error {
	missing := 0
	for i, row := range r.rows {
		if !r.hasID(row) {
			r.rows[i].generated = true
			missing++
		}
	}
	if missing == 0 {
		return nil
	}
	ids := make([]int64, missing)
	if err := gen.Fill(ids); err != nil {
		return err
	}
	for _, row := range r.rows {
		if row.generated {
			r.setID(row, ids[0])
			ids = ids[1:]
		}
	}
	return nil
}

func (r *newRows) hasID(row newRow) bool {
	id := reflect.Indirect(r.field(row, r.key))
	return id.IsValid() && !id.IsZero()
}

// field returns one of a row's values. It is not valid if the row has none.
func (r *newRows) field(row newRow, field *schema.Field) reflect.Value {
	if row.value.Kind() == reflect.Struct {
		return field.ReflectValueOf(r.ctx, row.value)
	}
	if value := row.value.MapIndex(mapKey(row.value, field)); value.IsValid() {
		return value.Elem()
	}
	return reflect.Value{}
}

// argument returns one of a row's values as GORM would bind it.
func (r *newRows) argument(row newRow, field *schema.Field) any {
	if row.value.Kind() == reflect.Struct {
		value, _ := field.ValueOf(r.ctx, row.value) // with its serializer, if it has one
		return value
	}
	if value := r.field(row, field); value.IsValid() {
		return value.Interface()
	}
	return nil
}

func (r *newRows) setID(row newRow, id int64) {
	if row.value.Kind() == reflect.Map {
		row.value.SetMapIndex(mapKey(row.value, r.key), reflect.ValueOf(id).Convert(r.key.IndirectFieldType))
		return
	}
	field := r.field(row, r.key)
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(r.key.IndirectFieldType))
	}
	reflect.Indirect(field).SetInt(id)
}

// mapKey returns the name under which a map holds a field: GORM takes the field's own or its column's.
func mapKey(row reflect.Value, field *schema.Field) reflect.Value {
	if name := reflect.ValueOf(field.Name); row.MapIndex(name).IsValid() {
		return name
	}
	return reflect.ValueOf(field.DBName)
}

// id returns a row's ID, or zero if it has none that is a number.
func (r *newRows) id(row newRow) int64 {
	if id := reflect.Indirect(r.field(row, r.key)); id.CanInt() {
		return id.Int()
	}
	return 0
}
