package shardsim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/shardsim"
)

// openKept returns where a kept table can be queried, and its name there.
func openKept(t *testing.T, db *testdb.DB, table string) (*testdb.DB, string) {
	t.Helper()
	if db.Engine != dialect.SQLite {
		return db, table
	}
	dot := strings.LastIndex(table, ".")
	return db.As(t, db.DSN.WithDatabase(table[:dot])), table[dot+1:]
}

func keptKeys(t *testing.T, db *testdb.DB, result shardsim.Result) (byShard [][]string) {
	t.Helper()
	for _, table := range result.Tables {
		db, name := openKept(t, db, table)
		byShard = append(byShard, testdb.Column[string](t, db, "SELECT id FROM "+name+" ORDER BY created_at"))
	}
	return byShard
}

func TestCompareAgreesWithTheKeptTables(t *testing.T) {
	const rows = 2500 // more than one batch a shard, and more than one page
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		report := run(t, on(t, db, shardsim.Config{Keys: shardsim.Keys(), Rows: rows, Keep: true, LeafMaps: true}))
		dropKept(t, db, report)
		if report.Setup.Engine != db.Engine.Product() || report.Setup.Version == "" || len(report.Notes) > 0 {
			t.Errorf("the setup is %+v, with the notes %q", report.Setup, report.Notes)
		}
		for _, r := range report.Results {
			byShard := keptKeys(t, db, r)
			stored := slices.Sorted(slices.Values(slices.Concat(byShard...)))
			duplicates := int64(len(stored) - len(slices.Compact(slices.Clone(stored))))
			if len(byShard) != 4 || len(stored) != rows || r.Rows != rows || r.DuplicateIDs != duplicates {
				t.Errorf("%s reports %d rows and %d duplicates; its %d tables hold %d and %d",
					r.Key, r.Rows, r.DuplicateIDs, len(byShard), len(stored), duplicates)
			}
			if (duplicates > 0) != (r.Key == shardsim.Auto) {
				t.Errorf("%s has %d duplicates", r.Key, duplicates)
			}
			for _, keys := range byShard {
				within(t, string(r.Key)+"'s share of a shard", float64(len(keys))/rows, 0.2, 0.3)
			}
			if r.Paging.Missed != 0 || r.Paging.Repeated != 0 || r.Paging.Keyset.Min <= 0 || r.Paging.Depth < rows/4-100 {
				t.Errorf("%s paged as %+v", r.Key, *r.Paging)
			}
			within(t, string(r.Key)+"'s fill", *r.LeafFillPercent, 30, 100)
			within(t, string(r.Key)+"'s bytes a leaf", *r.IndexBytes / *r.LeafPages, 4096, 32768)
			if innoDB := db.Engine.IsMySQLFamily(); r.Exact == innoDB || (r.LeafMap == nil) != innoDB {
				t.Errorf("%s: exact is %v, and the leaf map is %v", r.Key, r.Exact, r.LeafMap)
			}
		}
		offsets := keptKeys(t, db, find(t, report.Results, shardsim.Offset, ""))
		if got := offsets[2][:3]; !slices.Equal(got, []string{"3", "7", "11"}) {
			t.Errorf("the third shard counts %v", got)
		}
		disorder := func(key shardsim.Key) time.Duration { return find(t, report.Results, key, "").Paging.WorstDisorder }
		within(t, "Snowflake's disorder", disorder(shardsim.Snowflake), 1, time.Millisecond)
		within(t, "UUIDv7's disorder", disorder(shardsim.UUIDv7), 1, time.Millisecond)
		within(t, "UUIDv4's disorder", disorder(shardsim.UUIDv4), 110*time.Millisecond, 125*time.Millisecond)
		says(t, report.Verdict, "auto is not unique")
	})
}

func TestSeedRepeatsTheStoredKeys(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	stored := func(seed int64) (keys []string) {
		config := shardsim.Config{Rows: 1000, Seed: seed, Skew: time.Second, Keep: true}
		for _, r := range run(t, on(t, db, config)).Results {
			keys = append(keys, strings.Join(keptKeys(t, db, r)[0], " "))
		}
		return keys
	}
	first, again, other := stored(7), stored(7), stored(8)
	for i := range first {
		if first[i] != again[i] || first[i] == other[i] {
			t.Errorf("key %d: the same seed agrees %v, and another %v", i, first[i] == again[i], first[i] == other[i])
		}
	}
}

// The figures were measured apart from this package, on one table of a million rows at 20,000 a second, with
// 104 bytes beside the key. They are what a simulator gets wrong if it sorts batches, or takes writers in turn.
func TestFillMatchesIndependentMeasurements(t *testing.T) {
	for _, c := range []struct {
		target testdb.Target
		key    shardsim.Key
		nodes  int
		want   float64
	}{
		{testserver.MySQL, shardsim.Snowflake, 1, 91.9},
		{testserver.MySQL, shardsim.Snowflake, 8, 62.7},
		{testserver.MySQL, shardsim.UUIDv7, 8, 62.1},
		{testserver.Postgres18, shardsim.Snowflake, 8, 90.0},
	} {
		t.Run(string(c.target)+"/"+string(c.key), func(t *testing.T) {
			config := shardsim.Config{Keys: []shardsim.Key{c.key}, Shards: 1, Rows: 25_000, Nodes: c.nodes, RowBytes: 96}
			result := run(t, on(t, testdb.New(t, c.target), config)).Results[0]
			// A few bytes more in a row move InnoDB's fill by as much as 5 points; those mistakes move it by 30.
			within(t, "the fill", *result.LeafFillPercent, c.want-6, c.want+6)
		})
	}
}

func TestRepeatedLoadsGiveASpreadAndFullProgress(t *testing.T) {
	var done, total int64
	config := shardsim.Config{
		Keys: []shardsim.Key{shardsim.Snowflake}, Shards: 1, Rows: 6001, Repeat: 3,
		Progress: func(_ shardsim.Scenario, d, all int64) {
			if d < done {
				t.Errorf("progress went from %d to %d", done, d)
			}
			done, total = d, all
		},
	}
	r := run(t, on(t, testdb.New(t, testserver.Postgres18), config)).Results[0]
	if !(0 < r.RowsPerSecondMin && r.RowsPerSecondMin < r.RowsPerSecond && r.RowsPerSecond < r.RowsPerSecondMax) {
		t.Errorf("the rates are %v, %v and %v", r.RowsPerSecondMin, r.RowsPerSecond, r.RowsPerSecondMax)
	}
	if len(r.Throughput) != 3 || r.Throughput[2].Rows != 6001 {
		t.Errorf("the throughput is %+v", r.Throughput)
	}
	if done == 0 || done != total {
		t.Errorf("progress ended at %d of %d", done, total)
	}
}

func TestEveryScenarioCopesWithOneRow(t *testing.T) {
	scenarios := slices.DeleteFunc(shardsim.Scenarios(), func(s shardsim.Scenario) bool { return s == shardsim.Clock })
	testdb.Each(t, []testdb.Target{testserver.Postgres18, testserver.SQLite}, func(t *testing.T, db *testdb.DB) {
		config := shardsim.Config{Scenarios: scenarios, Keys: []shardsim.Key{shardsim.Offset}, Rows: 1, Shards: 2}
		report := run(t, on(t, db, config))
		if report.Results[0].Rows != 1 || len(report.Scenarios) != len(scenarios)-1 {
			t.Errorf("the report is %+v", report)
		}
	})
}
