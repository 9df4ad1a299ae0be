package inventory

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/readonly"
)

// No query here joins two views of information_schema: MariaDB does that by opening every table again for
// each row, and both servers compare the names in them without regard to case.
const (
	mysqlTables = `
SELECT table_schema, table_name, COALESCE(create_options, '') LIKE '%partitioned%'
FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = ?`

	mysqlColumns = `
SELECT table_schema, table_name, column_name, LOWER(data_type), column_type, '', is_nullable = 'YES',
       extra LIKE '%auto_increment%', COALESCE(generation_expression, '') <> '', extra LIKE '%VIRTUAL%',
       COALESCE(character_maximum_length, 0), COALESCE(character_octet_length, 0),
       COALESCE(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0), 0
FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position`

	mysqlKeys = `
SELECT table_schema, table_name, column_name, seq_in_index
FROM information_schema.statistics WHERE index_name = 'PRIMARY' AND table_schema = ?`
)

// InSchemas runs a MySQL query, whose one parameter is a database, for each database that was searched.
// Only a comparison with a single name spares MariaDB from opening all the others.
func InSchemas[T any](
	ctx context.Context, s *readonly.Session, inv *Inventory, query string, fields func(*T) []any,
) ([]T, error) {
	var all []T
	for _, schema := range inv.Schemas {
		rows, err := readonly.Rows(ctx, s, query, fields, schema)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

func (inv *Inventory) loadMySQL(ctx context.Context, s *readonly.Session) ([]columnRow, error) {
	current, err := inv.identifyMySQL(ctx, s)
	if err != nil {
		return nil, err
	}
	tables, err := InSchemas(ctx, s, inv, mysqlTables, func(t *Table) []any {
		return []any{&t.Schema, &t.Table, &t.Partitioned}
	})
	if err != nil {
		return nil, err
	}
	for i := range tables {
		t := &tables[i]
		t.Readable, t.unqualified, t.kit = true, t.Schema == current, strings.HasPrefix(t.Table, "snowkey_")
		if t.Label = t.Table; !t.unqualified {
			t.Label = t.Schema + "." + t.Table
		}
		inv.All = append(inv.All, t)
	}

	type place struct {
		table  Name
		column string
	}
	keys, err := InSchemas(ctx, s, inv, mysqlKeys, func(r *columnRow) []any {
		return []any{&r.table.Schema, &r.table.Table, &r.Name, &r.keyPosition}
	})
	if err != nil {
		return nil, err
	}
	positions := map[place]int{}
	for _, key := range keys {
		positions[place{key.table, key.Name}] = key.keyPosition
	}
	columns, err := InSchemas(ctx, s, inv, mysqlColumns, (*columnRow).fields)
	for i, column := range columns {
		columns[i].keyPosition = positions[place{column.table, column.Name}]
	}
	return columns, err
}

// identifyMySQL notes the account and the current database, and returns the latter.
func (inv *Inventory) identifyMySQL(ctx context.Context, s *readonly.Session) (string, error) {
	type identity struct{ account, database string }
	rows, err := readonly.Rows(ctx, s, "SELECT CURRENT_USER(), COALESCE(DATABASE(), '')", func(i *identity) []any {
		return []any{&i.account, &i.database}
	})
	if err != nil {
		return "", err
	}
	account, current := rows[0].account, rows[0].database
	at := max(strings.LastIndexByte(account, '@'), 0)
	inv.Account = s.Engine.Literal(account[:at]) + "@" + s.Engine.Literal(strings.TrimPrefix(account[at:], "@"))
	if current != "" && !slices.Contains(inv.Schemas, current) {
		inv.Schemas = append(inv.Schemas, current)
	}
	if len(inv.Schemas) == 0 {
		return "", errors.New("the connection has no database; put one in the DSN, or name tables as database.table")
	}
	return current, nil
}
