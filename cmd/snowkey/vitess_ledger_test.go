//go:build vitess

package main

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
)

// ledger holds every row of the shop that a database has confirmed.
type ledger struct {
	mu           sync.Mutex
	rows         map[ledgerKey]ledgerRow
	longestWrite time.Duration

	writes, retries atomic.Int64
}

type ledgerKey struct {
	Table string
	ID    sqltypes.ID
}

// ledgerRow has an order's cents as its value, and an item's order.
type ledgerRow struct {
	Customer sqltypes.ID
	Value    int64
}

func readShop(t *testing.T, db *testdb.DB) map[ledgerKey]ledgerRow {
	t.Helper()
	const query = `SELECT 'customers', id, id, 0 FROM customers
		UNION ALL SELECT 'orders', id, customer_id, cents FROM orders
		UNION ALL SELECT 'items', id, customer_id, order_id FROM items`
	rows := map[ledgerKey]ledgerRow{}
	expect.NoError(t, dbconn.On(db).Query(t.Context(), query, nil, func(scan dbconn.Scan) error {
		var key ledgerKey
		var row ledgerRow
		err := scan(&key.Table, &key.ID, &row.Customer, &row.Value)
		rows[key] = row
		return err
	}))
	return rows
}

// newLedger starts from the rows that some databases have.
func newLedger(t *testing.T, dbs ...*testdb.DB) *ledger {
	t.Helper()
	l := &ledger{rows: map[ledgerKey]ledgerRow{}}
	for _, db := range dbs {
		maps.Copy(l.rows, readShop(t, db))
	}
	return l
}

// check requires that equal shards, in order of key range, have each row of the ledger once, with its customer, and
// no other row.
func (l *ledger) check(t *testing.T, shards []*testdb.DB) {
	t.Helper()
	found := map[ledgerKey]ledgerRow{}
	for i, shard := range shards {
		rows := readShop(t, shard)
		if len(rows) == 0 {
			t.Errorf("shard %d is empty", i)
		}
		for key, row := range rows {
			if _, doubled := found[key]; doubled {
				t.Fatalf("%v is on shard %d and on another", key, i)
			}
			if home := int(bits.Reverse8(uint8(row.Customer))) * len(shards) / 256; home != i {
				t.Fatalf("%v is on shard %d, and its customer's is %d", key, i, home)
			}
			found[key] = row
		}
	}
	if !maps.Equal(l.rows, found) {
		expect.Same(t, "the rows", l.rows, found)
	}
	t.Logf("%d rows are right; of %d writes, the longest took %s, and there were %d retries",
		len(found), l.writes.Load(), l.longestWrite.Round(time.Millisecond), l.retries.Load())
}

// waitForWrites returns once the writers have got somewhat further.
func (l *ledger) waitForWrites(t *testing.T) {
	t.Helper()
	goal := l.writes.Load() + 60
	expect.Eventually(t, "more writes", func() bool { return l.writes.Load() >= goal })
}

// write tries work until it succeeds, and then has record change the rows. After a failure the outcome is unknown, so
// work must be safe to repeat: a duplicate key then says that an earlier try did commit.
func (l *ledger) write(work func() error, record func(rows map[ledgerKey]ledgerRow)) error {
	const duplicateKey, patience = 1062, 2 * time.Minute
	began := time.Now()
	for retried := false; ; retried = true {
		err := work()
		duplicate := dialect.MySQLNumber(err) == duplicateKey
		if err == nil || duplicate && retried {
			break
		}
		if duplicate || time.Since(began) > patience {
			return err
		}
		l.retries.Add(1)
		time.Sleep(50 * time.Millisecond)
	}
	l.writes.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longestWrite = max(l.longestWrite, time.Since(began))
	record(l.rows)
	return nil
}

