package container

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/dsn"
)

// requireImage keeps `make test` from pulling gigabytes. .ci/containers names an image for every engine,
// and fails if a test here is skipped.
func requireImage(t *testing.T, engine dialect.Engine) {
	t.Helper()
	if os.Getenv(ImageVariable(engine)) == "" {
		t.Skipf("set %s to an image, or run .ci/containers", ImageVariable(engine))
	}
}

func TestServerRunsOnLoopbackWithItsSettingsUntilRemoved(t *testing.T) {
	for engine, query := range map[dialect.Engine]string{
		dialect.Postgres: "SHOW max_connections",
		dialect.MySQL:    "SELECT @@max_connections",
		dialect.MariaDB:  "SELECT @@max_connections",
	} {
		t.Run(string(engine), func(t *testing.T) {
			requireImage(t, engine)
			ctx := t.Context()
			server, err := Start(ctx, engine, "", "max_connections=37")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = server.Remove(ctx) }) // in case the test ends early
			db, err := dsn.Open(ctx, server.DSN)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			if found, err := dialect.Detect(ctx, db); found != engine {
				t.Errorf("the server is %q (%v)", found, err)
			}
			var connections int
			if err := db.QueryRowContext(ctx, query).Scan(&connections); connections != 37 {
				t.Errorf("max_connections is %d (%v), want 37", connections, err)
			}
			assertPublishedOnLoopbackOnly(t, server)

			cancelled, cancel := context.WithCancel(ctx)
			cancel()
			if err := server.Remove(cancelled); err != nil {
				t.Fatal(err)
			}
			if _, err := server.container.Inspect(ctx); err == nil {
				t.Error("the container is still there after Remove")
			}
		})
	}
}

func assertPublishedOnLoopbackOnly(t *testing.T, server *Server) {
	t.Helper()
	inspected, err := server.container.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var addresses []string
	for _, bindings := range inspected.NetworkSettings.Ports {
		for _, binding := range bindings {
			addresses = append(addresses, binding.HostIP.String())
		}
	}
	if len(addresses) != 1 || addresses[0] != "127.0.0.1" {
		t.Errorf("ports are published on %v, want 127.0.0.1 alone", addresses)
	}
}

func TestServerThatEndsIsReportedWithItsLog(t *testing.T) {
	requireImage(t, dialect.Postgres)
	_, err := Start(t.Context(), dialect.Postgres, "", "no_such_setting=1")
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Fatalf("got %v, want the server's complaint", err)
	}
}

func TestSQLiteHasNoContainer(t *testing.T) {
	_, err := Start(t.Context(), dialect.SQLite, "")
	if err == nil || !strings.Contains(err.Error(), "choose postgres, mysql or mariadb") {
		t.Fatalf("got %v", err)
	}
}
