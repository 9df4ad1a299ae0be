//go:build vitess

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
	"github.com/snowkey-go/snowkey/sqltypes"
)

var runbookBlock = regexp.MustCompile("(?s)```(sql|console)\n(.*?)```")

// runbook is the state of one run of the steps in the manual.
type runbook struct {
	cluster *testserver.Vitess
	server  *testserver.Server
	old     *testdb.DB
	shop    *keyspace

	book        *ledger
	stopWriters func()
}

// The test types the page's commands. Where a step is in prose, it does what that says.
func TestVitessRunbook(t *testing.T) {
	page, err := os.ReadFile("../../docs/vitess.md")
	expect.NoError(t, err)
	_, text, _ := strings.Cut(string(page), "\n## From one MySQL server\n")
	// This vtgate gives a plain MySQL's version, as an operator may tell it to.
	r := &runbook{cluster: startVitess(t, "--mysql-server-version=8.4.2")}
	r.startOldServer(t)
	t.Chdir(t.TempDir())

	prose := map[string]func(*testing.T){
		"":                                   r.startCounting,
		"2. Make the IDs in the application": func(t *testing.T) { r.deploy(t, r.old) },
		"4. Start Vitess":                    r.startTablets,
		"6. Copy the tables":                 func(t *testing.T) { r.shop.waitForCopy(t, "move") },
		"7. Point the application at vtgate": func(t *testing.T) { r.deploy(t, r.shop.DB) },
		"8. Switch":                          r.switchBackAndForth,
	}
	commands := 0
	for step := range strings.SplitSeq(text, "\n### ") {
		title, _, _ := strings.Cut(step, "\n")
		began := time.Now()
		commands += r.follow(t, step)
		if do := prose[title]; do != nil {
			do(t)
			delete(prose, title)
		}
		t.Logf("%q took %s", title, time.Since(began).Round(time.Millisecond))
		r.book.waitForWrites(t)
	}
	expect.Same(t, "the steps in prose that were not found", 0, len(prose))
	expect.Same(t, "the commands that ran", strings.Count(text, "\n$ "), commands)

	r.shop.snowkey(t, "nodes").expect(t, exitDone, "3 held", "Generator:  none")
	r.shop.snowkey(t, "init", "--nodes", "0-255").expect(t, exitDone, "up to date")
	r.stopWriters()
	r.book.check(t, r.shop.shards)
	oldOrder := testdb.Value[int](t, r.shop.DB, "SELECT customer_id FROM orders WHERE id = 1")
	expect.Same(t, "the shards asked for an old order of a tenant", 1,
		len(r.shop.shardsReached(t, fmt.Sprint("SELECT * FROM orders WHERE id = 1 AND customer_id = ", oldOrder))))
	for _, shard := range r.shop.shards {
		expect.Same(t, "a shard's countries", []string{"Peru"}, testdb.Column[string](t, shard, "SELECT name FROM countries"))
	}
	testListensOnLoopbackAlone(t, r.shop)
}

// follow runs a step's blocks, and counts its commands.
func (r *runbook) follow(t *testing.T, step string) (commands int) {
	t.Helper()
	for _, block := range runbookBlock.FindAllStringSubmatch(step, -1) {
		if block[1] == "sql" {
			r.old.Script(t, block[2])
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(exchange, "\n")
			output := r.shell(t, command)
			for _, line := range steadyLines(shown) {
				if !slices.Contains(steadyLines(output), line) {
					t.Fatalf("%s did not print:\n%s\nIt printed:\n%s", command, line, output)
				}
			}
			commands++
		}
	}
	return commands
}

func (r *runbook) shell(t *testing.T, command string) string {
	t.Helper()
	const programs = `snowkey() { "$SNOWKEY" "$@"; }; vtctldclient() { "$VTCTLDCLIENT" "$@"; }; `
	self, err := os.Executable()
	expect.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", programs+command)
	cmd.Env = append(os.Environ(), asCommandVariable+"=1", "SNOWKEY="+self, "VTCTLDCLIENT="+r.cluster.Path("vtctldclient"),
		"MYSQL="+r.old.URL(), "VTGATE="+r.cluster.URL("shop"), "VTCTLD="+r.cluster.ControlAddress)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (r *runbook) startOldServer(t *testing.T) {
	t.Helper()
	var err error
	r.server, err = r.cluster.StartMySQL(t.Context())
	expect.NoError(t, err)
	testdb.Open(t, testserver.MySQL, r.server.URL).Must(t, "CREATE DATABASE store")
	r.old = testdb.Open(t, testserver.MySQL, r.server.URL+"store")
}

// startCounting fills the shop, and runs an application that leaves its keys to the server.
func (r *runbook) startCounting(t *testing.T) {
	r.old.Script(t, `INSERT INTO countries VALUES (1, 'Peru');
		INSERT INTO customers (name, country_id)
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT i, 1 FROM n;
		INSERT INTO orders (customer_id, ref, cents)
			SELECT id, ref, id FROM customers, (SELECT 'a' AS ref UNION SELECT 'b' UNION SELECT 'c') AS refs ORDER BY RAND(1);
		INSERT INTO items (customer_id, order_id) SELECT customer_id, id FROM orders ORDER BY RAND(2)`)
	r.book = newLedger(t, r.old)
	var orders int64
	r.stopWriters = repeat(t, func(ctx context.Context) error {
		orders++
		customer := sqltypes.ID(orders%1000 + 1)
		var id int64
		return r.book.write(func() error {
			result, err := r.old.ExecContext(ctx,
				"INSERT INTO orders (customer_id, ref, cents) VALUES (?, ?, ?)", customer, fmt.Sprint("counted ", orders), orders)
			if err == nil {
				id, err = result.LastInsertId()
			}
			return err
		}, func(rows map[ledgerKey]ledgerRow) {
			rows[ledgerKey{"orders", sqltypes.ID(id)}] = ledgerRow{customer, orders}
		})
	})
}

// deploy starts new instances of the application, and then stops the old.
func (r *runbook) deploy(t *testing.T, db *testdb.DB) {
	t.Helper()
	stopOld := r.stopWriters
	r.stopWriters = r.book.startWriters(t, db)
	r.book.waitForWrites(t)
	stopOld()
}

func (r *runbook) startTablets(t *testing.T) {
	r.shop = newKeyspace(t, r.cluster, "shop", "-80", "80-")
	r.shop.control(t, "CreateKeyspace", "legacy")
	expect.NoError(t, r.cluster.AddTablet(t.Context(), "legacy", "0", r.server, "store"))
	r.shop.waitForShard(t, "legacy:0")
	snowkey(t, "", "inspect", "--dsn", r.cluster.URL("legacy")).expect(t, exitDone, "No problems found in 4 tables.")
}

func (r *runbook) switchBackAndForth(t *testing.T) {
	for _, action := range []string{"reversetraffic", "switchtraffic"} {
		r.book.waitForWrites(t)
		r.shop.control(t, "MoveTables", "--target-keyspace", "shop", "--workflow", "move", action, "--timeout", "2m")
	}
}
