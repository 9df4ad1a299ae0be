package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
)

const shopAuditRef = "customer_audit.customer_id=customers"

// shopShard loads the shop, and changes it in ways that differ by shard. Each keeps a part of the orders.
func shopShard(t *testing.T, target testdb.Target, shard int) *testdb.DB {
	t.Helper()
	db := testdb.New(t, target)
	db.LoadShop(t)
	changes := `DELETE FROM orders WHERE id NOT BETWEEN 20001 - 5000 * {n} AND 25000 - 5000 * {n} AND id > 1;
		UPDATE customers SET email = concat('shard{n}-', email), created_at = created_at + INTERVAL '{n}' MINUTE;
		DELETE FROM customer_audit WHERE customer_id % 100 = {n};
		DELETE FROM customers WHERE id % 100 = {n};
		DELETE FROM customer_audit WHERE customer_id NOT IN (SELECT id FROM customers);
		UPDATE orders SET total = total + {n} * 1000;
		INSERT INTO customers (country_id, email, created_at) VALUES (1, 'new{n}@example.com', '2025-0{n}-01');`
	if db.Engine == dialect.Postgres {
		// Without these, each cascade scans a table.
		changes = "CREATE INDEX ON customers (last_order_id); CREATE INDEX ON orders (customer_id);" + changes
	} else {
		changes = `DELETE FROM reminders;
			UPDATE invoices SET number = concat('{n}', substring(number, 2));
			INSERT INTO reminders SELECT number FROM invoices WHERE id % 50 = 1;` + changes
	}
	db.Script(t, strings.ReplaceAll(changes, "{n}", fmt.Sprint(shard)))
	return db
}

// emptyShop loads the shop's schema.
func emptyShop(t *testing.T, target testdb.Target) *testdb.DB {
	t.Helper()
	db := testdb.New(t, target)
	fixture, rowsEnd := testdb.Fixture(t, "shop.postgres.sql"), "CREATE FUNCTION touch_customer"
	if db.Engine != dialect.Postgres {
		fixture, rowsEnd = testdb.Fixture(t, "shop.mysql.sql"), "DROP TABLE digits"
	}
	tables, _, _ := strings.Cut(fixture, "INSERT INTO countries")
	_, rest, _ := strings.Cut(fixture, rowsEnd)
	db.Script(t, tables+rowsEnd+rest)
	return db
}

func shopJoins(e dialect.Engine) []string {
	const orders = "orders o JOIN customers c ON c.id = o.customer_id"
	joins := []string{
		"c.email, k.code, c.created_at, c.updated_at FROM customers c JOIN countries k ON k.id = c.country_id",
		"c.email, r.email FROM customers c LEFT JOIN customers r ON r.id = c.referred_by",
		"c.email, o.total FROM customers c LEFT JOIN orders o ON o.id = c.last_order_id",
		"c.email, o.total, o.status, o.created_at FROM " + orders,
		"c.email, o.total, l.line, l.quantity FROM " + orders + " JOIN order_lines l ON l.order_id = o.id",
		"c.email, a.action FROM customer_audit a JOIN customers c ON c.id = a.customer_id",
		"c.email, s.spent FROM customer_totals s JOIN customers c ON c.id = s.id",
	}
	const invoices = "invoices i JOIN (" + orders + ") ON o.id = i.order_id AND o.customer_id = i.customer_id"
	if e == dialect.Postgres {
		return append(joins, "c.email, o.total, i.created_at FROM billing."+invoices,
			`c.email, c.tags, p."order", p.avatar FROM "Customer Profiles" p JOIN customers c ON c.id = p."CustomerID"`,
			"c.email, o.total, e.kind, e.at FROM "+orders+" JOIN order_events e ON e.order_id = o.id",
			"note FROM a_table_whose_name_is_exactly_as_long_as_postgres_allows_it_to_")
	}
	return append(joins, "c.email, o.total, o.weight * 1e0, i.number FROM "+invoices,
		"c.email, p.`order`, HEX(p.avatar), p.bio FROM `Customer Profiles` p JOIN customers c ON c.id = p.CustomerID",
		"c.email, c.domain, i.number FROM "+invoices+" JOIN reminders r ON r.invoice_number = i.number",
		"note FROM a_table_whose_name_is_exactly_as_long_as_mysql_allows_it_to_be__")
}

