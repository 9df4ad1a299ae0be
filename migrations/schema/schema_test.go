package schema_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// purposes describes the table of nodes, like "0:database 1:lease".
func purposes(t *testing.T, db *testdb.DB) string {
	t.Helper()
	var nodes []string
	for _, n := range snapshot(t, db).Nodes {
		nodes = append(nodes, fmt.Sprintf("%d:%s", n.Node, n.Purpose))
	}
	return strings.Join(nodes, " ")
}

// startTwenty starts twenty instances at once, each with a pool of one connection, as a deployment would.
func startTwenty(t *testing.T, db *testdb.DB) {
	t.Helper()
	pools := make([]*testdb.DB, 20)
	for i := range pools {
		pools[i] = db.Session(t)
	}
	var instances sync.WaitGroup
	for _, pool := range pools {
		instances.Go(func() {
			if err := schema.Install(t.Context(), pool.DB, schema.NodeRange(0, 31)); err != nil {
				t.Error(err)
				return
			}
			gen, err := idgen.Lease(t.Context(), sqllease.New(pool.DB))
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { _ = gen.Close() })
		})
	}
	instances.Wait()
	state := snapshot(t, db)
	held := 0
	for _, n := range state.Nodes {
		if n.Holder != "" {
			held++
		}
	}
	if len(state.Nodes) != 32 || held != 20 || db.Engine != dialect.SQLite && state.Nodes[0].Version != 0 {
		t.Errorf("the nodes are %v", state.Nodes)
	}
}

func TestTwentyInstancesAtOnce(t *testing.T) {
	each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		if db.Engine == dialect.Postgres {
			db = db.As(t, db.DSN.WithParam("default_transaction_isolation", "serializable"))
		}
		startTwenty(t, db)
	})
	t.Run("pgbouncer", func(t *testing.T) { startTwenty(t, testdb.New(t, testserver.Postgres18).ThroughPgBouncer(t)) })
}

func TestTheGeneratorThroughPgBouncer(t *testing.T) {
	db := testdb.New(t, testserver.Postgres18)
	newOrders(t, db, twitter)
	pooled := db.ThroughPgBouncer(t)
	for range 20 {
		pooled.Must(t, insertOrders(20))
	}
	const locks = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database " +
		"WHERE locktype = 'advisory' AND datname = current_database()"
	if left := testdb.Value[int](t, db, locks); left != 0 {
		t.Errorf("%d advisory locks are left on the pooler's connections", left)
	}
}

func TestInstallOnlyReadsWhenThereIsNothingToChange(t *testing.T) {
	each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		install(t, db, 0, 3)
		install(t, db.NewUser(t, "GRANT SELECT ON "+name(db, "settings")+" TO {user}",
			"GRANT SELECT ON "+name(db, "migrations")+" TO {user}"), 0, 3)
	})
}

func TestInstallIntoASchemaThatAnAdministratorMade(t *testing.T) {
	each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		owner := db.NewUser(t, "CREATE SCHEMA snowkey AUTHORIZATION {user}")
		install(t, owner, 0, 3)
		nextID(t, db.NewUser(t))
	})
}

func TestRefusalsChangeNothing(t *testing.T) {
	each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		refuse := func(want error, nodes schema.Range, opts ...schema.Option) {
			t.Helper()
			if err := schema.Install(t.Context(), db.DB, nodes, opts...); !errors.Is(err, want) {
				t.Errorf("range %q gave %v, want %v", nodes, err, want)
			}
		}
		layout := func(text string) schema.Option { return schema.WithLayout(parseLayout(t, text)) }
		refuse(schema.ErrBadRange, schema.Range{})
		refuse(schema.ErrBadRange, schema.NodeRange(-1, 3))
		refuse(schema.ErrBadRange, schema.NodeRange(1000, 1024))
		refuse(schema.ErrBadRange, schema.NodeRange(0, 0), layout("mastodon"))
		refuse(idgen.ErrBeforeEpoch, schema.NodeRange(0, 3), layout("epoch=2999-01-01,time=41,node=10,sequence=12"))
		refuse(idgen.ErrLayoutEnded, schema.NodeRange(0, 3), layout("epoch=2001-01-01,time=30,node=10,sequence=12"))
		if applied, err := metadata.Applied(t.Context(), db, db.Engine, metadata.LeasesVersion); applied || err != nil {
			t.Fatalf("a refused request ran the migrations (%v)", err)
		}

		install(t, db, 0, 3, layout("instagram"), schema.LeasesOnly())
		before := purposes(t, db)
		gen, err := idgen.Lease(t.Context(), sqllease.New(db.DB))
		if err != nil {
			t.Fatal(err)
		}
		defer gen.Close()
		refuse(idgen.ErrLayoutMismatch, schema.NodeRange(0, 3), layout("twitter"))
		refuse(idgen.ErrLiveLease, schema.NodeRange(4, 7), schema.LeasesOnly())
		refuse(idgen.ErrLiveLease, schema.NodeRange(0, 7), schema.LeasesOnly())
		if s := snapshot(t, db); s.Layout.String() != "instagram" || s.LastNode != 3 || purposes(t, db) != before {
			t.Errorf("the settings became %+v", s)
		}
	})
}

