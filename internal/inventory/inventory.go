// Package inventory lists a database's tables, with their columns and primary keys, in a fixed number of
// queries that lock none of them.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/readonly"
)

// Name identifies a table. Schema is the database on MySQL and MariaDB, and empty on SQLite.
type Name struct{ Schema, Table string }

// Table is a table, or a partitioned table taken as a whole.
type Table struct {
	Name
	// Label names the table for people: schema.name, or the name alone on SQLite and in MySQL's current
	// database. One table has the same label on every shard.
	Label string
	// Quoted names it in a statement, and From in a query that must leave inheriting tables out.
	Quoted, From string
	Columns      []*Column
	Key          []*Column // the primary key

	Partitioned bool
	// Readable is false if the account is known to be unable to read every row.
	Readable bool
	// Policed is true if row security is what stands in the way.
	Policed bool

	unqualified bool   // a name with no schema finds it
	partitionOf string // the label of the whole, if this is a partition
	kit         bool   // one of snowkey's own
}

// Column is a table's column.
type Column struct {
	Name string
	// Type is the engine's name for the type, in lower case and with no length: int4, varchar, mediumint.
	// For a PostgreSQL domain it is the base type.
	Type string
	// Declared is the type as DDL spells it.
	Declared string
	Default  string // PostgreSQL only
	Nullable bool
	// Counted is true for AUTO_INCREMENT, identity columns, and SQLite's INTEGER PRIMARY KEY.
	Counted bool
	// Generated columns are computed, and Virtual ones of them only when read.
	Generated, Virtual bool

	Chars, Bytes     int64 // the most that a string holds, where the engine says
	Precision, Scale int64 // of a decimal; Scale also counts the digits of a MySQL time's fraction
}

// Column returns the named column, or nil.
func (t *Table) Column(name string) *Column {
	for _, column := range t.Columns {
		if column.Name == name {
			return column
		}
	}
	return nil
}

// Inventory is what [Load] found.
type Inventory struct {
	Engine dialect.Engine
	// Account is the connected account, as a GRANT names it.
	Account string
	// Schemas are the MySQL databases that were searched.
	Schemas []string
	// All holds every table that was found, in order of label, and Chosen those that were asked for.
	All, Chosen []*Table

	byName map[Name]*Table
}

// Table returns the table with exactly that name, or nil.
func (inv *Inventory) Table(name Name) *Table { return inv.byName[name] }

type columnRow struct {
	table Name
	Column
	keyPosition int // from 1; 0 outside the primary key
}

func (r *columnRow) fields() []any {
	return []any{
		&r.table.Schema, &r.table.Table, &r.Name, &r.Type, &r.Declared, &r.Default, &r.Nullable, &r.Counted,
		&r.Generated, &r.Virtual, &r.Chars, &r.Bytes, &r.Precision, &r.Scale, &r.keyPosition,
	}
}

// Load lists the tables. Chosen holds the wanted ones, as [Inventory.Find] reads their names, in the order
// given. With none wanted, it holds all but snowkey's own.
func Load(ctx context.Context, s *readonly.Session, wanted []string) (*Inventory, error) {
	inv := &Inventory{Engine: s.Engine, byName: map[Name]*Table{}}
	load := inv.loadMySQL
	switch s.Engine {
	case dialect.Postgres:
		load = inv.loadPostgres
	case dialect.SQLite:
		load = inv.loadSQLite
	default:
		inv.Schemas = schemasIn(wanted)
	}
	columns, err := load(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	slices.SortFunc(inv.All, func(a, b *Table) int { return cmp.Compare(a.Label, b.Label) })
	for _, table := range inv.All {
		inv.byName[table.Name] = table
		table.Quoted = s.Engine.Quote(table.Schema, table.Table)
		table.From = table.Quoted
		if s.Engine == dialect.Postgres && !table.Partitioned {
			table.From = "ONLY " + table.Quoted
		}
		if len(wanted) == 0 && !table.kit && table.partitionOf == "" {
			inv.Chosen = append(inv.Chosen, table)
		}
	}
	inv.attach(columns)
	for _, name := range wanted {
		table, err := inv.Find(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(inv.Chosen, table) {
			inv.Chosen = append(inv.Chosen, table)
		}
	}
	return inv, nil
}

func (inv *Inventory) attach(columns []columnRow) {
	positions := map[*Column]int{}
	for i := range columns {
		row := &columns[i]
		table := inv.byName[row.table]
		if table == nil { // a view, or made a moment ago
			continue
		}
		table.Columns = append(table.Columns, &row.Column)
		if row.keyPosition > 0 {
			positions[&row.Column] = row.keyPosition
			table.Key = append(table.Key, &row.Column)
			slices.SortFunc(table.Key, func(a, b *Column) int { return positions[a] - positions[b] })
		}
	}
}

// GrantSelect returns the statement that lets the account read the table and those beside it.
func (inv *Inventory) GrantSelect(table *Table) string {
	if table.Policed {
		return "ALTER ROLE " + inv.Account + " BYPASSRLS;"
	}
	if inv.Engine == dialect.Postgres {
		return "GRANT pg_read_all_data TO " + inv.Account + ";"
	}
	return "GRANT SELECT ON " + inv.Engine.Quote(table.Schema) + ".* TO " + inv.Account + ";"
}
