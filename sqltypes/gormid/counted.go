package gormid

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// This file serves models that were written for auto-increment. Their rows get IDs from the plugin only once the
// table has been switched to Snowflakes, which may happen while the application runs. They get them after the
// model's hooks, which may take a zero ID to mean a new row.

const (
	// recheckAfter is how long an answer from PostgreSQL's catalog is trusted.
	recheckAfter = 2 * time.Second
	// An ID counts as a new Snowflake if its time is within this of the clock.
	recently = 24 * time.Hour
)

// tableState is what is known of a table.
type tableState struct {
	switched bool
	checked  time.Time
}

// countedInsert is one INSERT of such a model.
type countedInsert struct {
	*plugin
	db     *gorm.DB
	create func(*gorm.DB) // GORM's own step
	rows   *newRows
}

// countedKey returns the model's key if GORM leaves it to the database's counter, or else nil.
func countedKey(model *schema.Schema) *schema.Field {
	if model == nil || model.PrioritizedPrimaryField == nil {
		return nil
	}
	key := model.PrioritizedPrimaryField
	if !isInteger(key) || !key.HasDefaultValue || key.DefaultValueInterface != nil {
		return nil
	}
	return key
}

// around returns the step that takes the place of GORM's own "gorm:create".
func (p *plugin) around(create func(*gorm.DB)) func(*gorm.DB) {
	return callback(func(db *gorm.DB) error {
		model := p.modelOf(db.Statement)
		key := countedKey(model)
		if filled, _ := db.InstanceGet(rowsKey); key == nil && filled != nil {
			rows, _ := filled.(*newRows)
			if err := p.beforeInsert(db, rows); err != nil {
				return err
			}
		}
		if key == nil || db.DryRun || db.Statement.SQL.Len() > 0 {
			create(db)
			return nil
		}
		rows, err := rowsOf(db.Statement, model, key)
		if err != nil || rows.markMissing() == 0 {
			create(db) // GORM has its own answer for what the plugin cannot read
			return nil //nolint:nilerr // as above
		}
		rows.counted = true
		if err := p.fitUpsert(db, rows); err != nil {
			return err
		}
		return countedInsert{p, db, create, rows}.run()
	})
}

func (c countedInsert) run() error {
	table := quotedTable(c.db)
	known, _ := c.tables.Load(table)
	state, _ := known.(tableState)
	engine := engineOf(c.db)
	var err error
	switch {
	case engine == dialect.Postgres && time.Since(state.checked) > recheckAfter:
		state.checked = time.Now()
		if err = query(c.db, postgresWantsIDs, table, c.rows.key.DBName).Scan(&state.switched).Error; err != nil {
			return err
		}
		c.tables.Store(table, state)
	case engine == dialect.MySQL && !state.switched:
		var stored bool
		if stored, state.switched, err = c.tryCounter(); state.switched {
			c.tables.Store(table, state)
		}
		if err != nil || stored || !state.switched {
			return err
		}
	}
	if state.switched {
		return c.withIDs()
	}
	if c.create(c.db); c.db.Error != nil {
		c.tables.Delete(table) // perhaps it has just been switched, and takes no row without an ID
	}
	return nil
}

var errUndo = errors.New("undo the insert")

// tryCounter inserts as GORM would on MySQL, and sees from the outcome whether the table has been switched. The
// catalog would not do: it hides triggers from most accounts, and the switch could come between question and insert.
//
// GORM guesses that the rows of one INSERT have consecutive IDs. So where it might have guessed, the insert is made
// in a transaction or behind a savepoint, and is undone if the table proves to be switched.
func (c countedInsert) tryCounter() (stored, switched bool, err error) {
	statement := c.db.Statement
	conflict := statement.Clauses[onConflict]
	_, conflicts := conflictOf(statement)
	if len(c.rows.rows) == 1 && !conflicts && fitsIDs(c.rows.key) {
		switched = c.isSnowflake(c.createOn(statement.ConnPool))
	} else {
		session := c.db.Session(&gorm.Session{NewDB: true})
		session.DisableNestedTransaction = false
		err = session.Transaction(func(tx *gorm.DB) error {
			id := c.createOn(tx.Statement.ConnPool)
			// The server reports the ID of the last row, which says nothing if that row had one or met an old row.
			if c.db.Error == nil && (conflicts || !c.rows.rows[len(c.rows.rows)-1].generated) {
				highest := query(tx, "SELECT COALESCE(MAX(?), 0) FROM ?", clause.Column{Name: c.rows.key.DBName}, tableOf(c.db))
				var unsigned uint64
				if err := highest.Scan(&unsigned).Error; err != nil {
					return err
				}
				id = int64(unsigned)
			}
			if switched = c.db.Error == nil && c.isSnowflake(id); switched {
				return errUndo
			}
			return nil
		})
		if errors.Is(err, errUndo) {
			c.rewind(conflict)
			return false, true, nil
		}
	}
	if c.db.Error != nil && (strings.Contains(c.db.Error.Error(), "snowkey: the application must supply") || c.lacksCounter()) {
		c.rewind(conflict)
		return false, true, nil
	}
	return true, switched, err
}

