package mysql_test

import (
	"regexp"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

// lastResult returns the one value of a procedure's last result.
func lastResult(t *testing.T, db *testdb.DB, call string) (value string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), call)
	expect.NoError(t, err)
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			expect.NoError(t, rows.Scan(&value))
		}
	}
	expect.NoError(t, rows.Err())
	return value
}

var integerType = regexp.MustCompile("` (tiny|small|medium|big)?int(\\(\\d+\\))?")

// leftovers lists the objects that belong to any migration, without their prefixes.
func leftovers(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	return testdb.Column[string](t, db, `SELECT SUBSTRING(name, 18) FROM (
		SELECT CAST(table_name AS BINARY) AS name FROM information_schema.tables WHERE table_schema = DATABASE() UNION ALL
		SELECT CAST(routine_name AS BINARY) FROM information_schema.routines WHERE routine_schema = DATABASE() UNION ALL
		SELECT CAST(trigger_name AS BINARY) FROM information_schema.triggers WHERE event_object_schema = DATABASE()
	) AS objects WHERE CAST(name AS CHAR) REGEXP '^snowkey_[0-9a-f]{8}_' ORDER BY 1`)
}

// wantFinished fails unless one migration has left its record, and nothing else.
func wantFinished(t *testing.T, db *testdb.DB) {
	t.Helper()
	expect.Same(t, "what the migration left", []string{"control", "version"}, leftovers(t, db))
}
