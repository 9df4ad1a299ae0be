package schema_test

import (
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

func TestAnOmittedKeyGetsASnowflake(t *testing.T) {
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		install(t, db, 4, 7)
		if db.Engine == "postgres" {
			db.Must(t, "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowkey.next_id(), n int)")
		} else {
			db.Must(t, "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, n int)")
			db.Must(t, `CREATE TRIGGER orders_id BEFORE INSERT ON orders FOR EACH ROW
				IF NEW.id IS NULL OR NEW.id = 0 THEN SET NEW.id = snowkey_next_id(); END IF`)
		}
		for range 3 {
			result, err := db.ExecContext(t.Context(), "INSERT INTO orders (n) VALUES (1)")
			if err != nil {
				t.Fatal(err)
			}
			id := testdb.Value[int64](t, db, "SELECT max(id) FROM orders")
			if parts, _ := parseLayout(t, "twitter").Decode(id); parts.Node != snapshot(t, db).GeneratorNode() {
				t.Errorf("%d is %+v", id, parts)
			}
			if reported, err := result.LastInsertId(); err == nil && reported != id {
				t.Errorf("LastInsertId = %d, want %d", reported, id)
			}
		}
	})
}
