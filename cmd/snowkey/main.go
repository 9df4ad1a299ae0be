// Command snowkey generates and decodes Snowflake IDs, moves tables onto them, and measures what keys do
// to real indexes. Run `snowkey help` for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. Letting go of it then lets a second one end the process.
	context.AfterFunc(ctx, stop)
	os.Exit(int(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)))
}

// run is the whole command, apart from the process that holds it.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) exitStatus {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever cobra rejects before a command starts is a mistake in the arguments.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !started {
		err = wrongUsage(err)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = fmt.Errorf("interrupted: %w", err)
	}
	fmt.Fprintln(stderr, "snowkey:", maskPasswords(asFlags(err.Error())))
	status := statusOf(err)
	if status == exitUsage {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return status
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "snowkey",
		Short:         "Snowflake primary keys for PostgreSQL and MySQL",
		Version:       "-", // any text adds the flag; the template finds the real one
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionTemplate)
	root.AddCommand(
		newCommand(), decodeCommand(), boundsCommand(),
		initCommand(), nodesCommand(),
		simCommand(), inspectCommand(),
		refsCommand(), migrateCommand(), mergeCommand(), shardsCommand(), vschemaCommand(),
	)
	return root
}
