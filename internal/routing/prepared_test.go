package routing_test

import (
	"runtime"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testshop"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestStatementsArePreparedOnceAndClosedWithTheirView(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, testshop.Shards{}.With(t, db).Set(t.Context(), testshop.Tables))
		count := func(session *testdb.DB, counter string) (n int) {
			expect.NoError(t, session.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE '"+counter+"'").Scan(&counter, &n))
			return n
		}
		for parameter, want := range map[string]int{"interpolateParams=false": 1, "interpolateParams=true": 0} {
			session := db.Session(t, parameter)
			id := sqltypes.ID(1 + want)
			app := testshop.Shards{session}.Start(t, 100+int64(want))
			before := count(session, "Com_stmt_prepare")
			for range 5 {
				expect.NoError(t, app.Customers.Insert(t.Context(), &testshop.Customer{}))
			}
			expect.Same(t, "statements prepared under "+parameter, want, count(session, "Com_stmt_prepare")-before)
			expect.NoError(t, app.Customers.Insert(t.Context(), &testshop.Customer{ID: id}))
			expect.Eventually(t, "a get to need no preparing", func() bool {
				before := count(session, "Com_stmt_prepare")
				customer, err := app.Customers.Get(t.Context(), id)
				expect.NoError(t, err)
				expect.Same(t, "got", id, customer.ID)
				return count(session, "Com_stmt_prepare") == before
			})
			expect.Eventually(t, "the statements to be closed", func() bool {
				runtime.GC()
				return count(session, "Com_stmt_close") == count(session, "Com_stmt_prepare")
			})
		}
		expect.Same(t, "customers", 12, testdb.Value[int](t, db, "SELECT count(*) FROM customers"))
	})
}

func TestAKeptInsertOutlivesANewTrigger(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, testshop.Shards{}.With(t, db).Set(t.Context(), testshop.Tables))
		app := testshop.Shards{db.Session(t)}.Start(t, 100)
		db.Must(t, "CREATE TABLE audit (id bigint)")
		for _, change := range []string{
			"DO 0",
			"CREATE TRIGGER audited AFTER INSERT ON customers FOR EACH ROW INSERT INTO audit VALUES (NEW.id)",
			"DO 0",
		} {
			// MariaDB misses a trigger that is dated before the statement, as one is that has waited for its lock.
			db.Script(t, "SET timestamp = 1000000000; "+change)
			expect.NoError(t, app.Customers.Insert(t.Context(), &testshop.Customer{}))
		}
		expect.Same(t, "customers", 3, testdb.Value[int](t, db, "SELECT count(*) FROM customers"))
		expect.Same(t, "audited", 2, testdb.Value[int](t, db, "SELECT count(*) FROM audit"))
	})
}
