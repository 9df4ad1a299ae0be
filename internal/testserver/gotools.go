package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Goose returns the path of the stock goose command, at the version in go.mod.
func Goose(ctx context.Context) (string, error) {
	const module = "github.com/pressly/goose/v3"
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find goose's version: %w", err)
	}
	return goTool(ctx, module+"/cmd/goose", strings.TrimSpace(string(listed)),
		"no_azuresql,no_clickhouse,no_libsql,no_mssql,no_sqlite3,no_vertica,no_ydb")
}

// GolangMigrate returns the path of golang-migrate's command, whose PostgreSQL URLs begin pgx5://.
func GolangMigrate(ctx context.Context) (string, error) {
	return goTool(ctx, "github.com/golang-migrate/migrate/v4/cmd/migrate", "v4.20.1", "pgx5,mysql")
}

// Sqlc returns the path of sqlc, which takes minutes to build.
func Sqlc(ctx context.Context) (string, error) {
	return goTool(ctx, "github.com/sqlc-dev/sqlc/cmd/sqlc", "v1.31.1", "")
}

// goTool builds a command into the cache, once. The tags choose its database drivers.
func goTool(ctx context.Context, pkg, version, tags string) (string, error) {
	name := path.Base(pkg)
	return buildOnce(name+"-"+version, func(bin string) (string, error) {
		cmd := exec.CommandContext(ctx, "go", "install", "-tags="+tags, pkg+"@"+version)
		cmd.Env = append(os.Environ(), "GOBIN="+bin)
		return filepath.Join(bin, name), run(cmd)
	})
}

// buildOnce returns the path of an entry of the cache. If it is missing, build makes it in a scratch directory, and
// says where.
func buildOnce(entry string, build func(scratch string) (string, error)) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	built := filepath.Join(cache, entry)
	unlock, err := lockCacheEntry(built)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(built); err == nil {
		return built, nil
	}
	// A build that is cut short leaves nothing under the final name.
	scratch, err := os.MkdirTemp(cache, entry+"-build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	made, err := build(scratch)
	if err != nil {
		return "", fmt.Errorf("build %s: %w", entry, err)
	}
	return built, os.Rename(made, built)
}
