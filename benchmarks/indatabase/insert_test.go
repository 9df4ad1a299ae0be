// Package indatabase_test measures the generator inside the database against each engine's own auto-increment.
package indatabase_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/benchmarks/internal/ratio"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

const (
	clients       = 8
	rowsPerClient = 250 // in each round
	bulkRows      = 10_000
	rounds        = 31
)

func TestMain(m *testing.M) { testdb.Main(m) }

// BenchmarkInsert reports the rate of inserts keyed by the generator as a share of the native rate. Waiting
// for the disk costs both sides alike and so flatters the share, which is why flushing is also turned off.
func BenchmarkInsert(b *testing.B) {
	for _, target := range testdb.Servers {
		for _, flush := range []string{"on", "off"} {
			b.Run(fmt.Sprintf("%s/flush=%s", target, flush), func(b *testing.B) {
				db, _ := testdb.Private(b, target, testserver.Options{Durable: flush == "on"})
				db.SetMaxIdleConns(clients)
				createTables(b, db)
				b.Run("single", func(b *testing.B) {
					compare(b, clients*rowsPerClient, prepared(b, db, "native"), prepared(b, db, "snowflake"))
				})
				if db.Engine == dialect.Postgres {
					b.Run("floor", func(b *testing.B) {
						compare(b, clients*rowsPerClient, prepared(b, db, "native"), prepared(b, db, "wrapped"))
					})
				}
				if db.Engine.IsMySQLFamily() { // pgx prepares each statement once by itself
					b.Run("unprepared", func(b *testing.B) {
						compare(b, clients*rowsPerClient, unprepared(b, db, "native"), unprepared(b, db, "snowflake"))
					})
				}
				if flush == "off" {
					b.Run("bulk", func(b *testing.B) {
						compare(b, bulkRows, oneStatement(b, db, "native"), oneStatement(b, db, "snowflake"))
					})
				}
			})
		}
	}
}

// BenchmarkCountingTriggers holds the generator of MySQL and MariaDB against triggers that only count, in bulk. One counts
// in a variable, and so repeats its keys in every session. One counts in a row, and so makes every other writer wait for its
// commit. The floor has neither fault: it reads the node and draws from the generator's counter, and does nothing else.
func BenchmarkCountingTriggers(b *testing.B) {
	for _, target := range testdb.MySQLFamily {
		b.Run(string(target), func(b *testing.B) {
			db, _ := testdb.Private(b, target, testserver.Options{})
			createTables(b, db)
			db = db.Session(b)
			db.Must(b, fmt.Sprintf(`INSERT INTO native (customer, note) WITH RECURSIVE n (i) AS
				(SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99) SELECT a.i, '%s' FROM n AS a, n AS b`, note))
			db.Must(b, "CREATE TABLE counter (id int PRIMARY KEY, n bigint NOT NULL) SELECT 1 AS id, 0 AS n")
			db.Must(b, "SET @n = 0")
			for table, body := range map[string]string{
				"by_table":    "BEGIN UPDATE counter SET n = LAST_INSERT_ID(n + 1) WHERE id = 1; SET NEW.id = LAST_INSERT_ID(); END",
				"by_variable": "SET @n = @n + 1, NEW.id = @n",
				"by_draw": "BEGIN SELECT first_node INTO @node FROM snowkey_settings WHERE id = 1 LOCK IN SHARE MODE; " +
					draws[db.Engine] + "; SET NEW.id = LAST_INSERT_ID(); END",
			} {
				db.Must(b, "CREATE TABLE "+table+" LIKE native")
				db.Must(b, "CREATE TRIGGER "+table+" BEFORE INSERT ON "+table+" FOR EACH ROW "+body)
			}
			timings := ratio.Measure(rounds, oneStatement(b, db, "snowflake"), oneStatement(b, db, "by_table"),
				oneStatement(b, db, "by_variable"), oneStatement(b, db, "by_draw"))
			generator, byTable, byVariable, floor := timings[0], timings[1], timings[2], timings[3]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*byTable.Over(generator), "%-of-table")
			b.ReportMetric(100*byVariable.Over(generator), "%-of-variable")
			b.ReportMetric(100*floor.Over(generator), "%-of-floor")
			b.ReportMetric(100*byTable.Over(floor), "floor-%-of-table")
			b.ReportMetric(100*byVariable.Over(floor), "floor-%-of-variable")
		})
	}
}