// createOn runs GORM's step on a connection, and returns the ID that the server reported.
func (c countedInsert) createOn(conn gorm.ConnPool) int64 {
	statement := c.db.Statement
	watched := &insertIDWatcher{ConnPool: conn}
	original := statement.ConnPool
	statement.ConnPool = watched
	c.create(c.db)
	statement.ConnPool = original
	// MariaDB answers by RETURNING instead.
	return max(watched.id, c.rows.id(c.rows.rows[len(c.rows.rows)-1]))
}

// insertIDWatcher sees the whole ID, which GORM would cut to fit a narrow field.
type insertIDWatcher struct {
	gorm.ConnPool
	id int64
}

func (w *insertIDWatcher) ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	result, err := w.ConnPool.ExecContext(ctx, statement, args...)
	if err == nil {
		w.id, _ = result.LastInsertId() // the MySQL driver's never fails
	}
	return result, err
}

func (c countedInsert) isSnowflake(id int64) bool {
	parts, err := c.source.Layout().Decode(id)
	const aboveCounters = 1 << 32 // in a layout whose epoch is today, 1 would be recent too
	return err == nil && id > aboveCounters && time.Since(parts.Time).Abs() < recently
}

// rewind makes the statement ready to run again. conflict is its clause from before MySQL's dialect rewrote it.
func (c countedInsert) rewind(conflict clause.Clause) {
	c.db.Statement.SQL.Reset()
	c.db.Statement.Vars = nil
	c.db.RowsAffected = 0
	c.db.Error = nil
	if conflict.Expression != nil {
		c.db.Statement.Clauses[onConflict] = conflict
	}
	c.rows.setGenerated(make([]int64, len(c.rows.rows)))
}

// withIDs gives the rows their IDs and inserts them, leaving all else as a counter would.
func (c countedInsert) withIDs() error {
	db, statement, key := c.db, c.db.Statement, c.rows.key
	if !fitsIDs(key) {
		return fmt.Errorf("the table has Snowflake keys, which do not fit %s.%s, a %s; make it an int64",
			c.rows.model.Name, key.Name, key.FieldType)
	}
	// With a counter, leaving the key out of the INSERT only says that it is to be generated.
	allNew := !slices.ContainsFunc(c.rows.rows, func(row newRow) bool { return !row.generated })
	if allNew {
		isKey := func(name string) bool { return name == key.Name || name == key.DBName }
		statement.Omits = slices.DeleteFunc(slices.Clone(statement.Omits), isKey)
	}
	if !key.Creatable || !selectKey(statement, key) {
		if engineOf(db) == dialect.MySQL && len(c.rows.rows) > 1 {
			return fmt.Errorf("the table has Snowflake keys, which GORM would guess wrongly for a batch that may not "+
				"write %s.%s; let it be written, or create the rows one at a time", c.rows.model.Name, key.Name)
		}
		c.create(db)
		return nil
	}

	c.noteUpsert(db, c.rows)
	conflict, _ := conflictOf(statement)
	if err := c.rows.fill(c.source); err != nil {
		return err
	}
	ids, none := c.rows.ids(), make([]int64, len(c.rows.rows))
	if conflict.DoNothing {
		// GORM reads a row's other defaults back only if it has no ID yet. So write the SQL, and hide the IDs.
		config, dryRun := db.Config, *db.Config
		dryRun.DryRun = true
		db.Config = &dryRun
		c.create(db)
		db.Config = config
		c.rows.setGenerated(none)
	}
	c.create(db)

	_, returned := statement.Clauses["RETURNING"]
	switch {
	case db.Error != nil:
		c.rows.setGenerated(none)
	case !returned || conflict.DoNothing || db.RowsAffected != int64(len(ids)):
		c.rows.setGenerated(ids) // in place of GORM's guesses
	}
	return nil
}
