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
	"github.com/snowkey-go/snowkey/internal/testdb"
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
	"REPLACE INTO orders (id, account_id) VALUES (#, #)",
	"UPDATE accounts SET balance = balance + ~, last_order = # WHERE id = #",
	"UPDATE accounts SET handle = # WHERE id = #",
	"UPDATE accounts SET id = # WHERE id = #",
	"UPDATE orders SET id = # WHERE id = #",
	"UPDATE orders SET id = # WHERE id = #",
	"UPDATE orders SET total = total + 1, account_id = # WHERE id = #",
	"UPDATE items SET quantity = quantity + 1 WHERE order_id = #",
	"UPDATE items SET order_id = #, line = ~ WHERE order_id = # AND line = 1",
	"UPDATE IGNORE accounts SET handle = #, last_order = # WHERE id = #",
	"UPDATE IGNORE orders SET id = # WHERE id = #",
	"DELETE FROM items WHERE order_id = # AND line = 0",
	"DELETE FROM orders WHERE id = #",
	"DELETE FROM accounts WHERE id = #",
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
	stop    context.CancelFunc
	running sync.WaitGroup

	entries                      [writerCount][]entry
	commits, deadlocks, timeouts atomic.Int64
}

func startWriters(t *testing.T, db *testdb.DB, rest time.Duration) *ledger {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	l := &ledger{db: db, stop: stop}
	application := db.As(t, db.DSN)
	application.SetMaxIdleConns(writerCount)
	t.Cleanup(l.running.Wait)
	for writer := range writerCount {
		l.running.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for ; ctx.Err() == nil; time.Sleep(rest) {
				statements := []string{randomWrite(random, writer), randomWrite(random, writer)}
				if err := l.commit(ctx, application, writer, statements); err != nil {
					t.Errorf("the application met %v in %q", err, statements)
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
	await(t, "the writers", func() bool { return l.commits.Load() >= enough || t.Failed() })
}

func randomWrite(random *rand.Rand, writer int) string {
	var statement strings.Builder
	for _, c := range writes[random.IntN(len(writes))] {
		switch c {
		case '#':
			fmt.Fprint(&statement, writerCount*(1+random.IntN(999))+writer)
		case '~':
			fmt.Fprint(&statement, random.IntN(5))
		default:
			statement.WriteRune(c)
		}
	}
	return statement.String()
}

// commit runs a transaction until it passes, as an application should. Stopping never cuts one short.
func (l *ledger) commit(stopped context.Context, db *testdb.DB, writer int, statements []string) error {
	for {
		entries, err := transact(context.WithoutCancel(stopped), db, statements)
		switch dialect.MySQLNumber(err) {
		case 1213, 1467: // MariaDB gives the second for a deadlock on a table's AUTO_INCREMENT lock
			l.deadlocks.Add(1)
		case 1205:
			l.timeouts.Add(1)
			time.Sleep(10 * time.Millisecond)
		default:
			l.entries[writer] = append(l.entries[writer], entries...)
			l.commits.Add(1)
			return err
		}
	}
}

func transact(ctx context.Context, db *testdb.DB, statements []string) ([]entry, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	// The snapshot starts here, at a table that no step locks.
	if _, err := tx.ExecContext(ctx, "SELECT * FROM snowkey_migrations"); err != nil {
		return nil, err
	}
	var entries []entry
	for _, statement := range statements {
		e, err := execute(ctx, tx, statement)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, tx.Commit()
}

// execute counts a broken constraint as an outcome. An entry has the generated key in place of a NULL.
func execute(ctx context.Context, tx *sql.Tx, statement string) (entry, error) {
	result, err := tx.ExecContext(ctx, statement)
	if number := dialect.MySQLNumber(err); slices.Contains([]int{1062, 1451, 1452, 1761, 3819, 4025}, number) {
		return entry{statement, outcome{Error: number}}, nil
	} else if err != nil {
		return entry{}, err
	}
	id, _ := result.LastInsertId() // the driver returns no error from these
	rows, _ := result.RowsAffected()
	return entry{strings.Replace(statement, "(NULL,", fmt.Sprintf("(%d,", id), 1), outcome{Rows: rows}}, nil
}

// verify stops the writers, and replays their ledger in a database that is widened by hand and never migrated.
// Every statement must have the same outcome there, and every table the same rows.
func (l *ledger) verify(t *testing.T) {
	t.Helper()
	l.awaitCommits(t)
	l.stop()
	l.running.Wait()
	t.Logf("%d commits met %d deadlocks and %d lock timeouts", l.commits.Load(), l.deadlocks.Load(), l.timeouts.Load())

	control := testdb.New(t, l.db.Target)
	control.Script(t, regexp.MustCompile(`\bINT\b( UNSIGNED)?`).ReplaceAllString(testdata(t, "ledger.sql"), "BIGINT"))
	tx, err := control.BeginTx(t.Context(), nil)
	must(t, err)
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	for _, seen := range slices.Concat(l.entries[:]...) {
		replayed, err := execute(t.Context(), tx, seen.statement)
		must(t, err)
		same(t, "the outcome of "+seen.statement, replayed.outcome, seen.outcome)
	}
	must(t, tx.Commit())
	for _, query := range []string{
		"SELECT * FROM accounts ORDER BY id", "SELECT * FROM orders ORDER BY id",
		"SELECT * FROM items ORDER BY order_id, line", "SELECT entry FROM audit ORDER BY entry",
	} {
		same(t, query, rowsOf(t, control, query), rowsOf(t, l.db, query))
	}
}
