package indexstat_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

func TestPostgresIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		db.Script(t, "CREATE TABLE t (id int PRIMARY KEY) WITH (autovacuum_enabled = off); "+
			"INSERT INTO t SELECT generate_series(1, 1000)")
		const state = `SELECT concat_ws(' ', (SELECT count(*) FROM pg_extension), (SELECT count(*) FROM pg_namespace),
			(SELECT reltuples FROM pg_class WHERE relname = 't'))`
		before := testdb.Value[string](t, db, state)
		fill := primary(t, read(t, db, indexstat.Options{Leaves: true}), "t").FillPercent
		if fill.Accuracy != indexstat.Estimated {
			t.Errorf("with no extension allowed, fill is %v", fill)
		}
		// Several at once, as the simulator's shards are read.
		var group errgroup.Group
		for range 3 {
			group.Go(func() error {
				report, err := indexstat.Read(t.Context(), db.DB, indexstat.Options{Extensions: true, Leaves: true})
				if err == nil && (len(report.Notes) > 0 || len(report.Tables[0].Indexes[0].Leaves) != 3) {
					t.Errorf("got %+v", report)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
		if after := testdb.Value[string](t, db, state); after != before {
			t.Errorf("extensions, schemas and statistics went from %s to %s", before, after)
		}
	})
}

func TestPostgresNamesTheGrantsThatHelp(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.Postgres, func(t *testing.T, db *testdb.DB) {
		db.Script(t, "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1000)")
		user := db.NewUser(t)
		report := read(t, user, indexstat.Options{Extensions: true})
		if index := primary(t, report, "t"); index.Bytes.Accuracy != indexstat.Exact || index.FillPercent.Known() {
			t.Errorf("with no privileges: %+v", index)
		}
		remedy(t, report, "extensions could not be created")
		db.Script(t, remedy(t, report, "may not read every row"))
		fill := primary(t, read(t, user, indexstat.Options{}), "t").FillPercent
		if fill.Accuracy != indexstat.Estimated {
			t.Errorf("allowed to read: %v", fill)
		}
		db.Must(t, "CREATE EXTENSION pgstattuple")
		db.Script(t, remedy(t, read(t, user, indexstat.Options{}), "may not call pgstatindex"))
		if fill := primary(t, read(t, user, indexstat.Options{}), "t").FillPercent; fill.Accuracy != indexstat.Exact {
			t.Errorf("allowed to scan: %v", fill)
		}
	})
}

func TestLockedTableCostsOnlyItsOwnFigures(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.Servers, func(t *testing.T, db *testdb.DB) {
		t.Parallel()
		db.Script(t, "CREATE TABLE held (id int PRIMARY KEY); CREATE TABLE free (id int PRIMARY KEY); "+
			"INSERT INTO held VALUES (1); INSERT INTO free VALUES (1)")
		holder := db.As(t, db.DSN)
		holder.SetMaxOpenConns(1)
		lock := "LOCK TABLES held WRITE"
		if db.Engine == dialect.Postgres {
			lock = "LOCK TABLE held"
			tx, err := holder.BeginTx(t.Context(), nil)
			if err == nil {
				defer tx.Rollback() //nolint:errcheck // it wrote nothing
				_, err = tx.ExecContext(t.Context(), lock)
			}
			if err != nil {
				t.Fatal(err)
			}
		} else {
			holder.Must(t, lock)
		}
		for _, extensions := range []bool{false, true} { // with them, all of it is one transaction
			report := read(t, db, indexstat.Options{Extensions: extensions})
			remedy(t, report, "holds a lock")
			if primary(t, report, "held").FillPercent.Known() || !primary(t, report, "free").FillPercent.Known() {
				t.Errorf("got %+v", report)
			}
		}
	})
}

func TestBadCallsFail(t *testing.T) {
	t.Parallel()
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		if report := read(t, db, indexstat.Options{}); len(report.Tables) != 0 {
			t.Errorf("an empty database has %+v", report.Tables)
		}
		if _, err := indexstat.Read(t.Context(), db.DB, indexstat.Options{Tables: []string{"nope"}}); !errors.Is(err,
			indexstat.ErrNoTable) {
			t.Errorf("a missing table: %v", err)
		}
		for _, options := range []indexstat.Options{{ScanLimit: -1}, {Timeout: -time.Second}} {
			if _, err := indexstat.Read(t.Context(), db.DB, options); err == nil {
				t.Errorf("%+v was accepted", options)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := indexstat.Read(ctx, db.DB, indexstat.Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: %v", err)
		}
	})
}
