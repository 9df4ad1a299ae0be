package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/migrations"
)

type migratePlanFlags struct {
	dsn, out, strategy, refsFile string
	refs, allow                  []string
	options                      migrations.PlanOptions
}

func migratePlanCommand() *cobra.Command {
	var f migratePlanFlags
	cmd := &cobra.Command{
		Use:   "plan (--table T... | --all) --out DIR",
		Short: "Write a migration as goose files, changing nothing in the database",
		Long: `Read the catalog, find each key's family, and print the migration with its locks and hazards.

A column with no foreign key is widened too if it is likely to hold the key, and is a hazard if that is unsure.
snowkey refs shows the evidence, and writes the file in which to settle them.

No file is written until --allow accepts every hazard. Whatever cannot be migrated safely is refused by name.
The files hold nothing that is particular to one database, so they serve every shard with the same schema.`,
		Example: `  snowkey migrate plan --table orders --out migrations/orders
  snowkey migrate plan --all --ref audit.customer_id=customers --out migrations/keys --allow all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return migrationError(f.run(cmd)) },
	}
	addDSNFlag(cmd, &f.dsn)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.options.Tables, "table", nil, "a `TABLE` whose key is to move; may be repeated")
	flags.BoolVar(&f.options.All, "all", false, "every table with an auto-increment key")
	flags.StringArrayVar(&f.options.Exclude, "exclude", nil,
		"a `TABLE` to leave as it is, with every key that it holds; may be repeated")
	flags.StringVar(&f.out, "out", "", "the `DIR` to write to, which must hold no other SQL files")
	addRefsFlag(cmd, &f.refsFile)
	flags.StringArrayVar(&f.refs, "ref", nil, "a reference with no foreign key, as `CHILD.COLUMN=PARENT`; may be repeated")
	flags.StringVar(&f.strategy, "strategy", "auto",
		"auto, online or blocking; or one online strategy by name: shadow-table or shadow-columns")
	flags.DurationVar(&f.options.MaxSwap, "max-swap", 2*time.Second, "the longest that one swap should block the application")
	flags.StringSliceVar(&f.allow, "allow", nil, "the `HAZARDS` to accept, with commas between, or all")
	flags.BoolVar(&f.options.Reversible, "reversible", false,
		"keep the old storage after the swap, so that down can go back to it")
	flags.BoolVar(&f.options.WidenOnly, "widen-only", false, "make the columns bigint, but let the keys go on counting")
	flags.BoolVar(&f.options.RequireIDs, "require-ids", false, "after the switch, make omitting a key an error")
	cmd.MarkFlagsOneRequired("table", "all")
	cmd.MarkFlagsMutuallyExclusive("table", "all")
	cmd.MarkFlagsMutuallyExclusive("widen-only", "require-ids")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (f *migratePlanFlags) run(cmd *cobra.Command) error {
	allow, err := f.parse()
	if err != nil {
		return wrongUsage(err)
	}
	if f.options.RefsFile, err = readRefsFile(f.refsFile); err != nil {
		return err
	}
	db, err := connect(cmd.Context(), f.dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	bars := newProgress(cmd.ErrOrStderr())
	f.options.OnProgress = bars.update
	plan, err := migrations.NewPlan(cmd.Context(), db, f.options)
	bars.close()
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	printPlan(out, plan)
	if err := plan.Write(f.out, allow...); err != nil || plan.Empty() {
		return err
	}
	printNextCommands(out, plan, shellWord(f.out))
	return nil
}

func (f *migratePlanFlags) parse() ([]migrations.HazardCode, error) {
	var err error
	f.options.Strategy, err = migrations.ParseStrategy(f.strategy)
	switch {
	case err != nil:
		return nil, err
	case f.options.MaxSwap < time.Millisecond:
		return nil, fmt.Errorf("--max-swap must be at least 1ms")
	case f.out == "":
		return nil, fmt.Errorf("--out is empty; name a directory")
	case !f.options.All && len(f.options.Tables) == 0:
		return nil, fmt.Errorf("no table is chosen; pass --table or --all")
	}
	for _, typed := range f.refs {
		ref, err := migrations.ParseRef(typed)
		if err != nil {
			return nil, err
		}
		f.options.Refs = append(f.options.Refs, ref)
	}
	var allow []migrations.HazardCode
	for _, typed := range f.allow {
		code, err := migrations.ParseHazardCode(typed)
		if err != nil {
			return nil, err
		}
		allow = append(allow, code)
	}
	return allow, nil
}

var plainShellWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
