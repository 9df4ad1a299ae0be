package mysql_test

import (
	"hash/crc32"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// cutter is a proxy that cuts the connection once at each place in a migration. A place is a kind of statement
// after another kind, so the tenth table's triggers are not cut again.
type cutter struct {
	// quiet lets the statement's answer through first, so that database/sql reconnects and reports nothing.
	// Otherwise the client never learns whether the statement ran.
	quiet bool
	onCut func()
	// chooses, if it is set, says which statements to cut at, in place of the rule above.
	chooses func(statement string) bool

	mu       sync.Mutex
	previous string
	places   map[string]bool
}

var (
	isMigrationStatement = regexp.MustCompile(`^(CALL|CREATE|DROP|LOCK|UNLOCK|UPDATE|INSERT|DELETE|ALTER|SET NAMES|DO )`)
	// A kill at one of these leaves the tables and triggers as one at the statement before does.
	changesNothing = regexp.MustCompile(`^(SET NAMES|DO SLEEP|CREATE PROCEDURE|CALL \w+_(confirm|renew|enter|lock|may_go_back)\()`)
	particulars    = regexp.MustCompile("(?s)`[^`]*`|'[^']*'|[0-9]+|\n.*|(DROP PROCEDURE) .*")
)

// cutsEverywhere is for the matrix, which has the time. Other runs cut at a third of the places, always the same.
var cutsEverywhere = os.Getenv(testserver.OnlyVariable) != ""

func (c *cutter) cutsAt(statement string) bool {
	if c.chooses != nil {
		return c.chooses(statement)
	}
	if _, trigger, inBlock := strings.Cut(statement, "EXECUTE IMMEDIATE _binary\n'"); inBlock { // as on MariaDB
		statement = trigger
	}
	// The stock command cannot recover from a version table that it left empty.
	if !isMigrationStatement.MatchString(statement) || c.quiet && strings.Contains(statement, "is_applied boolean") {
		return false
	}
	if !c.quiet && changesNothing.MatchString(statement) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := particulars.ReplaceAllString(statement, "$1")
	// The shared procedures come in runs, of which a cut at the first gives all the rest the wrong settings.
	if strings.HasPrefix(kind, "CREATE PROCEDURE IF NOT EXISTS") {
		kind = "CREATE PROCEDURE"
	}
	place := c.previous + " | " + kind
	if kind == "DROP PROCEDURE" || kind == "CREATE PROCEDURE" || strings.HasPrefix(kind, "SET NAMES") {
		place = strings.Join(strings.Fields(c.previous + " .")[:1], "") + " | " + kind
	}
	isNew := !c.places[place]
	c.previous, c.places[place] = kind, true
	return isNew && (cutsEverywhere || crc32.ChecksumIEEE([]byte(place))%3 == 0)
}

func (c *cutter) placesMet() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.places)
}

// listen returns the DSN of the database by way of the proxy.
func (c *cutter) listen(t *testing.T, db *testdb.DB) dsn.DSN {
	t.Helper()
	c.places = map[string]bool{}
	return db.Proxy(t, c.relay)
}

func (c *cutter) relay(client, server net.Conn) {
	defer client.Close()
	defer server.Close()
	last := make(chan struct{}, 1)
	go func() {
		defer client.Close()
		defer server.Close()
		for packet := readPacket(server); packet != nil; packet = readPacket(server) {
			const ok = 0
			if len(last) > 0 && packet[4] == ok && len(packet) >= 11 {
				// One byte more in the same write makes the driver notice before it sends its next statement.
				_, _ = client.Write(append(packet, 0))
				return
			}
			_, _ = client.Write(packet)
		}
	}()
	for packet := readPacket(client); packet != nil; packet = readPacket(client) {
		const query = 3
		cut := packet[3] == 0 && packet[4] == query && c.cutsAt(string(packet[5:]))
		if cut && c.quiet {
			last <- struct{}{}
		}
		if cut && !c.quiet {
			_ = client.Close()
		}
		_, _ = server.Write(packet)
		if cut && !c.quiet {
			c.onCut()
			return
		}
	}
}

// readPacket returns a packet of the MySQL protocol with its header, or nil.
func readPacket(conn net.Conn) []byte {
	header := make([]byte, 4)
	if _, err := io.ReadFull(conn, header); err != nil {
		return nil
	}
	packet := make([]byte, 4+(int(header[0])|int(header[1])<<8|int(header[2])<<16))
	copy(packet, header)
	if _, err := io.ReadFull(conn, packet[4:]); err != nil {
		return nil
	}
	return packet
}
