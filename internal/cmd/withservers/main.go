// Command withservers runs a command with one server of each kind for its tests to share:
//
//	withservers [-durable] COMMAND [ARGUMENT...]
//
// It takes each server from its DSN variable, or from binaries that it installs into a cache. What it
// cannot get is named before and after the command, and is a failure when CI is set.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/snowkey-go/snowkey/internal/testserver"
)

func main() {
	durable := flag.Bool("durable", false, "keep the servers' own flush settings, as benchmarks need")
	flag.Parse()
	if err := run(flag.Args(), testserver.Options{Durable: *durable}); err != nil {
		fmt.Fprintln(os.Stderr, "withservers:", err)
		os.Exit(1)
	}
}

func run(command []string, options testserver.Options) (err error) {
	if len(command) == 0 {
		return errors.New("no command given")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, os.Environ()
	for _, target := range testserver.Servers() {
		server, startErr := testserver.Start(ctx, target, options)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, server.Remove()) }()
		cmd.Env = append(cmd.Env, strings.Join([]string{target.Variable(), server.URL}, "="))
	}
	return cmd.Run()
}
