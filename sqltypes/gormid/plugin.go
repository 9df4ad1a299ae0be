// Package gormid is a GORM plugin that gives new rows Snowflake IDs:
//
//	err := db.Use(gormid.New(gen))
//
// It fills a primary key whose type is sqltypes.ID or a sqltypes.IDOf, on every path that creates rows:
// Create, CreateInBatches, Save, FirstOrCreate, associations, maps and Select. AutoMigrate makes such a key a
// plain BIGINT. A key of another int64 type asks for the same with a tag:
//
//	ID int64 `gorm:"primaryKey;autoIncrement:false;snowkey"`
//
// In a layout with buckets, a new ID is in the bucket of the field that holds the row's parent or tenant:
//
//	CustomerID sqltypes.ID `gorm:"snowkeyBucket"`
//
// If that field is still zero when Create is called, as when the parent is created with the row, the ID comes after
// the model's BeforeCreate hook rather than before.
//
// A model that was written for auto-increment, such as one with gorm.Model, needs no change. Its rows are left to the
// table's counter until snowkey migrate has switched the table, and get IDs from the plugin from then on.
// AutoMigrate does not narrow a key or a reference that has become a BIGINT.
//
// After an upsert, each row holds the ID that is really stored. A new row that DoNothing or INSERT IGNORE dropped
// gets the ID of the row that it conflicted with, or zero if neither the clause nor the model's tags name those
// columns. In a model for auto-increment it keeps the ID zero, as it would with a counter.
package gormid

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/sqltypes"
)

const (
	pluginName = "snowkey"
	rowsKey    = "snowkey:rows"
	upsertKey  = "snowkey:upsert"
	onConflict = "ON CONFLICT"
)

type plugin struct {
	source  idgen.Source
	models  []any
	byTable map[string]*schema.Schema
	tables  sync.Map // a tableState for the quoted name of each table of an auto-increment model
	server  atomic.Pointer[dialect.Server]

	mu       sync.Mutex
	declared map[*schema.Schema][]uniqueKey
}

// Option adjusts the plugin.
type Option func(*plugin)

// WithModels lets the plugin fill maps that are created by table name, as in db.Table("orders").Create(m),
// where GORM knows no model. With db.Model(&Order{}).Create(m), it is not needed.
func WithModels(models ...any) Option {
	return func(p *plugin) { p.models = append(p.models, models...) }
}

// WithSource makes the plugin take its IDs from source, as for a test that states them. New's generator may then
// be nil.
func WithSource(source idgen.Source) Option { return func(p *plugin) { p.source = source } }

// New returns the plugin, for db.Use.
func New(gen *idgen.Generator, options ...Option) gorm.Plugin {
	p := &plugin{byTable: map[string]*schema.Schema{}, declared: map[*schema.Schema][]uniqueKey{}}
	if gen != nil {
		p.source = gen
	}
	for _, option := range options {
		option(p)
	}
	return p
}

func (*plugin) Name() string { return pluginName }

func (p *plugin) Initialize(db *gorm.DB) error {
	if p.source == nil {
		return errors.New("gormid: the generator is nil")
	}
	for _, model := range p.models {
		statement := gorm.Statement{DB: db}
		if err := statement.Parse(model); err != nil {
			return fmt.Errorf("gormid: WithModels: %w", err)
		}
		p.byTable[statement.Table] = statement.Schema
	}
	create := db.Callback().Create()
	return errors.Join(
		// The model's own hooks see the ID, and its children see the stored one.
		create.Before("gorm:before_create").Register("snowkey:assign_ids", callback(p.assignIDs)),
		create.Before("gorm:save_after_associations").Register("snowkey:read_stored_ids", callback(readStoredIDs)),
		create.Replace("gorm:create", p.around(create.Get("gorm:create"))),
		db.Callback().Raw().Before("gorm:raw").Register("snowkey:keep_keys_wide", callback(keepKeysWide)),
	)
}

func callback(step func(*gorm.DB) error) func(*gorm.DB) {
	return func(db *gorm.DB) {
		if db.Error != nil {
			return
		}
		if err := step(db); err != nil {
			_ = db.AddError(fmt.Errorf("gormid: %s: %w", db.Statement.Table, err))
		}
	}
}

func (p *plugin) modelOf(statement *gorm.Statement) *schema.Schema {
	if statement.Schema != nil {
		return statement.Schema
	}
	return p.byTable[statement.Table]
}

func (p *plugin) assignIDs(db *gorm.DB) error {
	statement := db.Statement
	model := p.modelOf(statement)
	key, err := keyToFill(model)
	if key == nil || !selectKey(statement, key) {
		return err
	}
	rows, err := rowsOf(statement, model, key)
	if err != nil {
		return err
	}
	db.InstanceSet(rowsKey, rows)
	bucket, err := rows.bucketField(p.source.Layout())
	// A hook may yet set the parent, or GORM may yet create it.
	rows.awaitParent = rows.lacksParent(bucket)
	if err != nil || rows.awaitParent {
		return err
	}
	return rows.fill(p.source)
}

// beforeInsert finishes what assignIDs began, once the model's hooks have run and its parents exist.
func (p *plugin) beforeInsert(db *gorm.DB, rows *newRows) error {
	if rows.awaitParent {
		if err := rows.fill(p.source); err != nil {
			return err
		}
	}
	if err := p.checkOwnIDs(db, rows); err != nil {
		return err
	}
	p.noteUpsert(db, rows)
	return p.fitUpsert(db, rows)
}

// selectKey makes sure that the INSERT has the key, and reports false if the caller named it in Omit.
func selectKey(statement *gorm.Statement, key *schema.Field) bool {
	if len(statement.Selects)+len(statement.Omits) == 0 {
		return true
	}
	columns, restricted := statement.SelectAndOmitColumns(true, false)
	selected, named := columns[key.DBName]
	if restricted && !named {
		statement.Selects = append(slices.Clip(statement.Selects), key.DBName)
	}
	return selected || !named
}

// keyToFill returns the model's key if it is the plugin's to fill, or else nil.
func keyToFill(model *schema.Schema) (*schema.Field, error) {
	if model == nil || model.PrioritizedPrimaryField == nil {
		return nil, nil
	}
	key := model.PrioritizedPrimaryField
	_, tagged := key.TagSettings["SNOWKEY"]
	fillable := key.IndirectFieldType.Kind() == reflect.Int64 && key.Creatable && !key.HasDefaultValue
	switch {
	case fillable && (tagged || key.IndirectFieldType.PkgPath() == reflect.TypeFor[sqltypes.ID]().PkgPath()):
		return key, nil
	case tagged:
		return nil, fmt.Errorf("%s.%s is tagged snowkey, so it must be a writable int64 with autoIncrement:false "+
			"and no default", model.Name, key.Name)
	}
	return nil, nil
}
