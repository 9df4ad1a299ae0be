package main

import (
	"encoding/json"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/internal/testshop"
)

// `make test-vitess` shows that Vitess does what these VSchemas mean.

func TestVSchemaRoutesByTheKeyUnlessOldKeysHaveNoBucket(t *testing.T) {
	db := testdb.New(t, testserver.MySQL)
	db.Script(t, testshop.Schema+`
		INSERT INTO customers VALUES (7, 'old', NULL);
		INSERT INTO orders VALUES (1, 7, 'from a counter', 0);
		INSERT INTO items VALUES (1024 + 7, 7, 1, 'in its bucket')`)
	t.Setenv(dsnVariable, db.URL())
	shop := []string{"vschema", "--by", "customers.id", "--by", "orders.customer_id", "--shared", "countries"}

	printed := snowkey(t, "", append(shop, "--by", "items.customer_id")...).expect(t, exitDone, "older keys have no bucket")
	var keyspace struct {
		Vindexes map[string]struct{ Type string }
		Tables   map[string]struct {
			Type, Pinned   string
			ColumnVindexes []struct{ Column, Name string } `json:"column_vindexes"`
		}
	}
	expect.NoError(t, json.Unmarshal([]byte(printed.stdout), &keyspace))
	routes := map[string]string{}
	for name, table := range keyspace.Tables {
		routes[name] = table.Type + table.Pinned
		for _, vindex := range table.ColumnVindexes {
			routes[name] += " " + keyspace.Vindexes[vindex.Name].Type + "(" + vindex.Column + ")"
		}
	}
	expect.Same(t, "the routes", map[string]string{
		"countries": "reference", "customers": " reverse_bits(id)",
		"orders": " reverse_bits(customer_id)", "items": " reverse_bits(id)",
		"snowkey_migrations": "00 null(version)", "snowkey_settings": "00 null(id)", "snowkey_nodes": "00 null(node)",
	}, routes)

	snowkey(t, "", shop...).expect(t, exitRefused, "table items is not placed", "--by")
	snowkey(t, "", append(shop, "--by", "items.order_id")...).expect(t, exitRefused, "give items a copy of orders.customer_id")
	snowkey(t, "", append(shop, "--shared", "items")...).expect(t, exitRefused, "is of a table on every shard")
	snowkey(t, "", append(shop, "--by", "items.id", "--shared", "items")...).expect(t, exitRefused, "placed in two ways")
	snowkey(t, "", append(shop, "--by", "items.nothing")...).expect(t, exitRefused, "is not a column of items")
	db.Script(t, "INSERT INTO items VALUES (2, 8, 1, 'of another customer'), (3, -1, 1, 'of none')")
	got := snowkey(t, "", append(shop, "--by", "items.customer_id")...).
		expect(t, exitRefused, "ties 2 rows to orders in another bucket", "items.customer_id has negative values")
	expect.Same(t, "what a refusal prints as the VSchema", "", got.stdout)

	snowkey(t, "", "init", "--nodes", "0-1", "--leases-only").expect(t, exitDone)
	snowkey(t, "", append(shop, "--by", "items.customer_id")...).expect(t, exitRefused, "layout twitter has no buckets")
}

func TestVSchemaRefusesWhatWouldBreakOnShards(t *testing.T) {
	db := testdb.New(t, testserver.MySQL)
	db.Script(t, `
		CREATE TABLE users (id bigint AUTO_INCREMENT PRIMARY KEY, email varchar(40) UNIQUE);
		CREATE TABLE posts (id bigint PRIMARY KEY, user_id bigint, title text);
		CREATE TRIGGER titled BEFORE INSERT ON posts FOR EACH ROW SET NEW.title = TRIM(NEW.title);
		CREATE TRIGGER numbered BEFORE INSERT ON posts FOR EACH ROW SET NEW.id = snowkey_next_id()`)
	command := []string{"vschema", "--dsn", db.URL(), "--by", "users.id", "--by", "posts.user_id"}
	snowkey(t, "", command...).expect(t, exitRefused,
		"users.id is AUTO_INCREMENT", "unique index email of users lacks id", "--unique-per-shard users",
		"trigger titled of posts", "posts gets IDs from the generator", "posts.user_id gives rows their bucket")

	db.Script(t, `ALTER TABLE users MODIFY id bigint; ALTER TABLE posts MODIFY user_id bigint NOT NULL;
		DROP TRIGGER titled; DROP TRIGGER numbered`)
	snowkey(t, "", append(command, "--unique-per-shard", "users")...).expect(t, exitDone)

	snowkey(t, "", "vschema", "--dsn", db.URL()).expect(t, exitUsage, "--by")
	sqlite := testdb.New(t, testserver.SQLite)
	snowkey(t, "", "vschema", "--dsn", sqlite.URL(), "--by", "users.id").expect(t, exitRefused, "Vitess runs on MySQL")
}
