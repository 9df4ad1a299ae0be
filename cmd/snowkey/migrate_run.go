package main

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/migrations"
)

type migrateRunFlags struct {
	dsn, dir, to string
	replicas     []string
	options      migrations.RunOptions
}

func migrateUpCommand() *cobra.Command {
	var f migrateRunFlags
	cmd := &cobra.Command{
		Use:   "up --dir DIR",
		Short: "Run a migration, or resume it",
		Long: `Run the files that "plan" wrote, with progress, throttling and retries.

It is safe to stop at any moment, even with kill -9: run it again to resume. A schema that has changed since
the plan is refused, and so is a second runner. The timing flags are stored with the migration, and hold for
later runs.`,
		Example: `  snowkey migrate up --dir migrations/orders
  snowkey migrate up --dir migrations/orders --to verify --pause 100ms   # gently, and stop before the swap`,
	}
	f.add(cmd, func(ctx context.Context, db *sql.DB, dir fs.FS) error {
		for _, text := range f.replicas {
			if text == "" { // which connect would take for $SNOWKEY_DSN
				return usagef("--replica is empty; give a replica's DSN")
			}
			replica, err := connect(ctx, text)
			if err != nil {
				return fmt.Errorf("--replica: %w", err)
			}
			defer replica.Close()
			f.options.Replicas = append(f.options.Replicas, replica)
		}
		bar := newProgress(cmd.ErrOrStderr())
		defer bar.close()
		f.options.Progress = func(p migrations.Progress) { bar.update(progressLabel(p), p.Done, p.Total) }
		return migrations.Up(ctx, db, dir, f.options)
	})
	f.addToFlag(cmd, "stop after this `PHASE`, such as verify")
	f.addLockFlags(cmd)
	f.addMaxSwapFlag(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.options.BatchTime, "batch-time", 0, "how long one batch of the copy should take (default 100ms)")
	flags.DurationVar(&f.options.Pause, "pause", 0, "the rest after each batch (default none)")
	flags.IntVar(&f.options.Connections, "connections", 0,
		"on MySQL and MariaDB, how many connections copy and verify at once, unless there is a pause (default 2)")
	flags.DurationVar(&f.options.MaxLag, "max-lag", 0,
		"wait while a replica is further behind than this; 0 ignores replicas (default 10s)")
	flags.StringArrayVar(&f.replicas, "replica", nil,
		"on MySQL and MariaDB, the `DSN` of a replica whose lag throttles the copy; may be repeated")
	return cmd
}

const renumberWarning = "Renumbering blocks writes to the migrated tables, and on MySQL and MariaDB reads too, for a time " +
	"that grows with the rows that have Snowflakes. Those IDs stop working; " +
	"a table of old and new IDs stays in the database."

func migrateDownCommand() *cobra.Command {
	var f migrateRunFlags
	cmd := &cobra.Command{
		Use:   "down --dir DIR",
		Short: "Undo a migration, or its switch",
		Long: `Remove everything that a migration has added, and leave the schema as it was. It is safe to stop, and to run again.

A swap can be undone if it was planned with --reversible, until "finish" or the switch drops the old storage. Every
write made since is kept. A value that no longer fits its old column makes down refuse, and name the row.

After the switch, --to validate makes new rows count again, and the columns stay bigint. With --renumber, the rows that
got Snowflakes get small keys, in every column that refers to them too.`,
		Example: `  snowkey migrate down --dir migrations/orders
  snowkey migrate down --dir migrations/orders --to validate --renumber   # undo only the switch`,
	}
	f.add(cmd, func(ctx context.Context, db *sql.DB, dir fs.FS) error {
		if f.options.Renumber {
			fmt.Fprintln(cmd.ErrOrStderr(), renumberWarning)
		}
		return migrations.Down(ctx, db, dir, f.options)
	})
	f.addToFlag(cmd, "undo only the phases after this `PHASE`")
	f.addLockFlags(cmd)
	f.addMaxSwapFlag(cmd)
	cmd.Flags().BoolVar(&f.options.Renumber, "renumber", false, "give small keys to the rows that got Snowflakes")
	return cmd
}

