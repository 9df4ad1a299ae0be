package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/migrations"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

const writerCount = 4

// In a write, each # is a key of the writer's own, and each ~ a small number. Many fail or find no row, and
// must do just the same where nothing is being migrated.
var writes = []string{
	"INSERT INTO accounts (id, sponsor_id, handle) VALUES (#, #, #)",
	"INSERT INTO accounts (id, handle) VALUES (#, NULL) ON DUPLICATE KEY UPDATE balance = ~",
	"INSERT INTO orders (id, account_id) VALUES (#, #)",
	"INSERT INTO orders (id, account_id) VALUES (#, #)",
	"INSERT INTO orders (id, account_id) VALUES (NULL, #)",
	"INSERT INTO items VALUES (#, ~, ~)",
	replace,
	"UPDATE accounts SET balance = balance + ~, last_order = # WHERE id = #",
	"UPDATE accounts SET handle = # WHERE id = #",
	"UPDATE accounts SET id = # WHERE id = #",
	"UPDATE orders SET id = # WHERE id = #",
	"UPDATE orders SET id = # WHERE id = #",
	"UPDATE orders SET total = total + 1, account_id = # WHERE id = #",
	"UPDATE items SET quantity = quantity + 1 WHERE order_id = #",
	"UPDATE items SET order_id = #, line = ~ WHERE order_id = # AND line = 1",
	"UPDATE IGNORE accounts SET handle = #, last_order = # WHERE id = #",
	ignoredRekey,
	"DELETE FROM items WHERE order_id = # AND line = 0",
	"DELETE FROM orders WHERE id = #",
	"DELETE FROM accounts WHERE id = #",
}

const (
	replace      = "REPLACE INTO orders (id, account_id) VALUES (#, #)"
	ignoredRekey = "UPDATE IGNORE orders SET id = # WHERE id = #"
)

// writesOn leaves out what corrupts the tables themselves: see [TestACascadeThatTheServerGetsWrongStopsTheSwap].
// It also leaves out what stops a replica, with or without a migration.
func writesOn(t *testing.T, db *testdb.DB) []string {
	t.Helper()
	if db.Target != testserver.MySQL96 {
		return writes
	}
	replicates := testdb.Value[bool](t, db, "SELECT @@log_bin")
	return slices.DeleteFunc(slices.Clone(writes), func(w string) bool { return w == ignoredRekey || w == replace && replicates })
}

// entry is a statement of an acknowledged transaction, and what the server said to it.
type entry struct {
	statement string
	outcome   outcome
}

type outcome struct {
	Rows  int64
	Error int
}

// ledger is an application at work on testdata/ledger.sql.
type ledger struct {
	db      *testdb.DB
	plan    *migrations.Plan
	stop    context.CancelFunc
	running sync.WaitGroup

	entries          [writerCount][]entry
	commits, retries atomic.Int64
	// renumbered holds the old and new IDs of the orders that down has given small keys.
	renumbered [][]string
}

// startWriters fails the test on any error that the plan does not foretell.
func startWriters(t *testing.T, db *testdb.DB, m migration, rest time.Duration) *ledger {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	l := &ledger{db: db, plan: m.Plan, stop: stop}
	patterns := writesOn(t, db)
	var clients [writerCount]*client
	for writer := range clients {
		clients[writer] = newClient(t, db, habit(writer%3))
	}
	t.Cleanup(l.running.Wait)
	for writer, c := range clients {
		l.running.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for ; ctx.Err() == nil; time.Sleep(rest) {
				transaction := []change{randomChange(random, patterns, writer), randomChange(random, patterns, writer)}
				// Stopping never cuts a transaction short.
				if err := l.commit(context.WithoutCancel(ctx), c, writer, transaction); err != nil {
					t.Errorf("the application, with %s statements, met %v in %v", c.habit, err, transaction)
					return
				}
			}
		})
	}
	l.awaitCommits(t)
	return l
}

func (l *ledger) awaitCommits(t *testing.T) {
	t.Helper()
	enough := l.commits.Load() + 20
	expect.Eventually(t, "the writers", func() bool { return l.commits.Load() >= enough || t.Failed() })
}

// change is a statement with placeholders, and their values.
type change struct {
	statement string
	values    []any
}

func (c change) String() string {
	return fmt.Sprintf(strings.ReplaceAll(c.statement, "?", "%d"), c.values...)
}

func randomChange(random *rand.Rand, patterns []string, writer int) change {
	pattern := patterns[random.IntN(len(patterns))]
	c := change{statement: strings.NewReplacer("#", "?", "~", "?").Replace(pattern)}
	for _, mark := range pattern {
		switch mark {
		case '#':
			c.values = append(c.values, writerCount*(1+random.IntN(999))+writer)
		case '~':
			c.values = append(c.values, random.IntN(5))
		}
	}
	return c
}

