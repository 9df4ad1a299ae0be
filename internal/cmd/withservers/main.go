// Command withservers runs a command with one server of each kind for its tests to share:
//
//	withservers [-durable] COMMAND [ARGUMENT...]
//
// It takes each server from its DSN variable, from a running Docker engine, or from binaries, which it
// installs into a cache if there are none. What it cannot get is named before and after the command, and
// is a failure when CI is set.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/snowkey-go/snowkey/internal/testserver"
)

func main() {
	durable := flag.Bool("durable", false, "keep the servers' own flush settings, as benchmarks need")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Args(), testserver.Options{Durable: *durable})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "withservers:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, command []string, options testserver.Options) (err error) {
	if len(command) == 0 {
		return errors.New("no command given")
	}
	s := supply{options: options}
	defer func() { err = errors.Join(err, s.remove()) }()
	s.gather(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.nameMissing(os.Stderr)
	if len(s.missing) > 0 && os.Getenv("CI") != "" {
		return errors.New("CI must test everything")
	}

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), s.environment()...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	defer s.nameMissing(os.Stderr)
	return cmd.Run()
}
