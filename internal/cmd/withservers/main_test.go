package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestAMissingEngineIsNamedAndFailsCI(t *testing.T) {
	// A machine with no servers, and no way to install one. Durable keeps Docker out.
	t.Setenv("PATH", t.TempDir())
	t.Setenv("SNOWKEY_TEST_CACHE", t.TempDir())
	t.Setenv(testserver.SkipVariable, "postgres18")
	t.Setenv(testserver.MySQL.Variable(), "")
	t.Setenv(testserver.MariaDB.Variable(), "mysql://root@127.0.0.1/")
	options := testserver.Options{Durable: true}

	s := supply{options: options}
	s.gather(t.Context())
	var banner strings.Builder
	s.nameMissing(&banner)
	for _, want := range []string{"NOT TESTED: postgres18 ", "NOT TESTED: mysql ", "SNOWKEY_TEST_MYSQL", "NOT TESTED: mariadb-binaries "} {
		if !strings.Contains(banner.String(), want) {
			t.Errorf("no %q in %s", want, &banner)
		}
	}

	skipped := filepath.Join(t.TempDir(), "skipped")
	command := []string{"/bin/sh", "-c", `echo "$SNOWKEY_TEST_SKIP" > "$0"`, skipped}
	t.Setenv("CI", "true")
	if err := run(t.Context(), command, options); err == nil {
		t.Error("CI passed without MySQL")
	}
	t.Setenv("CI", "")
	err := run(t.Context(), command, options)
	if got, _ := os.ReadFile(skipped); err != nil || !strings.HasPrefix(string(got), "postgres18,mysql,mariadb-binaries,") {
		t.Errorf("the tests were told to skip %q: %v", got, err)
	}
}
