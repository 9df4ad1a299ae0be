package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/migrations/merge"
)

type mergeLookupFlags struct {
	dsn, table     string
	source         int
	oldIDs, newIDs []string
	asJSON         bool
}

type mapEntry struct {
	Source int   `json:"source"`
	OldID  int64 `json:"old_id,string"`
	NewID  int64 `json:"new_id,string"`
}

func mergeLookupCommand() *cobra.Command {
	var f mergeLookupFlags
	cmd := &cobra.Command{
		Use:   "lookup --table T (--source N --old ID... | --new ID...)",
		Short: "Translate between a merged row's old and new ID",
		Long: `Look IDs up in the map that a merge left in its target.

For each --old, it prints the new ID. For each --new, it prints the source's number, a tab, and the old ID.
It stops at the first ID that the map lacks, with exit status 3.`,
		Example: `  snowkey merge lookup --dsn "$TARGET" --table orders --source 2 --old 17
  snowkey merge lookup --dsn "$TARGET" --table orders --new 1774591544325050368 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return mergeError(f.run(cmd)) },
	}
	addDSNFlag(cmd, &f.dsn)
	flags := cmd.Flags()
	flags.StringVar(&f.table, "table", "", "the `TABLE` that the IDs are keys of")
	flags.IntVar(&f.source, "source", 0, "the source's position `N` among the merge's --from flags, from 1")
	flags.StringArrayVar(&f.oldIDs, "old", nil, "an `ID` that a row had on that source; may be repeated")
	flags.StringArrayVar(&f.newIDs, "new", nil, "an `ID` that a row has in the target; may be repeated")
	flags.BoolVar(&f.asJSON, "json", false, "write one object a line: source, old_id, new_id")
	cobra.CheckErr(cmd.MarkFlagRequired("table"))
	cmd.MarkFlagsOneRequired("old", "new")
	cmd.MarkFlagsMutuallyExclusive("old", "new")
	cmd.MarkFlagsRequiredTogether("source", "old")
	return cmd
}

func (f *mergeLookupFlags) run(cmd *cobra.Command) error {
	var ids []int64
	for _, text := range append(f.oldIDs, f.newIDs...) {
		id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return usagef("%q is not an ID: %w; write it as a decimal integer", text, errors.Unwrap(err))
		}
		ids = append(ids, id)
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	db, err := connect(ctx, f.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	m, err := merge.OpenMap(ctx, db)
	if err != nil {
		return err
	}
	for _, id := range ids {
		entry, line := mapEntry{f.source, id, id}, ""
		if f.oldIDs != nil {
			entry.NewID, err = m.NewID(ctx, f.source, f.table, id)
			line = strconv.FormatInt(entry.NewID, 10)
		} else {
			entry.Source, entry.OldID, err = m.OldID(ctx, f.table, id)
			line = fmt.Sprintf("%d\t%d", entry.Source, entry.OldID)
		}
		if err != nil {
			return err
		}
		if f.asJSON {
			err = json.NewEncoder(out).Encode(entry)
		} else {
			_, err = fmt.Fprintln(out, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
