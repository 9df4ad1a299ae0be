// Package family makes tables for the migration benchmarks, on any engine.
package family

import (
	"fmt"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

// Family is the tables t0, t1 and so on. In each but the first, the column other points at t0.
type Family struct {
	Name         string
	Tables, Rows int // rows in each
}

// The families of a million rows.
var (
	OneTable   = Family{"table", 1, 1_000_000}
	FiveTables = Family{"family", 5, 200_000}
)

// Load makes the tables, with their statistics.
func (f Family) Load(b *testing.B, db *testdb.DB) {
	b.Helper()
	key, analyze := "serial", "VACUUM ANALYZE "
	if db.Engine.IsMySQLFamily() {
		key, analyze = "INT AUTO_INCREMENT", "ANALYZE TABLE "
	}
	var thousand []string
	for n := range 1000 {
		thousand = append(thousand, fmt.Sprintf("(%d)", n))
	}
	db.Script(b, "CREATE TABLE numbers (n int PRIMARY KEY); INSERT INTO numbers VALUES "+strings.Join(thousand, ", "))
	for i := range f.Tables {
		script := fmt.Sprintf(`CREATE TABLE t%[1]d (id %[2]s PRIMARY KEY, other int NOT NULL, note varchar(40), made date);
			INSERT INTO t%[1]d SELECT n + 1, n * 1009 %% %[4]d + 1, concat('row number ', n), '2024-01-01'
			FROM (SELECT a.n * 1000 + b.n AS n FROM numbers a, numbers b WHERE a.n * 1000 < %[3]d) s ORDER BY n;
			CREATE INDEX t%[1]d_other ON t%[1]d (other)`, i, key, f.Rows, max(f.Rows, 1))
		if i > 0 {
			script += fmt.Sprintf("; ALTER TABLE t%d ADD FOREIGN KEY (other) REFERENCES t0 (id)", i)
		}
		if db.Engine.IsMySQLFamily() {
			script = "SET foreign_key_checks = 0, sql_log_bin = 0;" + script
		} else {
			script += fmt.Sprintf("; SELECT setval('t%d_id_seq', %d)", i, max(f.Rows, 1))
		}
		db.Script(b, script)
		db.Must(b, analyze+fmt.Sprint("t", i))
	}
	db.Must(b, "DROP TABLE numbers")
	if !db.Engine.IsMySQLFamily() {
		db.Must(b, "CHECKPOINT")
	}
}

// Drop removes them.
func (f Family) Drop(b *testing.B, db *testdb.DB) {
	b.Helper()
	for i := f.Tables - 1; i >= 0; i-- {
		db.Must(b, fmt.Sprint("DROP TABLE t", i))
	}
}
