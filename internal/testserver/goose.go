package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const gooseModule = "github.com/pressly/goose/v3"

// Goose returns the path of the stock goose command, at the version in go.mod. It builds it into the cache
// once, with goose's own tags for leaving out the drivers of other databases.
func Goose(ctx context.Context) (string, error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", gooseModule).Output()
	if err != nil {
		return "", fmt.Errorf("find goose's version: %w", err)
	}
	version := strings.TrimSpace(string(listed))
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "goose-"+version)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	// Test binaries run side by side, so each builds apart and the finished file is moved into place.
	bin, err := os.MkdirTemp(cache, "goose-build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(bin)
	cmd := exec.CommandContext(ctx, "go", "install",
		"-tags=no_azuresql,no_clickhouse,no_libsql,no_mssql,no_sqlite3,no_vertica,no_ydb", gooseModule+"/cmd/goose@"+version)
	cmd.Env = append(os.Environ(), "GOBIN="+bin)
	if err := run(cmd); err != nil {
		return "", fmt.Errorf("build goose: %w", err)
	}
	return path, os.Rename(filepath.Join(bin, "goose"), path)
}
