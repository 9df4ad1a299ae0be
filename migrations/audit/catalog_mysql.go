package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/inventory"
	"github.com/snowkey-go/snowkey/internal/readonly"
)

const (
	mysqlForeignKeys = `
SELECT table_schema, table_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema = ?
ORDER BY 2, 3`

	mysqlCounters = `
SELECT table_schema, table_name, COALESCE(auto_increment, 1) FROM information_schema.tables WHERE table_schema = ?`

	mysqlTriggers = `
SELECT event_object_schema, event_object_table, COALESCE(action_statement, '') FROM information_schema.triggers
WHERE action_timing = 'BEFORE' AND event_manipulation = 'INSERT' AND event_object_schema = ?`
)

func (a *shardAudit) readMySQLCatalog(ctx context.Context) (err error) {
	a.catalog.foreignKeys, err = inventory.InSchemas(ctx, a.session, a.inventory, mysqlForeignKeys,
		(*foreignKey).fields)
	if err != nil {
		return err
	}
	type nextValue struct {
		table inventory.Name
		next  uint64
	}
	counters, err := inventory.InSchemas(ctx, a.session, a.inventory, mysqlCounters, func(n *nextValue) []any {
		return []any{&n.table.Schema, &n.table.Table, &n.next}
	})
	if err != nil {
		return err
	}
	for _, c := range counters {
		a.setOwnCounter(c.table, max(c.next, 1)-1)
	}
	triggers, err := inventory.InSchemas(ctx, a.session, a.inventory, mysqlTriggers, (*trigger).fields)
	if err != nil {
		return err
	}
	a.catalog.addTriggers(triggers)

	// Without the privilege, triggers are left out in silence. Only SHOW GRANTS sees through roles.
	grants, err := readonly.Rows(ctx, a.session, "SHOW GRANTS", readonly.One[string])
	a.catalog.triggersHidden = true
	for _, grant := range grants {
		privileges, on, _ := strings.Cut(strings.ReplaceAll(grant, `\_`, "_"), " ON ")
		here := strings.HasPrefix(on, "*.*") || slices.ContainsFunc(a.inventory.Schemas, func(schema string) bool {
			return strings.HasPrefix(on, a.session.Engine.Quote(schema)+".*")
		})
		if here && (strings.Contains(privileges, "TRIGGER") || strings.Contains(privileges, "ALL PRIVILEGES")) {
			a.catalog.triggersHidden = false
		}
	}
	return err
}
