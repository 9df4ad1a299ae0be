package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// reader describes a database from one session. It starts from the shared catalog, and adds what only a
// migration needs.
type reader struct {
	conn *sql.Conn
	*database
}

// ownObject matches the names of what a migration makes for itself, and captures its ID and the rest.
var ownObject = regexp.MustCompile(`^snowkey_([0-9a-f]{8})_(.*)$`)

// each runs a query, and calls row once dest holds each row.
func (r reader) each(ctx context.Context, query string, dest []any, row func()) error {
	return dbconn.On(r.conn).Query(ctx, query, nil, func(scan dbconn.Scan) error {
		if err := scan(dest...); err != nil {
			return err
		}
		row()
		return nil
	})
}

func readDatabase(ctx context.Context, conn *sql.Conn, product dialect.Engine) (reader, error) {
	r := reader{conn, &database{product: product}}
	for _, read := range []func(context.Context) error{
		r.readServer, r.readSettings, r.readMetadata, r.readTables, r.readSizes, r.readHiddenIndexes,
		r.readForeignKeyRules, r.readForeignChildren, r.readTriggers, r.readPrograms,
	} {
		if err := read(ctx); err != nil {
			return reader{}, fmt.Errorf("read the database: %w", err)
		}
	}
	return r, nil
}

func (r reader) readSizes(ctx context.Context) error {
	var name string
	var rows, bytes, dataBytes int64
	return r.each(ctx, `
		SELECT table_name, COALESCE(table_rows, 0), COALESCE(data_length + index_length, 0), COALESCE(data_length, 0)
		FROM information_schema.tables WHERE table_schema = DATABASE()`,
		[]any{&name, &rows, &bytes, &dataBytes}, func() {
			if t := r.table(name); t != nil {
				t.rows, t.bytes, t.dataBytes = rows, bytes, dataBytes
			}
		})
}

func (r reader) readHiddenIndexes(ctx context.Context) error {
	hidden := "is_visible = 'NO'"
	if r.product == dialect.MariaDB {
		hidden = "ignored = 'YES'"
	}
	var tableName, indexName string
	return r.each(ctx,
		"SELECT table_name, index_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND "+hidden,
		[]any{&tableName, &indexName}, func() {
			t := r.table(tableName)
			for i := 0; t != nil && i < len(t.indexes); i++ {
				if t.indexes[i].name == indexName {
					t.indexes[i].inUse = false
				}
			}
		})
}

func (r reader) readForeignKeyRules(ctx context.Context) error {
	var k foreignKey
	return r.each(ctx, `
		SELECT table_name, constraint_name, delete_rule, update_rule
		FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()`,
		[]any{&k.child, &k.name, &k.onDelete, &k.onUpdate}, func() {
			t := r.table(k.child)
			for i := 0; t != nil && i < len(t.foreignKeys); i++ {
				if key := &t.foreignKeys[i]; key.name == k.name {
					key.onDelete, key.onUpdate = k.onDelete, k.onUpdate
				}
			}
		})
}

func (r reader) readForeignChildren(ctx context.Context) error {
	var k foreignKey
	return r.each(ctx, `
		SELECT table_schema, table_name, constraint_name, referenced_table_name
		FROM information_schema.key_column_usage WHERE referenced_table_schema = DATABASE() AND ordinal_position = 1
		ORDER BY CAST(table_schema AS BINARY), CAST(constraint_name AS BINARY), CAST(table_name AS BINARY)`,
		[]any{&k.database, &k.child, &k.name, &k.parent}, func() {
			if k.database != r.server.database {
				r.foreignChildren = append(r.foreignChildren, k)
			}
		})
}

func (r reader) readTriggers(ctx context.Context) error {
	var name string
	var tr trigger
	digest := newTemplates(r.database, "").Render("trigger digest", nil)
	return r.each(ctx, `
		SELECT event_object_table, trigger_name, action_timing, event_manipulation, definer, action_statement,
			sql_mode, character_set_client, collation_connection, `+digest+`,
			CAST(database_collation AS BINARY) <> (
				SELECT CAST(default_collation_name AS BINARY) FROM information_schema.schemata WHERE schema_name = DATABASE())
		FROM information_schema.triggers WHERE event_object_schema = DATABASE()
		ORDER BY CAST(action_timing AS BINARY) DESC, CAST(event_manipulation AS BINARY), action_order`,
		[]any{
			&name, &tr.name, &tr.timing, &tr.event, &tr.definer, &tr.body,
			&tr.session.sqlMode, &tr.session.clientCharset, &tr.session.collation, &tr.digest, &tr.staleCollation,
		}, func() {
			if t := r.table(name); t != nil && !ownObject.MatchString(tr.name) {
				t.triggers = append(t.triggers, tr)
			}
		})
}

func (r reader) readPrograms(ctx context.Context) error {
	narrow := map[[2]string]bool{}
	var p program
	err := r.each(ctx, `
		SELECT LOWER(routine_type), specific_name FROM information_schema.parameters
		WHERE specific_schema = DATABASE() AND data_type IN ('tinyint', 'smallint', 'mediumint', 'int')`,
		[]any{&p.kind, &p.name}, func() { narrow[[2]string{p.kind, p.name}] = true })
	for _, query := range []string{
		`SELECT LOWER(routine_type), routine_name, COALESCE(routine_definition, '')
		FROM information_schema.routines WHERE routine_schema = DATABASE() ORDER BY 1, 2`,
		`SELECT 'event', event_name, event_definition
		FROM information_schema.events WHERE event_schema = DATABASE() ORDER BY 2`,
	} {
		if err != nil {
			break
		}
		err = r.each(ctx, query, []any{&p.kind, &p.name, &p.body}, func() {
			if !strings.HasPrefix(p.name, "snowkey_") {
				p.hidden, p.narrowSignature = p.body == "", narrow[[2]string{p.kind, p.name}]
				r.programs = append(r.programs, p)
			}
		})
	}
	return err
}
