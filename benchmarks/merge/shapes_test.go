package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// shape is a schema, and rows for it. In rows, {numbers} is a table of n from 1 to {count}.
type shape struct {
	name       string
	shards     int
	rowsPerN   int
	ddl, rows  string
	references string // added after the rows, which is quicker
}

var shapes = []shape{
	{
		// Each customer has a unique email address and three orders, each with two lines.
		name: "shop", shards: 4, rowsPerN: 10,
		ddl: `
			CREATE TABLE customers (id {key} PRIMARY KEY, email varchar(100) NOT NULL UNIQUE, name varchar(100),
			                        created_at {time});
			CREATE TABLE orders (id {key} PRIMARY KEY, customer_id {ref} NOT NULL, status varchar(10),
			                     total decimal(12, 2), note text, created_at {time});
			CREATE TABLE order_lines (order_id {ref}, line smallint, sku varchar(20), quantity int,
				price decimal(12, 2),
			                          PRIMARY KEY (order_id, line));`,
		rows: `
			INSERT INTO customers SELECT n, concat({random}, '@{shard}.example'), concat('Customer ', n), {moment}
			FROM {numbers} ORDER BY n;
			INSERT INTO orders
				SELECT n + {count} * k, 1 + (n * 7919 + k) % {count}, 'paid', n / 100.0, {random}, {moment}
			FROM {numbers}, (SELECT 0 AS k UNION SELECT 1 UNION SELECT 2) ks ORDER BY 1;
			INSERT INTO order_lines SELECT id, k, concat('SKU-', id % 9973), 1 + id % 5, total
			FROM orders, (SELECT 1 AS k UNION SELECT 2) ks ORDER BY 1, 2;`,
		references: `
			CREATE INDEX orders_customer ON orders (customer_id);
			ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id);
			ALTER TABLE order_lines ADD FOREIGN KEY (order_id) REFERENCES orders (id);`,
	},
	{
		// A hard case: every row needs two index entries in the map, and the dump has little else to do.
		name: "events", shards: 1, rowsPerN: 1,
		ddl:        `CREATE TABLE events (id {key} PRIMARY KEY, weight int, payload text, created_at {time});`,
		rows:       `INSERT INTO events SELECT n, n * 7919 % 10007, {random}, {moment} FROM {numbers} ORDER BY n;`,
		references: `CREATE INDEX events_weight ON events (weight);`,
	},
}

func (s shape) sources(b *testing.B, target testdb.Target, rows int) []*testdb.DB {
	b.Helper()
	count := fmt.Sprint(rows / s.shards / s.rowsPerN)
	script := `SET foreign_key_checks = 0, sql_log_bin = 0;
		CREATE TEMPORARY TABLE numbers (n bigint PRIMARY KEY);
		INSERT INTO numbers WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 999)
		SELECT 1 + a.i + 1000 * (b.i + 1000 * c.i) AS n FROM d a, d b, d c
		WHERE c.i <= {count} DIV 1000000 AND b.i <= {count} DIV 1000 AND a.i + 1000 * (b.i + 1000 * c.i) < {count}
		ORDER BY n;`
	words := []string{
		"{key}", "INT AUTO_INCREMENT", "{time}", "DATETIME(3)", "{numbers}", "numbers",
		"{random}", "LEFT(SHA2(n, 256), 32)", "{moment}", "'2024-01-01' + INTERVAL n SECOND",
	}
	analyze := ""
	if target.Engine() == dialect.Postgres {
		script, analyze, words = "", "VACUUM ANALYZE", []string{
			"{key}", "serial", "{time}", "timestamptz", "{numbers}", "generate_series(1, " + count + "::bigint) n",
			"{random}", "md5(n::text)", "{moment}", "'2024-01-01Z'::timestamptz + n * interval '1 second'",
		}
	}
	var sources []*testdb.DB
	for shard := range s.shards {
		db := testdb.New(b, target)
		fill := strings.NewReplacer(append(words, "{ref}", "int", "{count}", count, "{shard}", fmt.Sprint(shard))...)
		db.Script(b, fill.Replace(script+s.ddl+s.rows+s.references))
		if analyze != "" {
			db.Must(b, analyze)
		}
		sources = append(sources, db)
	}
	return sources
}

func (s shape) target(b *testing.B, target testdb.Target) *testdb.DB {
	b.Helper()
	db := testdb.New(b, target)
	if err := schema.Install(b.Context(), db.DB, schema.NodeRange(0, 15)); err != nil {
		b.Fatal(err)
	}
	key, moment := "BIGINT", "DATETIME(3)"
	if db.Engine == dialect.Postgres {
		key, moment = "bigint DEFAULT snowkey.next_id()", "timestamptz"
	}
	db.Script(b, strings.NewReplacer("{key}", key, "{ref}", "bigint", "{time}", moment).Replace(s.ddl+s.references))
	return db
}