func migrateFinishCommand() *cobra.Command {
	var f migrateRunFlags
	cmd := &cobra.Command{
		Use:   "finish --dir DIR",
		Short: "Drop the old storage that a reversible migration has kept",
		Long: `Drop the old storage of a migration that was planned with --reversible, and the triggers that keep it current.
The swap is then one way. It does not switch the keys to Snowflakes: "up" does that.`,
		Example: "  snowkey migrate finish --dir migrations/orders",
	}
	f.add(cmd, func(ctx context.Context, db *sql.DB, dir fs.FS) error {
		status, err := migrations.ReadStatus(ctx, db, dir)
		if err != nil {
			return err
		}
		if slices.Contains(status.Pending, migrations.Swap) {
			return refused(fmt.Errorf("migration %s has a swap still to make; run up --to validate first", status.ID))
		}
		f.options.To = migrations.Finish
		return migrations.Up(ctx, db, dir, f.options)
	})
	f.addLockFlags(cmd)
	return cmd
}

func migrateStatusCommand() *cobra.Command {
	var f migrateRunFlags
	cmd := &cobra.Command{
		Use:     "status --dir DIR",
		Short:   "Say where a migration stands",
		Long:    "Say which steps are done, how far the next has come, and what it is waiting for. It changes nothing.",
		Example: "  snowkey migrate status --dir migrations/orders",
	}
	f.add(cmd, func(context.Context, *sql.DB, fs.FS) error { return nil })
	return cmd
}

// add makes cmd do its work on the database and the directory, and then print the migration's status.
func (f *migrateRunFlags) add(cmd *cobra.Command, work func(context.Context, *sql.DB, fs.FS) error) {
	addDSNFlag(cmd, &f.dsn)
	cmd.Flags().StringVar(&f.dir, "dir", "", "the `DIR` that plan wrote")
	cobra.CheckErr(cmd.MarkFlagRequired("dir"))
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := f.parse(cmd); err != nil {
			return err
		}
		ctx, dir := cmd.Context(), os.DirFS(f.dir)
		db, err := connect(ctx, f.dsn)
		if err != nil {
			return err
		}
		defer db.Close()
		if err := work(ctx, db, dir); err != nil {
			return migrationError(err)
		}
		status, err := migrations.ReadStatus(ctx, db, dir)
		if err == nil {
			printMigrationStatus(cmd.OutOrStdout(), status)
		}
		return migrationError(err)
	}
}

func (f *migrateRunFlags) addToFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.to, "to", "", usage)
}

func (f *migrateRunFlags) addMaxSwapFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.options.MaxSwap, "max-swap", 0,
		"on PostgreSQL, roll back a swap that holds its locks for longer (default: the plan's)")
}

func (f *migrateRunFlags) addLockFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationVar(&f.options.LockTimeout, "lock-timeout", 0,
		"the longest that one attempt to lock may hold up the application (default 500ms; 1s on MySQL)")
	flags.DurationVar(&f.options.LockWait, "lock-wait", 0, "how long to keep trying for a lock (default 5m)")
}

func (f *migrateRunFlags) parse(cmd *cobra.Command) error {
	if info, err := os.Stat(f.dir); err != nil || !info.IsDir() {
		return usagef("--dir %q is not a directory; give the one that plan wrote to", f.dir)
	}
	o := &f.options
	if cmd.Flags().Changed("connections") && (o.Connections < 1 || o.Connections > option.MaxConnections) {
		return usagef("--connections must be from 1 to %d", option.MaxConnections)
	}
	o.To = migrations.Phase(strings.ToLower(strings.TrimSpace(f.to)))
	for _, flag := range []struct {
		name   string
		value  *time.Duration
		mayEnd bool // zero turns it off
	}{
		{"batch-time", &o.BatchTime, false}, {"lock-timeout", &o.LockTimeout, false}, {"lock-wait", &o.LockWait, false},
		{"max-swap", &o.MaxSwap, false}, {"pause", &o.Pause, true}, {"max-lag", &o.MaxLag, true},
	} {
		switch {
		case !cmd.Flags().Changed(flag.name):
		case *flag.value == 0 && flag.mayEnd:
			*flag.value = -1
		case *flag.value < time.Millisecond:
			return usagef("--%s must be at least 1ms", flag.name)
		}
	}
	return nil
}
