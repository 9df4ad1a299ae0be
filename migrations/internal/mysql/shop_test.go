package mysql_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations"
)

func TestShop(t *testing.T) {
	t.Parallel()
	shop := testdb.Fixture(t, "shop.mysql.sql")
	options := allOnline
	options.Refs = []migrations.Ref{{Child: "customer_audit.customer_id", Parent: "customers"}}

	each(t, shop, func(t *testing.T, db *testdb.DB) {
		rows, next, before := contents(t, db), counters(t, db), definitions(t, db)
		m := write(t, db, options)
		same(t, "the schema after planning", before, definitions(t, db))
		m.up(t, db, "")
		same(t, "the rows", rows, contents(t, db))
		same(t, "the counters", next, counters(t, db))
		wantFinished(t, db)
		if again := write(t, db, options); !again.Empty() {
			t.Errorf("a second plan has steps: %v", again.Steps)
		}

		blocked, blocking := load(t, testdb.New(t, db.Target), 0, shop), options
		blocking.Strategy = migrations.Blocking
		write(t, blocked, blocking).up(t, blocked, "")
		same(t, "the rows after a blocking migration", rows, contents(t, blocked))
		same(t, "the definitions, against a blocking migration's", definitions(t, blocked), definitions(t, db))
		wantFinished(t, blocked)
		wantOnlyWidened(t, before, definitions(t, db))

		id := insertSnowflake(t, db, "INSERT INTO customers (country_id, email) VALUES (1, 'New@Example.com')")
		same(t, "what the user's triggers did", [][]string{{"new@example.com", "INSERT"}}, rowsOf(t, db, `
			SELECT email, action FROM customers c JOIN customer_audit a ON a.customer_id = c.id WHERE c.id = ?`, id))
		db.Must(t, "UPDATE orders SET customer_id = ? WHERE id = 51", id)
		db.Must(t, "DELETE FROM customers WHERE id = ?", id)
		if testdb.Value[int](t, db, "SELECT COUNT(*) FROM reminders WHERE invoice_number = '0000000051'") != 0 {
			t.Error("a delete did not cascade through three tables")
		}
	})
}

// wantOnlyWidened holds the result against the original, which no code of the planner's has produced.
func wantOnlyWidened(t *testing.T, before, after map[string][]string) {
	t.Helper()
	untyped := func(all map[string][]string) map[string][]string {
		result := map[string][]string{}
		for name, lines := range all {
			for _, line := range lines {
				if !strings.HasPrefix(line, "snowkey_assign_") {
					result[name] = append(result[name], integerType.ReplaceAllString(line, "` INTEGER"))
				}
			}
		}
		return result
	}
	same(t, "the definitions, integer types aside", untyped(before), untyped(after))
}
