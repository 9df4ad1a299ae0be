//go:build vitess

package main

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func testLeasesThroughVtgate(t *testing.T, k *keyspace) {
	// Every node but the first can be leased, and each only once.
	generators := make([]*idgen.Generator, 31)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range generators {
		group.Go(func() (err error) {
			generators[i], err = idgen.Lease(t.Context(), sqllease.New(k.DB.DB))
			return err
		})
	}
	expect.NoError(t, group.Wait())
	nodes := map[int64]bool{}
	for _, gen := range generators {
		id, err := gen.Next()
		expect.NoError(t, err)
		parts, err := gen.Layout().Decode(id)
		expect.NoError(t, err)
		nodes[parts.Node] = true
	}
	expect.Same(t, "the different nodes", len(generators), len(nodes))
	if _, err := idgen.Lease(t.Context(), sqllease.New(k.DB.DB)); !errors.Is(err, idgen.ErrNoFreeNode) {
		t.Errorf("one lease more gave %v", err)
	}
	k.snowkey(t, "nodes").expect(t, exitDone, "31 held, 0 free")
	k.snowkey(t, "init", "--nodes", "0-63").expect(t, exitRefused, "cannot change while")
	for _, gen := range generators {
		expect.NoError(t, gen.Close())
	}
	k.snowkey(t, "init", "--nodes", "0-63").expect(t, exitDone, "Moved the range from 0-31 to 0-63")
	k.snowkey(t, "new").expect(t, exitDone)

	expect.Same(t, "the shards that a list of nodes needs", []string{"-80"}, k.shardsReached(t, "SELECT * FROM snowkey_nodes"))
	expect.Same(t, "the nodes on the other shard", 0, testdb.Value[int](t, k.shards[1], "SELECT count(*) FROM snowkey_nodes"))
}

func testRelatedRowsAreOnOneShard(t *testing.T, k *keyspace) {
	ctx := t.Context()
	gen := leaseFrom(t, k.DB)
	customers := make([]testshop.Customer, 40)
	expect.NoError(t, openTable[testshop.Customer](t, k.DB, "customers", gen).InsertMany(ctx, customers))
	orders := openTable[testshop.Order](t, k.DB, "orders", gen)
	items := openTable[testshop.Item](t, k.DB, "items", gen)

	used := map[int]bool{}
	for _, customer := range customers {
		order := testshop.Order{CustomerID: customer.ID, Ref: "first", Cents: 450}
		expect.NoError(t, orders.Insert(ctx, &order))
		item := testshop.Item{CustomerID: customer.ID, OrderID: order.ID}
		expect.NoError(t, items.Insert(ctx, &item))

		home := k.shardsWith(t, "customers", customer.ID)
		expect.Same(t, "the customer's copies", 1, len(home))
		used[home[0]] = true
		name := []string{"-80", "80-"}[home[0]]
		for table, id := range map[string]sqltypes.ID{"customers": customer.ID, "orders": order.ID, "items": item.ID} {
			expect.Same(t, "the shard of the row of "+table, home, k.shardsWith(t, table, id))
			query := fmt.Sprintf("SELECT * FROM %s WHERE id IN (%d)", table, id)
			expect.Same(t, "the shards that get "+query, []string{name}, k.shardsReached(t, query))
		}
		got, err := orders.Get(ctx, order.ID)
		expect.NoError(t, err)
		expect.Same(t, "the order", order, got)
	}
	expect.Same(t, "the shards in use", 2, len(used))
	expect.Same(t, "the shards of a query with no ID", []string{"-80", "80-"}, k.shardsReached(t, "SELECT * FROM orders"))
	expect.Same(t, "the shards of an old tenant's rows", []string{"-80"},
		k.shardsReached(t, "SELECT * FROM posts WHERE customer_id = 2"))

	apart := testshop.Order{ID: customers[0].ID + 1, CustomerID: customers[0].ID}
	expect.Error(t, orders.Insert(ctx, &apart), "apart from its parent")

	// The last row fails, in a later statement than the first.
	batch := make([]testshop.Order, 1500)
	for i := range batch {
		batch[i] = testshop.Order{CustomerID: customers[i%len(customers)].ID, Ref: fmt.Sprint("batch ", i)}
	}
	batch[len(batch)-1].Ref = "first"
	expect.Error(t, orders.InsertMany(ctx, batch), "Duplicate entry")
	expect.Same(t, "what the batch left", 0, testdb.Value[int](t, k.DB, "SELECT count(*) FROM orders WHERE ref LIKE 'batch%'"))
}

