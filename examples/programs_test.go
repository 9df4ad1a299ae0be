package examples

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build compiles every program into a directory, with the race detector if the tests have it.
func build(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", directory}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.CommandContext(t.Context(), "go", append(args, "./...")...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return directory
}

func TestEveryProgram(t *testing.T) {
	// Each short program prints the two rows that it stored.
	storedRows := map[string]string{
		"bun": "title FROM tasks", "ent": "body FROM notes", "gorm": "title FROM books",
		"pgx": "sensor FROM readings", "sqlc": "slug FROM notes", "sqlx": "kind FROM events",
	}
	directory := build(t)
	programs, err := os.ReadDir(directory)
	must(t, err)
	if len(programs) != len(storedRows)+1 {
		t.Fatalf("the programs are %v; each needs a test", programs)
	}
	t.Run("service", func(t *testing.T) { testService(t, filepath.Join(directory, "service")) })
	for name, rows := range storedRows {
		t.Run(name, func(t *testing.T) {
			db := testdb.New(t, testserver.Postgres18)
			command := exec.CommandContext(t.Context(), filepath.Join(directory, name))
			command.Env = append(os.Environ(), "NODE=1", "DATABASE_URL="+db.URL())
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			query := fmt.Sprintf("SELECT id || ' ' || %s WHERE id > 1e15 ORDER BY id", rows)
			stored := testdb.Column[string](t, db, query)
			if len(stored) != 2 || string(output) != strings.Join(stored, "\n")+"\n" {
				t.Errorf("it printed %q, and stored %q", output, stored)
			}
		})
	}
}
