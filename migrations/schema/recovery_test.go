package schema_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

// ownServer is a server with the binary log on, which a test may crash, dump and restore.
type ownServer struct {
	*testserver.Server
	db *testdb.DB
}

// In each case the clock is an hour behind the last ID, so only a counter that was kept can prevent a repeat.
func TestCrashesAndDumps(t *testing.T) {
	for _, target := range testdb.Servers {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			options := testserver.Options{Durable: true}
			if target == testserver.MariaDB {
				options.Settings = []string{"log-bin=binlog"}
			}
			db, server := testdb.Private(t, target, options)
			db.SetMaxIdleConns(0) // none outlives a restart
			s := ownServer{server, db}
			newOrders(t, db, twitter)
			db.Must(t, insertOrder)
			stepClockBack(t, db, time.Hour)

			t.Run("crash", func(t *testing.T) { s.restart(t, server.Crash, false) })
			t.Run("crash after maintenance", func(t *testing.T) { s.restart(t, server.Crash, true) })
			t.Run("clean restart", func(t *testing.T) { s.restart(t, server.Stop, false) })
			t.Run("dump and restore", s.dumpAndRestore)
			t.Run("dump of the schema alone", s.dumpSchema)
			if db.Engine.IsMySQLFamily() {
				t.Run("binary log", s.binaryLog)
			}
		})
	}
}

func (s ownServer) restart(t *testing.T, end func(), rebuild bool) {
	t.Helper()
	s.db.Must(t, insertOrders(100))
	last := lastOrder(t, s.db)
	s.db.Must(t, "DELETE FROM orders") // as when the rows were in another table, or have been sent elsewhere
	if s.db.Engine.IsMySQLFamily() && rebuild {
		s.db.Must(t, "OPTIMIZE TABLE snowkey_counter")
	}
	end()
	if err := s.Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	if id := nextID(t, s.db); id <= last {
		t.Errorf("%d was committed, and then came %d", last, id)
	}
}

// clone dumps the database with the engine's own tools, and restores it under another name.
func (s ownServer) clone(t *testing.T, name string, withRows bool) *testdb.DB {
	t.Helper()
	s.db.Must(t, "CREATE DATABASE "+name)
	clone := s.db.As(t, s.db.DSN.WithDatabase(name))
	flags, schemaOnly := []string{"--routines"}, "--no-data"
	if s.db.Engine == dialect.Postgres {
		flags, schemaOnly = []string{"--no-owner", "--no-acl"}, "--schema-only"
	}
	if !withRows {
		flags = append(flags, schemaOnly)
	}
	path := filepath.Join(t.TempDir(), "dump.sql")
	if output, err := s.db.Dump(t, path, flags...).CombinedOutput(); err != nil {
		t.Fatalf("dump: %v\n%s", err, output)
	}
	script, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	restore := clone.Client(t)
	restore.Stdin = bytes.NewReader(script)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("restore: %v\n%s", err, output)
	}
	return clone
}

func (s ownServer) dumpAndRestore(t *testing.T) {
	s.db.Must(t, insertOrders(100))
	last := lastOrder(t, s.db)
	clone := s.clone(t, "restored", true)
	clone.Must(t, "DELETE FROM orders")
	app := clone.NewUser(t, "GRANT INSERT ON orders TO {user}")
	app.Must(t, insertOrder)
	if id := lastOrder(t, clone); id <= last || decode(t, twitter, id).Node != 5 {
		t.Errorf("the dump reached %d, and then came %d", last, id)
	}

	install(t, clone, 20, 29)
	app.Must(t, insertOrder)
	cloned, original := decode(t, twitter, lastOrder(t, clone)), decode(t, twitter, nextID(t, s.db))
	if cloned.Node != 20 || original.Node != 5 {
		t.Errorf("after the clone moved, it gave %+v, and the original %+v", cloned, original)
	}
}

func (s ownServer) dumpSchema(t *testing.T) {
	shard := s.clone(t, "shard", false)
	wantFailure(t, shard, insertOrder, "no node range")
	install(t, shard, 30, 39)
	shard.Must(t, insertOrder)
	if parts := decode(t, twitter, lastOrder(t, shard)); parts.Node != 30 {
		t.Errorf("got %+v", parts)
	}
}

func (s ownServer) binaryLog(t *testing.T) {
	statementBased := s.db.Session(t)
	statementBased.Must(t, "SET binlog_format = 'STATEMENT'")
	wantFailure(t, statementBased, insertOrder, "set binlog_format to ROW or MIXED")

	// A replica must be sent the row, since it would draw another ID if it ran the statement.
	mixed := s.db.Session(t)
	mixed.Must(t, "SET binlog_format = 'MIXED'")
	mixed.Must(t, "INSERT INTO orders (reference) VALUES (987654321)")
	logs, _ := filepath.Glob(filepath.Join(s.DataDir(), "binlog.0*"))
	log, err := os.ReadFile(logs[len(logs)-1])
	if err != nil {
		t.Fatal(err)
	}
	if id := lastOrder(t, s.db); !bytes.Contains(log, binary.LittleEndian.AppendUint64(nil, uint64(id))) {
		t.Errorf("the binary log does not hold ID %d", id)
	}

	s.db.Must(t, "CREATE DATABASE unprivileged")
	s.db.Must(t, "SET GLOBAL log_bin_trust_function_creators = 0")
	owner := s.db.As(t, s.db.DSN.WithDatabase("unprivileged")).NewUser(t, "GRANT ALL ON unprivileged.* TO {user}")
	err = schema.Install(t.Context(), owner.DB, schema.NodeRange(0, 3))
	if err == nil || !strings.Contains(err.Error(), option.LeasesOnly) {
		t.Errorf("without SUPER, Install gave %v", err)
	}
	install(t, owner, 0, 3, schema.LeasesOnly())
	s.db.Must(t, "SET GLOBAL log_bin_trust_function_creators = 1")
	newOrders(t, owner, twitter)
	owner.Must(t, insertOrder)
}
