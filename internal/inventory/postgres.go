package inventory

import (
	"context"

	"github.com/snowkey-go/snowkey/internal/readonly"
)

const postgresUserTables = `c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`

const postgresTables = `
SELECT n.nspname, c.relname, n.nspname || '.' || c.relname, c.relkind = 'p',
       coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), false),
       row_security_active(c.oid),
       coalesce(pg_table_is_visible(c.oid), false),
       CASE WHEN c.relispartition THEN coalesce(pg_partition_root(c.oid)::text, '') ELSE '' END,
       n.nspname = 'snowkey'
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE ` + postgresUserTables

// Given a table, pg_get_expr would lock it. A default names no column, so it needs none.
const postgresColumns = `
SELECT n.nspname, c.relname, a.attname, base.typname, format_type(a.atttypid, a.atttypmod),
       CASE WHEN a.attgenerated = '' THEN coalesce(pg_get_expr(d.adbin, 0), '') ELSE '' END,
       NOT a.attnotnull, a.attidentity <> '', a.attgenerated <> '', a.attgenerated = 'v',
       CASE WHEN base.typname IN ('varchar', 'bpchar') THEN greatest(m.modifier, 0) ELSE 0 END,
       greatest(base.typlen, 0),
       CASE WHEN base.typname = 'numeric' AND m.modifier > 0 THEN m.modifier >> 16 ELSE 0 END,
       CASE WHEN base.typname = 'numeric' AND m.modifier > 0 THEN ((m.modifier & 2047) # 1024) - 1024 ELSE 0 END,
       coalesce(array_position(k.conkey, a.attnum), 0)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type base ON base.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
CROSS JOIN LATERAL (SELECT greatest(a.atttypmod, t.typtypmod) - 4 AS modifier) m
LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
WHERE NOT c.relispartition AND ` + postgresUserTables + `
ORDER BY c.oid, a.attnum`

func (inv *Inventory) loadPostgres(ctx context.Context, s *readonly.Session) ([]columnRow, error) {
	account, err := readonly.Rows(ctx, s, "SELECT quote_ident(current_user)", readonly.One[string])
	if err != nil {
		return nil, err
	}
	inv.Account = account[0]
	tables, err := readonly.Rows(ctx, s, postgresTables, func(t *Table) []any {
		return []any{
			&t.Schema, &t.Table, &t.Label, &t.Partitioned, &t.Readable, &t.Policed, &t.unqualified, &t.partitionOf,
			&t.kit,
		}
	})
	if err != nil {
		return nil, err
	}
	for i := range tables {
		t := &tables[i]
		t.Readable, t.Policed = t.Readable && !t.Policed, t.Readable && t.Policed
		inv.All = append(inv.All, t)
	}
	return readonly.Rows(ctx, s, postgresColumns, (*columnRow).fields)
}
