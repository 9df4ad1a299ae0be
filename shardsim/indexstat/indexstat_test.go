package indexstat_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// scattered is a repeatable random key.
func scattered(n int) int64 {
	sum := sha256.Sum256(fmt.Append(nil, n))
	var key int64
	for _, b := range sum[:7] {
		key = key<<8 | int64(b)
	}
	return key
}

// insert adds rows 1 to count in order, each given as the text of its values.
func insert(t *testing.T, db *testdb.DB, table string, count int, values func(n int) string) {
	t.Helper()
	var batch []string
	for n := 1; n <= count; n++ {
		if batch = append(batch, "("+values(n)+")"); len(batch) == 2000 || n == count {
			db.Must(t, "INSERT INTO "+table+" VALUES "+strings.Join(batch, ","))
			batch = nil
		}
	}
}

func read(t *testing.T, db *testdb.DB, options indexstat.Options) indexstat.Report {
	t.Helper()
	report, err := indexstat.Read(t.Context(), db.DB, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func table(t *testing.T, report indexstat.Report, name string) indexstat.Table {
	t.Helper()
	for _, table := range report.Tables {
		if table.Name == name {
			return table
		}
	}
	t.Fatalf("no table %s in %+v", name, report)
	return indexstat.Table{}
}

func primary(t *testing.T, report indexstat.Report, name string) indexstat.Index {
	t.Helper()
	index, ok := table(t, report, name).Primary()
	if !ok {
		t.Fatalf("%s has no primary index: %+v", name, report)
	}
	return index
}

func bigint(db *testdb.DB) string {
	if db.Engine == dialect.SQLite {
		return "INTEGER"
	}
	return "BIGINT"
}

// loadPair makes two tables that differ only in the order in which their keys arrive.
func loadPair(t *testing.T, db *testdb.DB, rows int) {
	t.Helper()
	for name, key := range map[string]func(int) int64{"ordered": func(n int) int64 { return int64(n) },
		"random": scattered} {
		db.Must(t, fmt.Sprintf("CREATE TABLE %s (id %s PRIMARY KEY, other BIGINT NOT NULL, body VARCHAR(200))", name,
			bigint(db)))
		db.Must(t, fmt.Sprintf("CREATE UNIQUE INDEX %s_other ON %[1]s (other)", name))
		insert(t, db, name, rows, func(n int) string {
			return fmt.Sprintf("%d, %d, '%s'", key(n), scattered(-n), strings.Repeat("x", 100))
		})
	}
}

func TestReadTellsOrderedKeysFromRandom(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		const rows = 8000
		loadPair(t, db, rows)
		report := read(t, db, indexstat.Options{Analyze: true, Extensions: true, Leaves: true})
		if len(report.Notes) > 0 {
			t.Errorf("notes: %+v", report.Notes)
		}
		ordered, random := primary(t, report, "ordered"), primary(t, report, "random")
		if ordered.FillPercent.Value < 85 || random.FillPercent.Value > ordered.FillPercent.Value-4 {
			t.Errorf("fill is %v in order and %v at random", ordered.FillPercent, random.FillPercent)
		}
		if random.ReclaimableBytes.Value <= ordered.ReclaimableBytes.Value {
			t.Errorf("a rebuild frees %v in order and %v at random", ordered.ReclaimableBytes, random.ReclaimableBytes)
		}
		got := table(t, report, "random")
		if got.Rows.Value != rows || len(got.Indexes) != 2 || got.Indexes[1].Name != "random_other" {
			t.Fatalf("got %+v", got)
		}
		wantFill := indexstat.Exact
		if db.Engine.IsMySQLFamily() {
			wantFill = indexstat.Estimated
		}
		for _, index := range got.Indexes {
			if index.Bytes.Accuracy != indexstat.Exact || index.LeafPages.Accuracy != indexstat.Exact ||
				index.FillPercent.Accuracy != wantFill ||
				index.Clustered != (index.Primary && db.Engine != dialect.Postgres) {
				t.Errorf("got %+v", index)
			}
		}
		if db.Engine.IsMySQLFamily() {
			return
		}
		if ordered.FragmentationPercent.Value > 5 || random.FragmentationPercent.Value < 20 {
			t.Errorf("fragmentation is %v in order and %v at random", ordered.FragmentationPercent,
				random.FragmentationPercent)
		}
		if db.Engine == dialect.Postgres &&
			(ordered.Correlation.Value != 1 || math.Abs(random.Correlation.Value) > 0.1) {
			t.Errorf("correlation is %v in order and %v at random", ordered.Correlation, random.Correlation)
		}
		var total float64
		for _, fill := range random.Leaves {
			total += float64(fill)
		}
		if int64(len(random.Leaves)) != random.LeafPages.Value ||
			math.Abs(total/float64(len(random.Leaves))-random.FillPercent.Value) > 1 {
			t.Errorf("the leaves %v disagree with %+v", random.Leaves, random)
		}
	})
}