func TestMovingTheRangeKeepsEveryRecord(t *testing.T) {
	each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		install(t, db, 1, 4)
		nextID(t, db)
		// Node 2 was released by a process whose clock ran ahead, and node 3's holder died long ago.
		ahead := time.Now().Add(time.Minute).Truncate(time.Millisecond)
		record := "UPDATE " + name(db, "nodes") + " SET version = 9, "
		db.Must(t, record+fmt.Sprintf("reserved_through_ms = %d WHERE node = 2", ahead.UnixMilli()))
		db.Must(t, record+"reserved_through_ms = 1700000000000, holder = 'gone' WHERE node = 3")
		db.Must(t, record+"purpose = 'from-a-later-release' WHERE node = 4")

		install(t, db, 2, 2)
		if got := purposes(t, db); got != "1:database 2:database 3:outside 4:from-a-later-release" {
			t.Errorf("the nodes are %s", got)
		}
		if parts := decode(t, twitter, nextID(t, db)); parts.Node != 2 || !parts.Time.After(ahead) {
			t.Errorf("node 2 was reserved through %s, and the generator gave %+v", ahead, parts)
		}

		install(t, db, 0, 5)
		if got := purposes(t, db); got != "0:database 1:database 2:database 3:lease 4:from-a-later-release 5:lease" {
			t.Errorf("the nodes are %s", got)
		}
		if n := snapshot(t, db).Nodes[3]; n.Version != 9 || n.ReservedThrough.UnixMilli() != 1700000000000 {
			t.Errorf("node 3 came back as %+v", n)
		}
	})
}

// Whichever comes first, a lease must never be left on a node outside the range.
func TestALeaseRacingAMove(t *testing.T) {
	each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		for first := int64(0); first < 40; first += 4 {
			install(t, db, first, first+1, schema.LeasesOnly())
			var mover sync.WaitGroup
			mover.Go(func() {
				err := schema.Install(t.Context(), db.DB, schema.NodeRange(first+2, first+3), schema.LeasesOnly())
				if err != nil && !errors.Is(err, idgen.ErrLiveLease) {
					t.Error(err)
				}
			})
			time.Sleep(time.Duration(first) * time.Millisecond / 2)
			gen, err := idgen.Lease(t.Context(), sqllease.New(db.DB))
			mover.Wait()
			if err != nil {
				t.Fatal(err)
			}
			if node, s := gen.Stats().Node, snapshot(t, db); node < s.FirstNode || node > s.LastNode {
				t.Errorf("node %d is held, and the range is %d-%d", node, s.FirstNode, s.LastNode)
			}
			if err := gen.Close(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAMoveDoesNotStallTheGeneratorBehindAnOpenTransaction(t *testing.T) {
	each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		newOrders(t, db, twitter)
		writer, admin := db.Session(t), db.Session(t)
		open, err := db.BeginTx(t.Context(), nil)
		expect.NoError(t, err)
		_, err = open.ExecContext(t.Context(), insertOrder)
		expect.NoError(t, err)
		if db.Engine == dialect.Postgres {
			writer.Must(t, "SET lock_timeout = '10s'")
		} else {
			writer.Must(t, "SET innodb_lock_wait_timeout = 10")
			admin.Must(t, "SET innodb_lock_wait_timeout = 77, sql_safe_updates = 1")
		}
		var mover sync.WaitGroup
		mover.Go(func() {
			if err := schema.Install(t.Context(), admin.DB, schema.NodeRange(20, 21)); err != nil {
				t.Error(err)
			}
		})
		for start := time.Now(); time.Since(start) < time.Second; time.Sleep(50 * time.Millisecond) {
			writer.Must(t, insertOrder)
		}
		if first := snapshot(t, db).FirstNode; first != 5 {
			t.Errorf("the range moved to %d while a transaction could still draw on node 5", first)
		}
		expect.NoError(t, open.Commit())
		mover.Wait()
		if db.Engine == dialect.Postgres {
			return
		}
		if timeout := testdb.Value[int](t, admin, "SELECT @@innodb_lock_wait_timeout"); timeout != 77 {
			t.Errorf("the session's lock timeout was left at %d", timeout)
		}
	})
}

func TestInstallRestoresFunctionsThatADumpLeftOut(t *testing.T) {
	each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		install(t, db, 0, 3)
		last := nextID(t, db)
		stepClockBack(t, db, time.Hour)
		for _, function := range []string{"next_id", "id_time", "min_id", "max_id"} {
			db.Must(t, "DROP FUNCTION "+name(db, function))
		}
		install(t, db, 0, 3)
		if id := nextID(t, db); id <= last {
			t.Errorf("after %d came %d", last, id)
		}
	})
}

func FuzzParseRange(f *testing.F) {
	for _, seed := range []string{"0-15", " 3 - 3 ", "0..7", "0–7", "7-3", "-1-3", "0-65536", "0-9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := schema.ParseRange(text)
		if err != nil {
			if !errors.Is(err, schema.ErrBadRange) {
				t.Errorf("%q gave %v", text, err)
			}
			return
		}
		if again, err := schema.ParseRange(r.String()); again != r || r.First() > r.Last() || r.Last()-r.First() > 65535 {
			t.Errorf("%q gave %s, which reads as %s (%v)", text, r, again, err)
		}
	})
}
