package enginetest

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

var (
	counter     = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	migrationID = regexp.MustCompile(`_[0-9a-f]{8}_`)
)

// Rows returns each row of a query as text. An argument makes the driver use the binary protocol, in which
// no float is rounded.
func Rows(t *testing.T, db *testdb.DB, query string, args ...any) [][]string {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query, args...)
	expect.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	expect.NoError(t, err)
	values, pointers := make([]sql.Null[string], len(columns)), make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	var all [][]string
	for rows.Next() {
		expect.NoError(t, rows.Scan(pointers...))
		row := make([]string, len(values))
		for i, value := range values {
			if row[i] = "NULL"; value.Valid {
				row[i] = value.V
			}
		}
		all = append(all, row)
	}
	expect.NoError(t, rows.Err())
	return all
}

func userTables(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return testdb.Column[string](t, db, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name NOT LIKE 'snowkey\_%'`)
}

// mysqlContents returns a digest of each table's and view's rows.
func mysqlContents(t *testing.T, db *testdb.DB) map[string]string {
	t.Helper()
	digests := map[string]string{}
	for _, name := range userTables(t, db) {
		var lines []string
		for _, row := range Rows(t, db, "SELECT * FROM "+db.Engine.Quote(name)+" WHERE ?", true) {
			lines = append(lines, fmt.Sprintf("%q", row))
		}
		slices.Sort(lines)
		digests[name] = fmt.Sprintf("%d rows %.8x", len(lines), sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	}
	return digests
}

// Definitions returns what MySQL or MariaDB says of the user's tables, views and triggers, but for the counters.
func Definitions(t *testing.T, db *testdb.DB) map[string][]string {
	t.Helper()
	all := map[string][]string{}
	for _, name := range userTables(t, db) {
		create := Rows(t, db, "SHOW CREATE TABLE "+db.Engine.Quote(name))[0][1]
		create = strings.ReplaceAll(counter.ReplaceAllString(create, ""), db.DSN.Database(), "db")
		create = testName.ReplaceAllString(create, "owner")
		all[name] = strings.Split(create, "\n")
	}
	for _, row := range Rows(t, db, `
		SELECT event_object_table, trigger_name, action_timing, event_manipulation, action_order, action_statement,
			definer, sql_mode, character_set_client, collation_connection
		FROM information_schema.triggers WHERE event_object_schema = DATABASE() ORDER BY 3, 4, 5`) {
		trigger := migrationID.ReplaceAllString(strings.Join(row[1:], " | "), "_ID_")
		all[row[0]] = append(all[row[0]], testName.ReplaceAllString(trigger, "owner"))
	}
	return all
}

// Counters returns each table's next AUTO_INCREMENT value.
func Counters(t *testing.T, db *testdb.DB) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, name := range userTables(t, db) {
		all[name] = counter.FindString(Rows(t, db, "SHOW CREATE TABLE "+db.Engine.Quote(name))[0][1])
	}
	return all
}
