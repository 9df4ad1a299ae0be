package inventory

import (
	"context"
	"strings"

	"github.com/snowkey-go/snowkey/internal/readonly"
)

// A virtual table has no root page.
const sqliteUserTables = `t.type = 'table' AND t.rootpage > 0 AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\'`

// A primary key with no index of its own is the rowid, which SQLite assigns when an INSERT gives none.
const sqliteColumns = `
SELECT '', t.name, c.name, lower(c.type), c.type, '', NOT c."notnull",
       c.pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk'),
       c.hidden >= 2, c.hidden = 2, 0, 0, 0, 0, c.pk
FROM sqlite_schema t, pragma_table_xinfo(t.name) c
WHERE ` + sqliteUserTables + ` ORDER BY t.name, c.cid`

func (inv *Inventory) loadSQLite(ctx context.Context, s *readonly.Session) ([]columnRow, error) {
	names, err := readonly.Rows(ctx, s, "SELECT name FROM sqlite_schema t WHERE "+sqliteUserTables,
		readonly.One[string])
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		inv.All = append(inv.All, &Table{
			Name: Name{Table: name}, Label: name, Readable: true, unqualified: true,
			kit: strings.HasPrefix(name, "snowkey_"),
		})
	}
	return readonly.Rows(ctx, s, sqliteColumns, (*columnRow).fields)
}
