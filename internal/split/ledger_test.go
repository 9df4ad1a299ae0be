package split_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// writer is a process of the application. Its ledger has every order that it was told is stored. Each has one item.
type writer struct {
	app    testshop.App
	ledger map[sqltypes.ID]testshop.Order
	ids    []sqltypes.ID
	// longest is the most that one of its transactions took.
	longest time.Duration
	done    atomic.Int64
}

type writers struct {
	all     []*writer
	stopped atomic.Bool
	running sync.WaitGroup
}

func startWriters(tb testing.TB, f *fixture) *writers {
	tb.Helper()
	ws := &writers{}
	for node := range int64(3) {
		w := &writer{app: f.Start(tb, 100+node), ledger: map[sqltypes.ID]testshop.Order{}}
		ws.all = append(ws.all, w)
		ws.running.Go(func() {
			for !ws.stopped.Load() {
				began := time.Now()
				// A stale map is reported only while a killed run has left buckets on no shard, and nothing was written.
				if err := w.write(context.WithoutCancel(tb.Context())); err != nil && !errors.Is(err, sqltypes.ErrStaleMap) {
					tb.Errorf("a writer failed: %v", err)
					ws.stopped.Store(true)
				}
				w.longest = max(w.longest, time.Since(began))
				w.done.Add(1)
				time.Sleep(15 * time.Millisecond)
			}
		})
	}
	tb.Cleanup(ws.stop)
	ws.awaitWrites(tb)
	return ws
}

func (ws *writers) stop() {
	ws.stopped.Store(true)
	ws.running.Wait()
}

func (ws *writers) awaitWrites(tb testing.TB) {
	tb.Helper()
	for _, w := range ws.all {
		enough := w.done.Load() + 20
		expect.Eventually(tb, "more writes", func() bool { return w.done.Load() >= enough || ws.stopped.Load() })
	}
}

func (w *writer) write(ctx context.Context) error {
	if len(w.ids) == 0 || rand.N(2) == 0 {
		return w.insert(ctx)
	}
	at := rand.N(len(w.ids))
	order := w.ledger[w.ids[at]]
	stored, err := w.app.Orders.Get(ctx, order.ID)
	if err != nil {
		return err
	}
	if stored != order {
		return fmt.Errorf("read %v after writing %v", stored, order)
	}
	if rand.N(4) == 0 {
		return w.remove(ctx, at)
	}
	order.Cents++
	_, err = w.app.Orders.Tenant(int64(order.CustomerID)).Upsert(ctx, &order, sqltypes.Conflict{On: []string{"customer_id", "ref"}})
	if err == nil {
		w.ledger[order.ID] = order
	}
	return err
}

func (w *writer) inTx(ctx context.Context, customer sqltypes.ID, work func(*sqltypes.Tx) error) error {
	tx, err := w.app.Cluster.BeginTx(ctx, int64(customer), nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func (w *writer) insert(ctx context.Context) error {
	customer := testshop.Customer{Name: "new"}
	if err := w.app.Customers.Insert(ctx, &customer); err != nil {
		return err
	}
	order := testshop.Order{CustomerID: customer.ID, Ref: "first"}
	err := w.inTx(ctx, customer.ID, func(tx *sqltypes.Tx) error {
		if err := w.app.Orders.With(tx).Insert(ctx, &order); err != nil {
			return err
		}
		return w.app.Items.With(tx).Insert(ctx, &testshop.Item{CustomerID: customer.ID, OrderID: order.ID})
	})
	if err == nil {
		w.ledger[order.ID] = order
		w.ids = append(w.ids, order.ID)
	}
	return err
}

func (w *writer) remove(ctx context.Context, at int) error {
	order := w.ledger[w.ids[at]]
	err := w.inTx(ctx, order.CustomerID, func(tx *sqltypes.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM items WHERE order_id = $1", order.ID); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "DELETE FROM orders WHERE id = $1", order.ID)
		return err
	})
	if err == nil {
		delete(w.ledger, order.ID)
		w.ids = slices.Delete(w.ids, at, at+1)
	}
	return err
}

// audit stops the writers, and requires each shard to have exactly the ledger's rows of its buckets.
func (ws *writers) audit(tb testing.TB, f *fixture) {
	tb.Helper()
	ws.awaitWrites(tb)
	ws.stop()
	ledger := map[sqltypes.ID]testshop.Order{}
	for _, w := range ws.all {
		maps.Copy(ledger, w.ledger)
	}
	for _, db := range f.Shards {
		var want []testshop.Order
		var wantItems []sqltypes.ID
		for _, id := range slices.Sorted(maps.Keys(ledger)) {
			if f.request.Give.Buckets.Contains(testshop.Layout.Bucket(int64(id))) == (db == f.b) {
				want = append(want, ledger[id])
				wantItems = append(wantItems, id)
			}
		}
		got, err := dbconn.Rows(tb.Context(), dbconn.On(db), "SELECT id, customer_id, ref, cents FROM orders ORDER BY id",
			func(o *testshop.Order) []any { return []any{&o.ID, &o.CustomerID, &o.Ref, &o.Cents} })
		expect.NoError(tb, err)
		if len(want) == 0 {
			tb.Fatal("the writers left a shard without orders")
		}
		expect.Same(tb, "orders", want, got)
		expect.Same(tb, "items", wantItems, testdb.Column[sqltypes.ID](tb, db, "SELECT order_id FROM items ORDER BY 1"))
		expect.Same(tb, "misplaced customers", 0,
			testdb.Value[int](tb, db, "SELECT count(*) FROM customers WHERE (id & 1023 >= 512) <> $1", db == f.b))
		expect.Same(tb, "orders with no customer", 0,
			testdb.Value[int](tb, db, "SELECT count(*) FROM orders WHERE customer_id NOT IN (SELECT id FROM customers)"))
	}
}

func (ws *writers) longestWait() (longest time.Duration) {
	for _, w := range ws.all {
		longest = max(longest, w.longest)
	}
	return longest
}
