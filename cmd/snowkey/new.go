package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/idgen/sqllease"
)

const maxNewIDs = 1_000_000_000

func newCommand() *cobra.Command {
	var (
		node, dsnText string
		count         int
		layout        idgen.Layout
	)
	cmd := &cobra.Command{
		Use:   "new (--node N | --dsn D)",
		Short: "Print new IDs",
		Long: `Print new IDs in decimal, one a line.

With --dsn, a node is leased from a database that "snowkey init" has set up, and the IDs are unique
whoever else is generating. With --node, you vouch that nothing else uses that node at the moment.`,
		Example: `  snowkey new --node 7
  snowkey new --dsn postgres://app@localhost/shop -n 1000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if count < 1 || count > maxNewIDs {
				return usagef("--count is %d, and must be from 1 to 1,000,000,000", count)
			}
			var opts []idgen.Option
			if cmd.Flags().Changed("layout") {
				opts = append(opts, idgen.WithLayout(layout))
			}
			if cmd.Flags().Changed("node") {
				gen, err := fixedGenerator(node, opts)
				if err != nil {
					return wrongUsage(err)
				}
				return printIDs(cmd.Context(), cmd.OutOrStdout(), gen, count)
			}
			if dsnText == "" && os.Getenv(dsnVariable) == "" {
				return usagef("there is no default node; pass --node N, or --dsn to lease one")
			}
			return printLeasedIDs(cmd, dsnText, opts, count)
		},
	}
	// A string, since the flag package reads 010 as eight.
	cmd.Flags().StringVar(&node, "node", "", "a node `N` that no other generator is using")
	addDSNFlag(cmd, &dsnText)
	cmd.MarkFlagsMutuallyExclusive("node", "dsn")
	cmd.Flags().IntVarP(&count, "count", "n", 1, "how many IDs to print")
	addLayoutFlag(cmd, &layout)
	cmd.Flags().Lookup("layout").DefValue = "twitter, or the database's"
	return cmd
}

func fixedGenerator(text string, opts []idgen.Option) (*idgen.Generator, error) {
	node, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("--node is %q, and must be a decimal number such as 7", text)
	}
	return idgen.New(node, opts...)
}

func printLeasedIDs(cmd *cobra.Command, dsnText string, opts []idgen.Option, count int) error {
	db, err := connect(cmd.Context(), dsnText)
	if err != nil {
		return err
	}
	defer db.Close()
	gen, err := idgen.Lease(cmd.Context(), sqllease.New(db), opts...)
	for _, refusal := range []error{idgen.ErrNotInstalled, idgen.ErrNoFreeNode, idgen.ErrLayoutMismatch, idgen.ErrClockSkew} {
		if errors.Is(err, refusal) {
			return refused(err)
		}
	}
	if err != nil {
		return err
	}
	err = printIDs(cmd.Context(), cmd.OutOrStdout(), gen, count)
	if closeErr := gen.Close(); closeErr != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "snowkey: note:", closeErr) // the IDs are good all the same
	}
	return err
}

func printIDs(ctx context.Context, out io.Writer, gen *idgen.Generator, count int) error {
	ids, text := make([]int64, 4096), []byte(nil)
	for ; count > 0; count -= len(ids) {
		ids, text = ids[:min(count, len(ids))], text[:0]
		if err := errors.Join(ctx.Err(), gen.Fill(ids)); err != nil {
			return err
		}
		for _, id := range ids {
			text = append(strconv.AppendInt(text, id, 10), '\n')
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return nil
}
