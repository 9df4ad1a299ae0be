package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/migrations/schema"
)

type initFlags struct {
	dsn, nodes             string
	layout                 idgen.Layout
	leasesOnly             bool
	export, engine, format string
}

func initCommand() *cobra.Command {
	var flags initFlags
	cmd := &cobra.Command{
		Use:   "init --nodes A-B",
		Short: "Install snowkey's tables and functions, and give a database its nodes",
		Long: `Install snowkey's tables and functions, and give the database its range of nodes.

No two databases whose IDs may ever meet can share a node, so there is no default range. On a server,
the first node goes to the generator inside the database, and the others are leased to processes.

It is safe to run again, and from many places at once. Another range replaces the old one, unless a
lease is live.

Choose the layout before the first ID is made:
  twitter  the default. IDs have 19 digits, so they must reach JavaScript as strings
  js       for a front end that reads IDs as numbers. It has 256 nodes, and 16,000 IDs a second for each
  dense    for a busy InnoDB table with many writers. IDs sort by time only to the second
  sharded  for related rows that must stay on one shard. It has 256 nodes, and 16,000 IDs a second for each

Without --layout, a database keeps the one that it has. With another, it changes if no ID has been
made, or if every new ID will be above every old one: from js to the others, but not back.

With --export, it changes no database, and adds the SQL files to your own goose or golang-migrate
folder instead. The files hold no node number, so run init with --nodes on each database after them.`,
		Example: `  snowkey init --dsn postgres://app@localhost/shop --nodes 0-63
  snowkey init --dsn mysql://app@localhost/shard2 --nodes 64-127 --layout js
  snowkey init --export db/migrations --engine postgres`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("export") {
				return exportSchema(cmd, flags)
			}
			return runInit(cmd, flags)
		},
	}
	addDSNFlag(cmd, &flags.dsn)
	addLayoutFlag(cmd, &flags.layout)
	cmd.Flags().Lookup("layout").DefValue = "the database's, or twitter"
	cmd.Flags().StringVar(&flags.nodes, "nodes", "", "this database's own nodes, as `A-B`")
	cmd.Flags().BoolVar(&flags.leasesOnly, "leases-only", false, "leave out the generator and the SQL functions")
	cmd.Flags().StringVar(&flags.export, "export", "", "add the SQL files to your migrations in `DIR`")
	cmd.Flags().StringVar(&flags.engine, "engine", "",
		"the `ENGINE` to export for: postgres, mysql, mariadb or sqlite (default: ask --dsn)")
	cmd.Flags().StringVar(&flags.format, "format", "",
		"the `TOOL` to export for: goose or golang-migrate (default: the one whose files are there, or goose)")
	return cmd
}

func noteJavaScript(w io.Writer, layout idgen.Layout) {
	if layout.FitsJavaScript() {
		return
	}
	fmt.Fprint(w, "Note: these IDs are too large for JavaScript's numbers, which round them with no error. Send them to browsers as\nstrings.")
	if layout.MaxBucket() == 0 { // js has no buckets, so it cannot replace a layout that routes by them
		fmt.Fprint(w, " If a front end must go on reading numbers, run init again with --layout js before the first ID is made.")
	}
	fmt.Fprintln(w)
}

func runInit(cmd *cobra.Command, flags initFlags) error {
	if flags.engine != "" {
		return usagef("--engine goes with --export; otherwise the database says which it is")
	}
	if flags.format != "" {
		return usagef("--format goes with --export")
	}
	if flags.nodes == "" {
		return usagef("no range given; pass one that no other database has, such as --nodes 0-63")
	}
	nodes, err := schema.ParseRange(flags.nodes)
	if err != nil {
		return wrongUsage(err)
	}
	var opts []schema.Option
	if cmd.Flags().Changed("layout") {
		opts = append(opts, schema.WithLayout(flags.layout))
	}
	if flags.leasesOnly {
		opts = append(opts, schema.LeasesOnly())
	}

	ctx := cmd.Context()
	db, err := connect(ctx, flags.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	before, err := readMetadata(ctx, db)
	hadRange := err == nil
	if !hadRange && !errors.Is(err, idgen.ErrNotInstalled) {
		return err
	}
	changesLayout := hadRange && cmd.Flags().Changed("layout") && flags.layout != before.Layout
	err = nil
	if changesLayout {
		err = schema.ChangeLayout(ctx, db, flags.layout, nodes)
	}
	if err == nil {
		err = schema.Install(ctx, db, nodes, opts...)
	}
	switch {
	case errors.Is(err, schema.ErrBadRange):
		return wrongUsage(err)
	case errors.Is(err, idgen.ErrLiveLease), errors.Is(err, idgen.ErrLayoutMismatch):
		return refused(err)
	case err != nil:
		return err
	}
	after, err := readMetadata(ctx, db)
	if err != nil {
		return err
	}

	out := cmd.OutOrStdout()
	switch old := schema.NodeRange(before.First, before.Last); {
	case !hadRange:
		fmt.Fprintf(out, "Installed snowkey in %s.\n", after.engine.Product())
	case changesLayout:
		fmt.Fprintf(out, "Changed the layout from %s to %s. Change every other shard's too, and any program that states it.\n",
			before.Layout, after.Layout)
	case old != nodes:
		fmt.Fprintf(out, "Moved the range from %s to %s.\n", old, nodes)
	case after.hasGenerator != before.hasGenerator:
		fmt.Fprintln(out, "Added the generator.")
	default:
		fmt.Fprintln(out, "snowkey is up to date.")
	}
	after.summarize(out)
	if !hadRange {
		noteJavaScript(cmd.ErrOrStderr(), after.Layout)
	}
	return warnOfSettings(ctx, cmd.ErrOrStderr(), db, after)
}
