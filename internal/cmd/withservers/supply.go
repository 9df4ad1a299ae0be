package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/container"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

// supply is what has been found for the tests, and what has not.
type supply struct {
	options   testserver.Options
	variables []string
	missing   []absence
	removers  []func() error
}

type absence struct {
	name   string // as SNOWKEY_TEST_SKIP takes it
	reason error
}

var errExcused = errors.New(testserver.SkipVariable + " names it")

func (s *supply) gather(ctx context.Context) {
	// A benchmark must not have Docker's proxy in its path, and the matrix needs each target's own settings.
	useDocker := !s.options.Durable && os.Getenv(testserver.OnlyVariable) == "" && container.Available(ctx)
	for _, target := range testserver.Servers() {
		if s.try(string(target), func() error { return s.provide(ctx, target, useDocker) }) {
			// Tests that crash or replicate a server start their own, wherever the shared one came from.
			s.tryProgram(ctx, string(target)+"-binaries", target.Program())
		}
	}
	for _, program := range testserver.Tools() {
		s.tryProgram(ctx, program.Name, program)
	}
}

func (s *supply) try(name string, get func() error) bool {
	err := errExcused
	if !testserver.Excused(name) {
		err = get()
	}
	if err != nil {
		s.missing = append(s.missing, absence{name, err})
	}
	return err == nil
}

func (s *supply) tryProgram(ctx context.Context, name string, program testserver.Program) {
	s.try(name, func() error {
		_, err := program.Install(ctx)
		return err
	})
}

func (s *supply) provide(ctx context.Context, target testserver.Target, useDocker bool) error {
	if os.Getenv(target.Variable()) != "" {
		fmt.Fprintf(os.Stderr, "%s: from %s\n", target, target.Variable())
		return nil
	}
	var dockerErr error
	if useDocker {
		if dockerErr = s.fromDocker(ctx, target); dockerErr == nil {
			return nil
		}
	}
	server, err := testserver.Start(ctx, target, s.options)
	if err != nil {
		return errors.Join(dockerErr, err, fmt.Errorf("set %s to a server's DSN, or start Docker", target.Variable()))
	}
	s.add(target, server.URL, "binaries", server.Remove)
	return nil
}

func (s *supply) fromDocker(ctx context.Context, target testserver.Target) error {
	const image = "" // the engine's default, which is the version that `make test` uses
	server, err := container.Start(ctx, target.Engine(), image, "max_connections=400")
	if err != nil {
		return err
	}
	_, source := server.DSN.Native()
	s.add(target, source, "Docker", func() error { return server.Remove(ctx) })
	return nil
}

func (s *supply) add(target testserver.Target, dsn, origin string, remove func() error) {
	fmt.Fprintf(os.Stderr, "%s: from %s\n", target, origin)
	s.variables = append(s.variables, target.Variable()+"="+dsn)
	s.removers = append(s.removers, remove)
}

func (s *supply) environment() []string {
	names := make([]string, len(s.missing))
	for i, absent := range s.missing {
		names[i] = absent.name
	}
	return append(slices.Clone(s.variables), testserver.SkipVariable+"="+strings.Join(names, ","))
}

func (s *supply) nameMissing(out io.Writer) {
	for _, absent := range s.missing {
		fmt.Fprintf(out, "\n!!! NOT TESTED: %s !!!\n%v\n", absent.name, absent.reason)
	}
}

func (s *supply) remove() (err error) {
	for _, remove := range s.removers {
		err = errors.Join(err, remove())
	}
	return err
}
