//go:build vitess

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/expect"
)

func testListensOnLoopbackAlone(t *testing.T, k *keyspace) {
	if _, err := os.Stat("/proc/net/tcp"); err != nil {
		t.Skip("only Linux lists a process's sockets in /proc")
	}
	listeners := readListeners(t)
	for _, pid := range k.cluster.ProcessIDs() {
		descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		expect.NoError(t, err)
		found := 0
		for _, descriptor := range descriptors {
			socket, _ := os.Readlink(descriptor) // it may have been closed since
			address, listens := listeners[socket]
			if !listens {
				continue
			}
			found++
			const loopback = "0100007F:"
			if !strings.HasPrefix(address, loopback) {
				t.Errorf("process %d listens on %s", pid, address)
			}
		}
		if found == 0 {
			t.Errorf("no listener of process %d was seen", pid)
		}
	}
}

// readListeners returns the address of each socket that anyone can send to, by the name that a descriptor links to.
func readListeners(t *testing.T) map[string]string {
	t.Helper()
	const listening, unconnected = "0A", "07"
	listeners := map[string]string{}
	for protocol, state := range map[string]string{"tcp": listening, "tcp6": listening, "udp": unconnected, "udp6": unconnected} {
		table, _ := os.ReadFile("/proc/net/" + protocol) // a kernel may lack IPv6
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); fields[3] == state {
				listeners["socket:["+fields[9]+"]"] = fields[1]
			}
		}
	}
	return listeners
}
