package sqltypes_test

import (
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// fixtureRows returns the fields of each line of a fixture, after its header.
func fixtureRows(tb testing.TB, name string) [][]string {
	tb.Helper()
	var rows [][]string
	for line := range strings.Lines(testdb.Fixture(tb, name)) {
		rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	return rows[1:]
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(tb testing.TB, err error, part string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		tb.Fatalf("got error %v, want one with %q", err, part)
	}
}
