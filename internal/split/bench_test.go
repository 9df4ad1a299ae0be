package split_test

import (
	"testing"
	"time"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// BenchmarkPause splits a million rows between two servers that flush as they do in production. Its figure is the
// longest that any write took, from the start of the split to its end. The target is under 2 s.
func BenchmarkPause(b *testing.B) {
	options := testserver.Options{Durable: true, Settings: []string{"wal_level=logical"}}
	source, _ := testdb.Private(b, newest, options)
	target, _ := testdb.Private(b, newest, options)
	f := fixtureOn(b, source, target, "CREATE TABLE notes (id bigint PRIMARY KEY, body text)", "notes.id")
	f.a.Must(b, "INSERT INTO notes SELECT n, repeat('x', 100) FROM generate_series(1, 1000000) n")
	f.request.MaxPause = 2 * time.Second

	writers := startWriters(b, f)
	began := time.Now()
	result := f.mustSplit(b)
	b.ReportMetric(time.Since(began).Seconds(), "s/split")
	writers.audit(b, f)
	b.ReportMetric(float64(writers.longestWait().Milliseconds()), "ms/longest-write")
	b.ReportMetric(float64(result.LongestPause.Milliseconds()), "ms/longest-pause")
	b.ReportMetric(0, "ns/op")
}
