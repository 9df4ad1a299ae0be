package shardsim_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/shardsim"
)

// isolated returns a database on which no other test's run can be seen: MySQL's schemas are the whole server's.
func isolated(t *testing.T, target testdb.Target) *testdb.DB {
	t.Helper()
	if !target.Engine().IsMySQLFamily() {
		return testdb.New(t, target)
	}
	db, _ := testdb.Private(t, target, testserver.Options{})
	return db
}

func TestRunLeavesNothingBehind(t *testing.T) {
	for _, target := range []testdb.Target{testserver.Postgres18, testserver.MariaDB, testserver.SQLite} {
		t.Run(string(target), func(t *testing.T) {
			db := isolated(t, target)
			config := on(t, db, shardsim.Config{Keys: []shardsim.Key{shardsim.Offset}, Rows: 100})
			if db.Engine != dialect.SQLite {
				db.Must(t, "CREATE SCHEMA snowkey_sim_mine")
			}
			before := simulatorSpaces(t, db, config)
			assertAsBefore := func(when string) {
				t.Helper()
				if after := simulatorSpaces(t, db, config); !slices.Equal(after, before) {
					t.Errorf("%s there is %v, and before there was %v", when, after, before)
				}
			}
			run(t, config)
			assertAsBefore("after a run")

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			config.Rows, config.Keep = 100_000_000, true
			config.Progress = func(_ shardsim.Scenario, done, _ int64) {
				if done > 0 {
					cancel()
				}
			}
			if _, err := shardsim.Run(ctx, config); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled run gave %v", err)
			}
			assertAsBefore("after a cancelled run")
		})
	}
}

func TestOffsetsDoNotLeakIntoThePool(t *testing.T) {
	testdb.Each(t, testdb.MySQLFamily, func(t *testing.T, db *testdb.DB) {
		db.SetMaxOpenConns(2)
		run(t, on(t, db, shardsim.Config{Keys: []shardsim.Key{shardsim.Offset}, Shards: 2, Rows: 10}))
		if step := testdb.Value[int](t, db, "SELECT @@auto_increment_increment"); step != 1 {
			t.Errorf("the pool now counts by %d", step)
		}
	})
}

func TestShardsAreDealtToServersInTurn(t *testing.T) {
	first, second := testdb.New(t, testserver.Postgres18), testdb.New(t, testserver.Postgres18)
	config := shardsim.Config{Servers: []*sql.DB{first.DB, second.DB}, Shards: 3, Rows: 300, Repeat: 1, Keep: true}
	report := run(t, config)
	tables := find(t, report.Results, shardsim.Snowflake, "").Tables
	var rows int
	for i, db := range []*testdb.DB{first, second, first} {
		rows += testdb.Value[int](t, db, "SELECT count(*) FROM "+tables[i])
	}
	if rows != 300 || len(simulatorSpaces(t, second, config)) != 1 {
		t.Errorf("the servers hold %d rows, and the second has %v", rows, simulatorSpaces(t, second, config))
	}

	config.Servers[1] = testdb.New(t, testserver.MySQL).DB
	if _, err := shardsim.Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "server 2 is MySQL") {
		t.Errorf("mixed engines gave %v", err)
	}
}

func TestAnOrdinaryAccountIsToldTheGrantAndThenGetsEstimates(t *testing.T) {
	testdb.Each(t, []testdb.Target{testserver.Postgres18, testserver.MySQL}, func(t *testing.T, db *testdb.DB) {
		name := db.Engine.Quote(db.DSN.Database())
		little, enough := "GRANT CONNECT ON DATABASE "+name, "GRANT CREATE ON DATABASE "+name
		if db.Engine == dialect.MySQL {
			little, enough = "GRANT SELECT ON "+name+".*", "GRANT ALL ON `snowkey\\_sim\\_%`.*"
		}
		config := shardsim.Config{
			Scenarios: []shardsim.Scenario{shardsim.Compare, shardsim.Cache},
			Keys:      []shardsim.Key{shardsim.Offset}, Shards: 2, Rows: 4000,
		}
		_, err := shardsim.Run(t.Context(), on(t, db.NewUser(t, little+" TO {user}"), config))
		if err == nil || !strings.Contains(err.Error(), enough[:len("GRANT CREATE ON")]) {
			t.Errorf("without the privilege: %v", err)
		}
		report := run(t, on(t, db.NewUser(t, little+" TO {user}", enough+" TO {user}"), config))
		if r := report.Results[0]; r.Exact || r.IndexBytes == nil || len(report.Notes) == 0 {
			t.Errorf("the result is %+v, with the notes %q", r, report.Notes)
		}
	})
}

func TestBadConfigurationsAreRefusedByName(t *testing.T) {
	narrow := testdb.New(t, testserver.SQLite).DB
	narrow.SetMaxOpenConns(3)
	for want, config := range map[string]shardsim.Config{
		`there is no key "ulid"; choose from auto,`: {Keys: []shardsim.Key{"ulid"}},
		"the key auto is named twice":               {Keys: []shardsim.Key{"auto", "auto"}},
		`there is no scenario "x"`:                  {Scenarios: []shardsim.Scenario{"x"}},
		"shards must be from 1 to 64, not 65":       {Shards: 65},
		"rows must be from 1":                       {Rows: -1},
		"nodes must be from 1 to 1024":              {Nodes: 1025},
		"rate must be":                              {Rate: -5},
		"skew must be from 0s":                      {Skew: -time.Second},
		"row bytes must be":                         {RowBytes: 4001},
		"indexes must be from 0 to 8":               {Indexes: 9},
		"repeat must be":                            {Repeat: 101},
		"can be kept":                               {Keep: true, Scenarios: []shardsim.Scenario{shardsim.Grow}},
		"2 servers for 1 shards":                    {Shards: 1, Servers: []*sql.DB{narrow, narrow}},
		"a server is nil":                           {Servers: []*sql.DB{nil}},
		"raise SetMaxOpenConns":                     {Servers: []*sql.DB{narrow}},
		"server 1 is SQLite":                        {Shards: 1, Servers: []*sql.DB{narrow}},
		"make a directory":                          {Dir: t.TempDir() + "/missing"},
	} {
		if _, err := shardsim.Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
