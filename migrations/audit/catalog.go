package audit

import (
	"context"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/inventory"
)

// catalog is what the audit needs to know beyond the inventory.
type catalog struct {
	foreignKeys []foreignKey
	counters    map[*inventory.Column]counter
	// triggers holds the bodies of the row triggers that run before an insert.
	triggers map[inventory.Name][]string
	// triggersHidden is true if there may be triggers that the account cannot see.
	triggersHidden bool

	sqlite sqliteSchema
}

// foreignKey is one column of a foreign key.
type foreignKey struct {
	table, parent        inventory.Name
	column, parentColumn string
}

func (k *foreignKey) fields() []any {
	return []any{&k.table.Schema, &k.table.Table, &k.column, &k.parent.Schema, &k.parent.Table, &k.parentColumn}
}

type trigger struct {
	table inventory.Name
	body  string
}

func (t *trigger) fields() []any { return []any{&t.table.Schema, &t.table.Table, &t.body} }

func (c *catalog) addTriggers(triggers []trigger) {
	for _, t := range triggers {
		c.triggers[t.table] = append(c.triggers[t.table], t.body)
	}
}

// counter is a sequence, an AUTO_INCREMENT or an AUTOINCREMENT. The zero value is none.
type counter struct {
	exists bool
	// last is the last value handed out, if known. Like limit, it is a magnitude when descending.
	last       uint64
	known      bool
	descending bool

	// These are PostgreSQL's.
	sequence  string // quoted
	oid       int64
	limit     uint64
	readable  bool
	tableRows int64 // from statistics: all that is known of a counter that may not be read
}

func (a *shardAudit) readCatalog(ctx context.Context) error {
	a.catalog = catalog{counters: map[*inventory.Column]counter{}, triggers: map[inventory.Name][]string{}}
	read := a.readMySQLCatalog
	switch a.session.Engine {
	case dialect.Postgres:
		read = a.readPostgresCatalog
	case dialect.SQLite:
		read = a.readSQLiteCatalog
	default:
	}
	if err := read(ctx); err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	return nil
}

// setOwnCounter records the counter of the one column that a MySQL or SQLite table may have counted.
func (a *shardAudit) setOwnCounter(name inventory.Name, last uint64) {
	if table := a.inventory.Table(name); table != nil {
		for _, column := range table.Columns {
			if column.Counted {
				a.catalog.counters[column] = counter{exists: true, last: last, known: true}
			}
		}
	}
}
