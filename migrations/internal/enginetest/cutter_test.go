package enginetest_test

import (
	"bytes"
	"io"
	"io/fs"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/migrations/internal/enginetest"
)

// cutter is a proxy that cuts a connection when it has passed on a statement, so that the client never learns whether
// it ran. Every engine's protocol carries a statement's text as it is.
type cutter struct {
	db *testdb.DB // by way of the proxy

	mu    sync.Mutex
	marks []string
}

func newCutter(t *testing.T, db *testdb.DB) *cutter {
	t.Helper()
	c := &cutter{}
	c.db = db.As(t, db.Proxy(t, c.relay))
	return c
}

// cutAt makes one cut at each of the marks, in turn.
func (c *cutter) cutAt(marks ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.marks = marks
}

// pending returns the marks that no statement has had.
func (c *cutter) pending() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]string(nil), c.marks...)
}

func (c *cutter) cuts(sent []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.marks) == 0 || !bytes.Contains(sent, []byte(c.marks[0])) {
		return false
	}
	c.marks = c.marks[1:]
	return true
}

func (c *cutter) relay(client, server net.Conn) {
	defer client.Close()
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server) // it ends when either side does
		_ = client.Close()
	}()
	buffer := make([]byte, 1<<20)
	for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
		if c.cuts(buffer[:n]) {
			_ = client.Close() // before the server can answer
		}
		_, _ = server.Write(buffer[:n])
	}
}

// middleStatement returns the first line of the statement in the middle of a step's Up.
func middleStatement(t *testing.T, m enginetest.Migration, step int) string {
	t.Helper()
	up, _ := halves(t, m, step)
	return middleOf(up)
}

// middleOfDown does the same for its Down.
func middleOfDown(t *testing.T, m enginetest.Migration, step int) string {
	t.Helper()
	_, down := halves(t, m, step)
	return middleOf(down)
}

func halves(t *testing.T, m enginetest.Migration, step int) (up, down string) {
	t.Helper()
	names, err := fs.Glob(m.Dir, "*.sql")
	expect.NoError(t, err)
	file, err := fs.ReadFile(m.Dir, names[step])
	expect.NoError(t, err)
	up, down, _ = strings.Cut(string(file), "-- +goose Down")
	return up, down
}

func middleOf(statements string) string {
	starts := statementStart.FindAllString(statements, -1)
	return starts[len(starts)/2]
}

var statementStart = regexp.MustCompile(`(?m)^(CALL|CREATE|DO|DROP|SELECT) [^;\n]*`)
