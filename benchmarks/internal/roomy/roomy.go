// Package roomy starts servers that are sized for their data, as production ones are. With the default 128 MiB of
// cache, a comparison of a million rows with ten million would measure only where the cache ends.
package roomy

import (
	"os"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// Server starts a durable server with 4 GiB of cache, and returns an empty database on it. With SNOWKEY_BENCH_DEFAULTS=1,
// the server keeps its default sizes.
func Server(b *testing.B, target testdb.Target, settings ...string) (*testdb.DB, *testserver.Server) {
	b.Helper()
	switch {
	case os.Getenv("SNOWKEY_BENCH_DEFAULTS") == "1":
	case target == testserver.MySQL:
		settings = append(settings, "innodb-buffer-pool-size=4G", "innodb-redo-log-capacity=2G")
	case target == testserver.MariaDB:
		settings = append(settings, "innodb-buffer-pool-size=4G", "innodb-log-file-size=2G")
	default:
		settings = append(settings, "shared_buffers=4GB", "max_wal_size=4GB", "maintenance_work_mem=512MB")
	}
	return testdb.Private(b, target, testserver.Options{Durable: true, Settings: settings})
}