// repeat runs each round again and again, until stop is called. A round that has begun is finished.
func repeat(t *testing.T, rounds ...func(context.Context) error) (stop func()) {
	t.Helper()
	var stopping atomic.Bool
	var group errgroup.Group
	ctx := context.WithoutCancel(t.Context())
	for _, round := range rounds {
		group.Go(func() error {
			for !stopping.Load() {
				if err := round(ctx); err != nil {
					return err
				}
				time.Sleep(150 * time.Millisecond) // leave the cores to Vitess
			}
			return nil
		})
	}
	stop = sync.OnceFunc(func() {
		stopping.Store(true)
		if err := group.Wait(); err != nil {
			t.Errorf("a writer failed: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// startWriters runs three instances of an application, each with a lease from the same database.
func (l *ledger) startWriters(t *testing.T, db *testdb.DB) (stop func()) {
	t.Helper()
	var rounds []func(context.Context) error
	var release []func() error
	for range 3 {
		gen := leaseFrom(t, db)
		w := &shopWriter{
			ledger: l, db: db,
			customers: openTable[testshop.Customer](t, db, "customers", gen),
			orders:    openTable[testshop.Order](t, db, "orders", gen),
			items:     openTable[testshop.Item](t, db, "items", gen),
		}
		rounds = append(rounds, w.round)
		release = append(release, gen.Close)
	}
	stopRounds := repeat(t, rounds...)
	return func() {
		stopRounds()
		for _, closeGenerator := range release {
			expect.NoError(t, closeGenerator())
		}
	}
}

type shopWriter struct {
	*ledger
	db        *testdb.DB
	customers *sqltypes.Table[testshop.Customer, sqltypes.ID]
	orders    *sqltypes.Table[testshop.Order, sqltypes.ID]
	items     *sqltypes.Table[testshop.Item, sqltypes.ID]
	placed    []testshop.Order
	newest    testshop.Item
}

// round adds a customer and an order, changes an earlier order, and sometimes deletes an item.
func (w *shopWriter) round(ctx context.Context) error {
	for _, step := range []func(context.Context) error{w.placeOrder, w.changeOrder, w.dropItem} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *shopWriter) placeOrder(ctx context.Context) error {
	customer := testshop.Customer{Name: "ledger"}
	err := w.write(func() error { return w.customers.Insert(ctx, &customer) }, func(rows map[ledgerKey]ledgerRow) {
		rows[ledgerKey{"customers", customer.ID}] = ledgerRow{Customer: customer.ID}
	})
	if err != nil {
		return err
	}
	order := testshop.Order{CustomerID: customer.ID, Ref: fmt.Sprint("order ", len(w.placed))}
	item := testshop.Item{CustomerID: customer.ID}
	return w.write(func() error {
		tx, err := w.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // the error that led here is the one to report
		if err := w.orders.With(tx).Insert(ctx, &order); err != nil {
			return err
		}
		item.OrderID = order.ID
		if err := w.items.With(tx).Insert(ctx, &item); err != nil {
			return err
		}
		return tx.Commit()
	}, func(rows map[ledgerKey]ledgerRow) {
		rows[ledgerKey{"orders", order.ID}] = ledgerRow{Customer: customer.ID}
		rows[ledgerKey{"items", item.ID}] = ledgerRow{customer.ID, int64(order.ID)}
		w.placed = append(w.placed, order)
		w.newest = item
	})
}

// changeOrder finds the order by its reference. If a move had lost it, the upsert would give another ID.
func (w *shopWriter) changeOrder(ctx context.Context) error {
	placed := w.placed[rand.IntN(len(w.placed))]
	changed := testshop.Order{CustomerID: placed.CustomerID, Ref: placed.Ref, Cents: rand.Int64N(1_000_000)}
	err := w.write(func() error {
		_, err := w.orders.Upsert(ctx, &changed, sqltypes.Conflict{On: []string{"customer_id", "ref"}})
		return err
	}, func(rows map[ledgerKey]ledgerRow) {
		rows[ledgerKey{"orders", placed.ID}] = ledgerRow{placed.CustomerID, changed.Cents}
	})
	if err == nil && changed.ID != placed.ID {
		return fmt.Errorf("the upsert of order %d gave the ID %d", placed.ID, changed.ID)
	}
	return err
}

func (w *shopWriter) dropItem(ctx context.Context) error {
	if rand.IntN(4) > 0 {
		return nil
	}
	return w.write(func() error {
		_, err := w.db.ExecContext(ctx, "DELETE FROM items WHERE id = ? AND customer_id = ?", w.newest.ID, w.newest.CustomerID)
		return err
	}, func(rows map[ledgerKey]ledgerRow) { delete(rows, ledgerKey{"items", w.newest.ID}) })
}