func TestMergeFourShops(t *testing.T) {
	for _, server := range testdb.Servers {
		t.Run(string(server), func(t *testing.T) {
			t.Parallel()
			target := emptyShop(t, server)
			args := []string{"merge", "--into", target.URL(), "--shared", "countries", "--ref", shopAuditRef}
			var shards []*testdb.DB
			for n := range 4 {
				shards = append(shards, shopShard(t, server, n+1))
				args = append(args, "--from", shards[n].URL())
			}

			// The route that the refusal gives.
			snowkey(t, "", args...).expect(t, exitRefused, "not migrated", "snowkey init --nodes")
			snowkey(t, "", "init", "--dsn", target.URL(), "--nodes", "0-4").expect(t, exitDone)
			snowkey(t, "", args...).expect(t, exitRefused, "not migrated", "snowkey migrate plan --all")
			dir := filepath.Join(t.TempDir(), "keys")
			snowkey(t, "", "migrate", "plan", "--dsn", target.URL(), "--all", "--ref", shopAuditRef, "--out", dir,
				"--allow", "all").expect(t, exitDone)
			snowkey(t, "", "migrate", "up", "--dsn", target.URL(), "--dir", dir).expect(t, exitDone)
			snowkey(t, "", args...).expect(t, exitDone, "checked each against its source",
				"from before the epoch", "with a NULL or invalid time", "with no time column", "spilled")

			for _, join := range shopJoins(target.Engine) {
				query := "SELECT concat_ws('|', " + strings.Replace(join, " FROM ", ") FROM ", 1)
				var want []string
				for _, shard := range shards {
					want = append(want, testdb.Column[string](t, shard, query)...)
				}
				got := testdb.Column[string](t, target, query)
				slices.Sort(got)
				if slices.Sort(want); len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%s gives %d rows on the sources:\n%.2000s", query, len(want), cmp.Diff(want, got))
				}
			}
			for _, table := range []string{"customers", "orders"} {
				times := testdb.Column[string](t, target,
					"SELECT concat(created_at) FROM "+table+" WHERE created_at IS NOT NULL ORDER BY id")
				if !slices.IsSorted(times) {
					t.Errorf("%s by ID is not in order of time", table)
				}
			}
			insertAfterMerge(t, target)
		})
	}
}

// insertAfterMerge adds customers from the database's generator, and from leases of the sources' own nodes.
func insertAfterMerge(t *testing.T, target *testdb.DB) {
	t.Helper()
	last := testdb.Value[int64](t, target, "SELECT max(id) FROM customers")
	audited := testdb.Value[int](t, target, "SELECT count(*) FROM customer_audit")
	for n := range 4 {
		generator, err := idgen.Lease(t.Context(), sqllease.New(target.DB), idgen.WithWindow(time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		defer generator.Close()
		id, err := generator.Next()
		if err != nil {
			t.Fatal(err)
		}
		target.Must(t, fmt.Sprintf("INSERT INTO customers (id, country_id, email) VALUES (%d, 1, 'leased%d')", id, n))
		target.Must(t, fmt.Sprintf("INSERT INTO customers (country_id, email) VALUES (1, 'omitted%d')", n))
	}
	added := testdb.Value[int](t, target, fmt.Sprint("SELECT count(*) FROM customers WHERE id > ", last))
	fired := testdb.Value[int](t, target, "SELECT count(*) FROM customer_audit") - audited
	if added != 8 || fired != 8 {
		t.Errorf("of 8 new customers, %d are above the merged ones, and %d fired the audit trigger", added, fired)
	}
}
