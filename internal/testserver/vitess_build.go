package testserver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

func etcdProgram() Program {
	return Program{Name: "etcd", Conda: []string{"etcd"}, Debian: []string{"etcd-server"}}
}

// buildVitess builds the tools of the module in tools/vitess into the cache, again whenever its go.mod has changed.
func buildVitess(ctx context.Context) (Installation, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	module := filepath.Join(filepath.Dir(thisFile), "../../tools/vitess")
	requirements, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return Installation{}, err
	}
	entry := fmt.Sprintf("vitess-%.6x", sha256.Sum256(requirements))
	root, err := buildOnce(entry, func(scratch string) (string, error) {
		fmt.Fprintln(os.Stderr, "building Vitess, which takes minutes")
		bin := filepath.Join(scratch, "bin")
		cmd := exec.CommandContext(ctx, "go", "-C", module, "build",
			"-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", bin+"/", "tool")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if err := run(cmd); err != nil {
			return "", err
		}
		// The servers may run as another user.
		return bin, run(exec.CommandContext(ctx, "chmod", "-R", "a+rX", bin))
	})
	return Installation{Root: root, binDirs: []string{root}}, err
}
