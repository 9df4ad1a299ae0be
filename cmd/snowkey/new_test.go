package main

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

func TestNewWithANode(t *testing.T) {
	t.Setenv(dsnVariable, "sqlite:/nonexistent/unused.db")
	lines := strings.Fields(snowkey(t, "", "new", "--node", "010", "-n", "10000").expect(t, exitDone).stdout)
	var last int64
	for _, line := range lines {
		id, err := strconv.ParseInt(line, 10, 64)
		if err != nil || id <= last || id>>12&1023 != 10 {
			t.Fatalf("printed %q after %d", line, last)
		}
		last = id
	}
	if len(lines) != 10000 {
		t.Errorf("printed %d IDs", len(lines))
	}
	sony := snowkey(t, "", "new", "--node", "60000", "--layout", "sonyflake").expect(t, exitDone)
	snowkey(t, sony.stdout, "decode", "--layout", "sonyflake", "--json").expect(t, exitDone, `"node":60000`)
}

func TestNewRefusesBadArguments(t *testing.T) {
	t.Setenv(dsnVariable, "")
	snowkey(t, "", "new").expect(t, exitUsage, "no default node")
	snowkey(t, "", "new", "--node", "").expect(t, exitUsage, "decimal number")
	snowkey(t, "", "new", "--node", "1024").expect(t, exitUsage, "0 to 1023")
	snowkey(t, "", "new", "--node", "1", "-n", "0").expect(t, exitUsage, "from 1 to")
	snowkey(t, "", "new", "--node", "1", "--layout", "twiter").expect(t, exitUsage, "use one of")
	snowkey(t, "", "new", "--node", "1", "--dsn", "sqlite:x").expect(t, exitUsage, "[dsn node]")
}

func TestNewWithALease(t *testing.T) {
	testdb.Each(t, testdb.All, func(t *testing.T, db *testdb.DB) {
		db.Must(t, "CREATE TABLE unrelated (id integer)")
		snowkey(t, "", "new", "--dsn", db.URL()).expect(t, exitRefused, "snowkey init")
		snowkey(t, "", "init", "--dsn", db.URL(), "--nodes", "16-23", "--layout", "discord").expect(t, exitDone)
		snowkey(t, "", "new", "--dsn", db.URL(), "--layout", "twitter").expect(t, exitRefused, "layout mismatch")

		t.Setenv(dsnVariable, db.URL())
		outcomes := make([]outcome, 6)
		var runs sync.WaitGroup
		for i := range outcomes {
			runs.Go(func() { outcomes[i] = snowkey(t, "", "new", "-n", "5000") })
		}
		runs.Wait()
		distinct := map[string]bool{}
		for _, o := range outcomes {
			for id := range strings.FieldsSeq(o.expect(t, exitDone).stdout) {
				distinct[id] = true
			}
		}
		if len(distinct) != 30000 {
			t.Errorf("%d of 30,000 IDs are distinct", len(distinct))
		}
	})
}
