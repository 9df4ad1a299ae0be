// Package sqltypes measures the insert helpers, pagination, pgxid and gormid beside the code that they replace.
package sqltypes

import (
	"strconv"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestMain(m *testing.M) { testdb.Main(m) }

type order struct {
	ID       sqltypes.ID
	Customer int64
	Item     string
	Cents    int64
}

var (
	servers = []testdb.Target{testserver.Postgres18, testserver.MySQL, testserver.MariaDB}
	engines = append([]testdb.Target{testserver.SQLite}, servers...)
)

// each runs a benchmark on an empty table of orders for each target.
func each(b *testing.B, targets []testdb.Target, run func(b *testing.B, db *testdb.DB, gen *idgen.Generator)) {
	b.Helper()
	for _, target := range targets {
		b.Run(string(target), func(b *testing.B) {
			db := testdb.New(b, target)
			db.Must(b, "CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint, item varchar(40), cents bigint)")
			gen, err := idgen.New(1)
			must(b, err)
			run(b, db, gen)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func empty(b *testing.B, db *testdb.DB) {
	b.Helper()
	if db.Engine == dialect.SQLite {
		db.Must(b, "DELETE FROM orders")
	} else {
		db.Must(b, "TRUNCATE orders")
	}
}

func newOrders(count int) []order {
	orders := make([]order, count)
	for i := range orders {
		orders[i] = order{Customer: int64(1000 + i), Item: "item number " + strconv.Itoa(i), Cents: int64(450 + i)}
	}
	return orders
}

// withIDs gives a peer its IDs before its clock starts, so the cost of making them counts only against snowkey.
func withIDs(b *testing.B, gen *idgen.Generator, orders []order) []order {
	b.Helper()
	ids := make([]int64, len(orders))
	must(b, gen.Fill(ids))
	for i, id := range ids {
		orders[i].ID = sqltypes.ID(id)
	}
	return orders
}
