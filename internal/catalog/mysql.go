package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
)

// No query here joins two views of information_schema: MariaDB does that by opening every table again for
// each row, and both servers compare the names in them without regard to case.
const mysqlTables = `
SELECT table_schema, table_name, COALESCE(create_options, '') LIKE '%partitioned%',
       IF(UPPER(engine) IN ('SPIDER', 'FEDERATED', 'CONNECT', 'MRG_MYISAM', 'BLACKHOLE'),
          CONCAT('a ', engine, ' table'), ''),
       COALESCE(engine, ''), table_type = 'SYSTEM VERSIONED'
FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = ?`

var mysqlQueries = queries{
	columns: `
SELECT table_schema, table_name, column_name, LOWER(data_type), column_type, '', is_nullable = 'YES',
       extra LIKE '%auto_increment%', COALESCE(generation_expression, '') <> '', extra LIKE '%VIRTUAL%',
       COALESCE(character_maximum_length, 0), COALESCE(character_octet_length, 0),
       COALESCE(numeric_precision, 0), COALESCE(numeric_scale, datetime_precision, 0), column_comment, 0,
       extra LIKE '%INVISIBLE%', column_key = 'PRI', COALESCE(character_set_name, ''), COALESCE(collation_name, ''),
       COALESCE(generation_expression, ''), LOWER(extra) LIKE '%on update%'
FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position`,

	indexTerms: `
SELECT table_schema, table_name, index_name, COALESCE(column_name, ''), index_name = 'PRIMARY', non_unique = 0,
       index_type = 'BTREE', COALESCE(sub_part, 0), collation <=> 'D', index_type
FROM information_schema.statistics WHERE table_schema = ? ORDER BY index_name, CAST(index_name AS BINARY), seq_in_index`,

	foreignKeys: `
SELECT table_schema, table_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name,
       constraint_name, ordinal_position = 1
FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema = ?
ORDER BY table_name, constraint_name, CAST(constraint_name AS BINARY), ordinal_position`,

	triggers: `
SELECT event_object_schema, event_object_table, trigger_name, COALESCE(action_statement, ''),
       action_timing = 'BEFORE' AND event_manipulation = 'INSERT'
FROM information_schema.triggers WHERE event_object_schema = ?`,
}

func (c *Catalog) listMySQLTables(ctx context.Context, s dbconn.Querier) error {
	current, err := c.identifyMySQL(ctx, s)
	if err != nil {
		return err
	}
	c.current = current
	tables, err := InSchemas(ctx, s, c, mysqlTables, func(t *Table) []any {
		return []any{&t.Schema, &t.Table, &t.Partitioned, &t.Elsewhere, &t.StorageEngine, &t.Versioned}
	})
	for i := range tables {
		t := &tables[i]
		t.Readable = true
		t.Visible = t.Schema == current
		t.own = strings.HasPrefix(t.Table, "snowkey_")
		t.Label = t.Table
		if !t.Visible {
			t.Label = t.Schema + "." + t.Table
		}
		c.All = append(c.All, t)
	}
	return err
}

// identifyMySQL notes the account and the current database, and returns the latter.
func (c *Catalog) identifyMySQL(ctx context.Context, s dbconn.Querier) (string, error) {
	type identity struct{ account, database string }
	// With no FROM, vtgate would answer by itself, with a name that the shard's MySQL does not know.
	const query = "SELECT CURRENT_USER(), COALESCE(DATABASE(), '') FROM (SELECT 1) AS one"
	rows, err := dbconn.Rows(ctx, s, query, func(i *identity) []any { return []any{&i.account, &i.database} })
	if err != nil {
		return "", err
	}
	account, current := rows[0].account, rows[0].database
	at := max(strings.LastIndexByte(account, '@'), 0)
	c.Account = c.Engine.Literal(account[:at]) + "@" + c.Engine.Literal(strings.TrimPrefix(account[at:], "@"))
	if current != "" && !slices.Contains(c.Schemas, current) {
		c.Schemas = append(c.Schemas, current)
	}
	if len(c.Schemas) == 0 {
		return "", errors.New("the connection has no database; put one in the DSN, or name tables as database.table")
	}
	return current, nil
}