type post struct {
	ID         sqltypes.ID
	CustomerID sqltypes.ID `db:",bucket"`
	Slug, Body string
}

type account struct {
	ID          sqltypes.ID
	Plan, Email string
}

func testUpsertsThroughVtgate(t *testing.T, k *keyspace) {
	ctx := t.Context()
	gen := leaseFrom(t, k.DB)
	customers := make([]testshop.Customer, 12)
	expect.NoError(t, openTable[testshop.Customer](t, k.DB, "customers", gen).InsertMany(ctx, customers))

	t.Run("routed by the key", func(t *testing.T) {
		orders := openTable[testshop.Order](t, k.DB, "orders", gen)
		byRef := sqltypes.Conflict{On: []string{"customer_id", "ref"}}
		for _, customer := range customers {
			first, err := orders.Upsert(ctx, &testshop.Order{CustomerID: customer.ID, Ref: "cart", Cents: 1}, byRef)
			expect.NoError(t, err)
			for _, cents := range []int64{2, 2} { // the second changes nothing
				again, err := orders.Upsert(ctx, &testshop.Order{CustomerID: customer.ID, Ref: "cart", Cents: cents}, byRef)
				expect.NoError(t, err)
				expect.Same(t, "the stored ID", first, again)
			}
			expect.Same(t, "the stored cents", []int{2},
				testdb.Column[int](t, k.DB, "SELECT cents FROM orders WHERE customer_id = ? AND id = ?", customer.ID, first))
			_, err = orders.Upsert(ctx, &testshop.Order{ID: first, CustomerID: customer.ID, Ref: "other"}, byRef)
			expect.Error(t, err, "duplicate of another on a unique index other than")
		}
	})

	t.Run("routed by the tenant", func(t *testing.T) {
		posts := openTable[post](t, k.DB, "posts", gen)
		bySlug := sqltypes.Conflict{On: []string{"customer_id", "slug"}}
		id, err := posts.Upsert(ctx, &post{CustomerID: 2, Slug: "old", Body: "edited"}, bySlug)
		expect.NoError(t, err)
		expect.Same(t, "the old row's ID", 1, id)
		added := post{CustomerID: 2, Slug: "new", Body: "fresh"}
		_, err = posts.Upsert(ctx, &added, bySlug)
		expect.NoError(t, err)
		stored, err := posts.Lookup(ctx, []sqltypes.ID{1, added.ID})
		expect.NoError(t, err)
		expect.Same(t, "the posts", []post{{1, 2, "old", "edited"}, added}, stored)
		_, err = posts.Upsert(ctx, &post{CustomerID: 2, Slug: "third", Body: "fresh"}, bySlug)
		expect.Error(t, err, "duplicate of another on a unique index other than")
	})

	t.Run("a root", func(t *testing.T) {
		accounts := openTable[account](t, k.DB, "accounts", gen)
		row := account{Plan: "paid", Email: "a@example.com"}
		_, err := accounts.Upsert(ctx, &row, sqltypes.Conflict{On: []string{"email"}})
		expect.Error(t, err, "can be on different shards", "includes id")

		byID := sqltypes.Conflict{On: []string{"id"}, Keep: []string{"plan"}}
		id, err := accounts.Upsert(ctx, &row, byID)
		expect.NoError(t, err)
		_, err = accounts.Upsert(ctx, &account{id, "free", "b@example.com"}, byID)
		expect.NoError(t, err)
		stored, err := accounts.Get(ctx, id)
		expect.NoError(t, err)
		expect.Same(t, "the account", account{id, "paid", "b@example.com"}, stored)
	})

	t.Run("at once", func(t *testing.T) {
		orders := openTable[testshop.Order](t, k.DB, "orders", gen)
		ids := make([]sqltypes.ID, 8)
		var group errgroup.Group
		for i := range ids {
			group.Go(func() (err error) {
				order := testshop.Order{CustomerID: customers[0].ID, Ref: "raced", Cents: int64(i)}
				ids[i], err = orders.Upsert(ctx, &order, sqltypes.Conflict{On: []string{"customer_id", "ref"}})
				return err
			})
		}
		expect.NoError(t, group.Wait())
		for _, id := range ids {
			expect.Same(t, "the stored IDs", []sqltypes.ID{id}, testdb.Column[sqltypes.ID](t, k.DB, "SELECT id FROM orders WHERE ref = 'raced'"))
		}
	})
}