var draws = map[dialect.Engine]string{
	dialect.MySQL: "INSERT INTO snowkey_counter VALUES (1, NULL) AS draw " +
		"ON DUPLICATE KEY UPDATE slot = IF(LAST_INSERT_ID(draw.ticket), 1, 1)",
	dialect.MariaDB: "INSERT INTO snowkey_counter VALUES (NULL, 1); " +
		"DELETE FROM snowkey_counter WHERE ticket = LAST_INSERT_ID() AND session = 1",
}

func compare(b *testing.B, rows int, native, snowflake func() time.Duration) {
	b.Helper()
	ratio.Measure(1, native, snowflake) // warms the caches
	timings := ratio.Measure(rounds, native, snowflake)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(rows)/timings[0].Median().Seconds(), "native-rows/s")
	b.ReportMetric(float64(rows)/timings[1].Median().Seconds(), "rows/s")
	b.ReportMetric(100*timings[0].Over(timings[1]), "%-of-native")
}

func createTables(b *testing.B, db *testdb.DB) {
	b.Helper()
	if err := schema.Install(b.Context(), db.DB, schema.NodeRange(0, 15)); err != nil {
		b.Fatal(err)
	}
	const columns = "customer bigint NOT NULL, note varchar(100) NOT NULL"
	if db.Engine == dialect.Postgres {
		db.Must(b, "CREATE TABLE native (id bigserial PRIMARY KEY, "+columns+")")
		db.Must(b, "CREATE TABLE snowflake (id bigint DEFAULT snowkey.next_id() PRIMARY KEY, "+columns+")")
		// The least that any generator in SQL must do is to call nextval from a function.
		db.Must(b, `CREATE FUNCTION wrap() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
			AS $$ BEGIN RETURN nextval('native_id_seq'); END $$`)
		db.Must(b, "CREATE TABLE wrapped (id bigint DEFAULT wrap() PRIMARY KEY, "+columns+")")
		return
	}
	db.Must(b, "CREATE TABLE native (id bigint AUTO_INCREMENT PRIMARY KEY, "+columns+")")
	db.Must(b, "CREATE TABLE snowflake LIKE native")
	db.Must(b, `CREATE TRIGGER snowflake_id BEFORE INSERT ON snowflake FOR EACH ROW
		SET NEW.id = IF(NEW.id <> 0, NEW.id, snowkey_next_id())`)
}

const note = "leave it with the neighbours"

func insertStatement(db *testdb.DB, table string) string {
	return fmt.Sprintf("INSERT INTO %s (customer, note) VALUES (%s, %s)",
		table, db.Engine.Placeholder(1), db.Engine.Placeholder(2))
}

// prepared is the cheapest insert there is, and so the one in which the generator's cost shows most.
func prepared(b *testing.B, db *testdb.DB, table string) func() time.Duration {
	b.Helper()
	insert, err := db.PrepareContext(b.Context(), insertStatement(db, table))
	if err != nil {
		b.Fatal(err)
	}
	return singleRows(b, func(ctx context.Context, row int) error {
		_, err := insert.ExecContext(ctx, row, note)
		return err
	})
}

// unprepared is a plain db.Exec, for which the MySQL driver prepares the statement each time.
func unprepared(b *testing.B, db *testdb.DB, table string) func() time.Duration {
	b.Helper()
	insert := insertStatement(db, table)
	return singleRows(b, func(ctx context.Context, row int) error {
		_, err := db.ExecContext(ctx, insert, row, note)
		return err
	})
}

// singleRows has each client commit one row at a time.
func singleRows(b *testing.B, insert func(ctx context.Context, row int) error) func() time.Duration {
	b.Helper()
	ctx := context.WithoutCancel(b.Context()) // watching a context would add to both sides' cost
	return func() time.Duration {
		began := time.Now()
		var group errgroup.Group
		for range clients {
			group.Go(func() (err error) {
				for row := 0; row < rowsPerClient && err == nil; row++ {
					err = insert(ctx, row)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began)
	}
}

func oneStatement(b *testing.B, db *testdb.DB, table string) func() time.Duration {
	b.Helper()
	insert := fmt.Sprintf("INSERT INTO %s (customer, note) SELECT customer, note FROM "+
		"(SELECT customer, note FROM native LIMIT %d) AS source", table, bulkRows)
	return func() time.Duration { return ratio.Timed(func() { db.Must(b, insert) }) }
}
