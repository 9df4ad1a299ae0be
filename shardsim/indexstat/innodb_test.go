package indexstat_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

const innoPageSize = 16384

// innoTruth reads the headers of the leaves of each of a table's indexes from its file.
func innoTruth(t *testing.T, db *testdb.DB, server *testserver.Server, table string, truth truths) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.ExecContext(t.Context(), "FLUSH TABLES "+table+" FOR EXPORT"); err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(filepath.Join(server.DataDir(), db.DSN.Database(), table+".ibd"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := conn.ExecContext(t.Context(), "UNLOCK TABLES"); err != nil {
		t.Fatal(err)
	}
	views := "information_schema.innodb_"
	if db.Engine == dialect.MariaDB {
		views += "sys_"
	}
	roots := testdb.Column[string](t, db, "SELECT CONCAT(i.name, ' ', i.page_no) FROM "+views+"indexes i JOIN "+
		views+"tables t USING (table_id) WHERE t.name = ?", db.DSN.Database()+"/"+table)
	for _, row := range roots {
		var index string
		var root int
		if _, err := fmt.Sscan(row, &index, &root); err != nil {
			t.Fatal(err)
		}
		truth[table+"."+index] = leafFill(file, root)
	}
}

// leafFill follows the chain of leaves that belong to the same index as the root.
func leafFill(file []byte, root int) float64 {
	const (
		previous, next, kind, heapTop, garbage, level, indexID = 8, 12, 24, 40, 46, 64, 66
		none, indexPage, firstRecord                           = math.MaxUint32, 17855, 120
	)
	order := binary.BigEndian
	page := func(n int) []byte { return file[n*innoPageSize:][:innoPageSize] }
	var used, leaves float64
	for n := range len(file) / innoPageSize {
		p := page(n)
		if order.Uint16(p[kind:]) != indexPage || order.Uint16(p[level:]) != 0 || order.Uint32(p[previous:]) != none ||
			order.Uint64(p[indexID:]) != order.Uint64(page(root)[indexID:]) {
			continue
		}
		for used, leaves = 0, 0; ; p = page(int(order.Uint32(p[next:]))) {
			used, leaves = used+float64(order.Uint16(p[heapTop:])-firstRecord-order.Uint16(p[garbage:])), leaves+1
			if order.Uint32(p[next:]) == none {
				break
			}
		}
	}
	return 100 * used / (leaves * innoPageSize)
}

var innoShapes = []struct {
	name, columns string
	rows          int
	values        func(n int) string
}{
	{"serials", "id BIGINT PRIMARY KEY, n INT NOT NULL, body CHAR(200) CHARACTER SET latin1, KEY (n)", 40000,
		func(n int) string { return fmt.Sprintf("%d, %d, 'x'", n, scattered(n)%1000) }},
	{"uuids", "id BINARY(16) PRIMARY KEY, body BINARY(200)", 40000,
		func(n int) string { return fmt.Sprintf("UNHEX(MD5(%d)), 'x'", n) }},
	{"varying_rows", "id VARCHAR(80) PRIMARY KEY, body TEXT, note VARCHAR(300), UNIQUE KEY (note(40))", 15000,
		func(n int) string {
			return fmt.Sprintf("CONCAT(MD5(%d), REPEAT('é', %d)), REPEAT('x', %d), IF(%[1]d %% 3, "+
				"REPEAT(MD5(-%[1]d), 5), NULL)",
				n, n%40, scattered(n)%1000)
		}},
	{"every_type", "id INT PRIMARY KEY, a TINYINT, b MEDIUMINT, c DECIMAL(22, 5), d DOUBLE, e DATETIME(3), f DATE, " +
		"g TIMESTAMP NULL, h TIME(6), i ENUM('x'), j SET('x', 'y'), k BIT(9), l CHAR(10), m JSON, " +
		"v INT AS (id + 1) VIRTUAL, s INT AS (id + 2) STORED", 10000,
		func(n int) string {
			return fmt.Sprintf("%d, 1, NULL, 1.5, 1, NOW(), CURDATE(), NOW(), '1:00', 'x', 'y', 1, 'é', '{\"n\": "+
				"%[1]d}', "+
				"DEFAULT, DEFAULT", n)
		}},
	{"keyless", "n INT, body VARCHAR(50), KEY (body)", 15000,
		func(n int) string { return fmt.Sprintf("%d, MD5(%[1]d)", n) }},
	{"long_values", "id INT PRIMARY KEY, body MEDIUMTEXT", 4000, func(n int) string {
		if n%20 == 0 {
			return fmt.Sprintf("%d, REPEAT('x', %d)", n, 9000+scattered(n)%40000)
		}
		return fmt.Sprintf("%d, REPEAT('x', %d)", n, scattered(n)%2000)
	}},
}

func TestInnoDBEstimatesMatchItsPages(t *testing.T) {
	t.Parallel()
	for _, target := range testdb.MySQLFamily {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			// Only a server of the test's own has files that it can read.
			db, server := testdb.Private(t, target, testserver.Options{})
			truth := truths{}
			for _, shape := range innoShapes {
				// Above the scan limit, fill is as good as InnoDB's count of rows. By default that comes from 20
				// pages chosen at random; reading them all keeps the test repeatable.
				db.Must(t, "CREATE TABLE "+shape.name+" ("+shape.columns+
					") STATS_AUTO_RECALC=0 STATS_SAMPLE_PAGES=2000")
				insert(t, db, shape.name, shape.rows, shape.values)
				innoTruth(t, db, server, shape.name, truth)
			}
			t.Run("never analyzed", func(t *testing.T) {
				report := read(t, db, indexstat.Options{})
				for _, shape := range innoShapes {
					if index := table(t, report, shape.name).Indexes[0]; index.FillPercent.Known() {
						t.Errorf("%s has no statistics, yet got %+v", shape.name, index)
					}
				}
				if size := primary(t, report, "serials").Bytes; size.Value < 9e6 || size.Value > 12e6 {
					t.Errorf("serials holds 9 MB; got %v", size)
				}
				db.Must(t, remedy(t, report, "out of date"))
			})
			t.Run("scanned", func(t *testing.T) { truth.check(t, read(t, db, indexstat.Options{}), nil) })
			t.Run("above the limit", func(t *testing.T) {
				truth.check(t, read(t, db, indexstat.Options{ScanLimit: 1}),
					func(table string, _ indexstat.Index) bool {
						return table != "long_values"
					})
			})
			t.Run("no access to statistics", func(t *testing.T) {
				reader := db.NewUser(t, "GRANT SELECT ON "+db.DSN.Database()+".* TO {user}")
				report := read(t, reader, indexstat.Options{})
				// Space is reserved 64 pages at a time, which swamps a small tree.
				truth.check(t, report, func(table string, index indexstat.Index) bool {
					return index.Primary && index.Bytes.Value > 8<<20 && table != "long_values"
				})
				db.Must(t, remedy(t, report, "may not read InnoDB's statistics"))
				truth.check(t, read(t, reader, indexstat.Options{}), nil)
			})
			t.Run("grown since its statistics", func(t *testing.T) {
				for _, shape := range innoShapes[:3] {
					insert(t, db, shape.name, shape.rows/10, func(n int) string { return shape.values(shape.rows + n) })
					innoTruth(t, db, server, shape.name, truth)
				}
				truth.check(t, read(t, db, indexstat.Options{}), func(_ string, index indexstat.Index) bool {
					return index.Clustered
				})
			})
		})
	}
}

// remedy returns the SQL of the note that mentions a problem.
func remedy(t *testing.T, report indexstat.Report, problem string) string {
	t.Helper()
	for _, note := range report.Notes {
		if strings.Contains(note.Problem, problem) {
			return note.Remedy
		}
	}
	t.Fatalf("no note says %q: %+v", problem, report.Notes)
	return ""
}
