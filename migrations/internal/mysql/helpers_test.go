package mysql_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

func TestMain(m *testing.M) {
	_ = driver.SetLogger(&driver.NopLogger{}) // it would report each cut connection; only nil is refused
	testdb.Main(m)
}

var (
	allOnline   = migrations.PlanOptions{All: true, Strategy: migrations.Online}
	allBlocking = migrations.PlanOptions{All: true, Strategy: migrations.Blocking}
)

// each runs a test on MySQL and on MariaDB, in a database that has snowkey's schema and the script's.
func each(t *testing.T, script string, test func(*testing.T, *testdb.DB)) {
	t.Helper()
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		test(t, load(t, db, 0, script))
	})
}

func load(t *testing.T, db *testdb.DB, shard int64, script string) *testdb.DB {
	t.Helper()
	enginetest.Install(t, db, shard)
	db.Script(t, script)
	return db
}

// migration adds what only this engine's tests need.
type migration struct{ enginetest.Migration }

func write(t *testing.T, db *testdb.DB, options migrations.PlanOptions) migration {
	t.Helper()
	return migration{enginetest.Write(t, db, options)}
}

// filesIn returns a migration that no plan of this test has written.
func filesIn(path string) migration {
	return migration{enginetest.Migration{Plan: &migrations.Plan{}, Path: path, Dir: os.DirFS(path)}}
}

func (m migration) own(name string) string { return "snowkey_" + m.ID + "_" + name }

// shadow returns the name of a table's shadow.
func (m migration) shadow(t *testing.T, db *testdb.DB, table string) string {
	t.Helper()
	return testdb.Value[string](t, db, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name REGEXP ?`, "^"+m.own("(new|alt)[0-9]+_"+table+"$"))
}

// insertSnowflake runs an insert of one row, and fails unless the driver reports an ID made a moment ago.
func insertSnowflake(t *testing.T, db *testdb.DB, insert string) int64 {
	t.Helper()
	result, err := db.ExecContext(t.Context(), insert)
	expect.NoError(t, err)
	id, err := result.LastInsertId()
	expect.NoError(t, err)
	if !testdb.Value[bool](t, db, "SELECT snowkey_id_time(?) > UTC_TIMESTAMP() - INTERVAL 5 MINUTE", id) {
		t.Fatalf("%s gave %d, which is no Snowflake of today's", insert, id)
	}
	return id
}

// edit changes the lines that have a mark, in the file whose name has a prefix.
func (m migration) edit(t *testing.T, old, replacement, prefix, mark string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.Path, prefix+"*"))
	expect.NoError(t, err)
	content, err := os.ReadFile(paths[0])
	expect.NoError(t, err)
	var edited strings.Builder
	for line := range strings.Lines(string(content)) {
		if strings.Contains(line, mark) {
			line = strings.Replace(line, old, replacement, 1)
		}
		edited.WriteString(line)
	}
	expect.NoError(t, os.WriteFile(paths[0], []byte(edited.String()), 0o600))
}