// commit runs a transaction until it passes, as an application should.
func (l *ledger) commit(ctx context.Context, c *client, writer int, transaction []change) error {
	for {
		entries, err := c.transact(ctx, transaction)
		if err != nil && enginetest.Foretells(l.plan, err) {
			l.retries.Add(1)
			time.Sleep(time.Duration(rand.IntN(10)) * time.Millisecond)
			continue
		}
		l.entries[writer] = append(l.entries[writer], entries...)
		l.commits.Add(1)
		return err
	}
}

// habit is how a client sends its statements.
type habit int

const (
	kept  habit = iota // prepared once, for the life of the connection
	fresh              // prepared for each use
	plain              // as text
)

func (h habit) String() string { return [...]string{"kept", "fresh", "plain"}[h] }

// client is one connection of the application's.
type client struct {
	conn     *sql.Conn
	habit    habit
	prepared map[string]*sql.Stmt
}

func newClient(t *testing.T, db *testdb.DB, h habit) *client {
	t.Helper()
	conn, err := db.Session(t).Conn(t.Context())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &client{conn, h, map[string]*sql.Stmt{}}
}

func (c *client) send(ctx context.Context, ch change) (result sql.Result, err error) {
	switch c.habit {
	case plain:
		return c.conn.ExecContext(ctx, ch.String())
	case fresh:
		return c.conn.ExecContext(ctx, ch.statement, ch.values...)
	default:
		if c.prepared[ch.statement] == nil {
			if c.prepared[ch.statement], err = c.conn.PrepareContext(ctx, ch.statement); err != nil {
				return nil, err
			}
		}
		return c.prepared[ch.statement].ExecContext(ctx, ch.values...)
	}
}

func (c *client) transact(ctx context.Context, transaction []change) ([]entry, error) {
	defer c.conn.ExecContext(ctx, "ROLLBACK") //nolint:errcheck // it does nothing after a commit
	// The snapshot starts here, at a table that no step locks.
	for _, statement := range []string{"BEGIN", "SELECT * FROM snowkey_migrations"} {
		if _, err := c.conn.ExecContext(ctx, statement); err != nil {
			return nil, err
		}
	}
	var entries []entry
	for _, ch := range transaction {
		e, err := c.execute(ctx, ch)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	_, err := c.conn.ExecContext(ctx, "COMMIT")
	return entries, err
}

// execute counts a broken constraint as an outcome. An entry has the generated key in place of a NULL.
func (c *client) execute(ctx context.Context, ch change) (entry, error) {
	result, err := c.send(ctx, ch)
	if number := dialect.MySQLNumber(err); slices.Contains([]int{1062, 1451, 1452, 1761, 3819, 4025}, number) {
		return entry{ch.String(), outcome{Error: number}}, nil
	} else if err != nil {
		return entry{}, err
	}
	id, _ := result.LastInsertId() // the driver returns no error from these
	rows, _ := result.RowsAffected()
	return entry{strings.Replace(ch.String(), "(NULL,", fmt.Sprintf("(%d,", id), 1), outcome{Rows: rows}}, nil
}

// verify stops the writers, and replays their ledger in a database that is widened by hand and never migrated.
// Every statement must have the same outcome there, and every table the same rows.
func (l *ledger) verify(t *testing.T) {
	t.Helper()
	l.awaitCommits(t)
	l.stop()
	l.running.Wait()
	t.Logf("%d commits took %d retries", l.commits.Load(), l.retries.Load())

	control := testdb.New(t, l.db.Target)
	control.Script(t, regexp.MustCompile(`\bINT\b`).ReplaceAllString(enginetest.Testdata(t, "ledger.sql"), "BIGINT"))
	replayer := newClient(t, control, plain)
	_, err := replayer.send(t.Context(), change{statement: "BEGIN"})
	expect.NoError(t, err)
	for _, seen := range slices.Concat(l.entries[:]...) {
		replayed, err := replayer.execute(t.Context(), change{statement: seen.statement})
		expect.NoError(t, err)
		expect.Same(t, "the outcome of "+seen.statement, replayed.outcome, seen.outcome)
	}
	_, err = replayer.send(t.Context(), change{statement: "COMMIT"})
	expect.NoError(t, err)
	for _, ids := range l.renumbered {
		control.Must(t, "UPDATE orders SET id = "+ids[1]+" WHERE id = "+ids[0])
	}
	for _, query := range []string{
		"SELECT * FROM accounts ORDER BY id", "SELECT * FROM orders ORDER BY id",
		"SELECT * FROM items ORDER BY order_id, line", "SELECT entry FROM audit ORDER BY entry",
	} {
		expect.Same(t, query, enginetest.Rows(t, control, query), enginetest.Rows(t, l.db, query))
	}
}
