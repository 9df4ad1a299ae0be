package main

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/cmd/snowkey/internal/inspection"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/readonly"
	"github.com/snowkey-go/snowkey/migrations/audit"
	"github.com/snowkey-go/snowkey/migrations/refs"
)

type inspectFlags struct {
	dsns, refs          []string
	refsFile            string
	audit               audit.Options
	scanLimit           inspection.ScanLimit
	minFill             float64
	analyze, extensions bool
	ignore              []string
	since               string
	minDays             float64
	view                inspection.View
	json                bool
	html, prometheus    string

	// check fills these in.
	ignored inspection.Patterns
	earlier *inspection.Earlier
	// keyspace is nil unless the databases are the shards of a Vitess keyspace.
	keyspace *inspection.Keyspace
}

const (
	defaultTop = 20
	// defaultMinDays leaves time to plan, rehearse and run a migration.
	defaultMinDays = 90
)

func inspectCommand() *cobra.Command {
	f := inspectFlags{scanLimit: inspection.ScanLimit(readonly.DefaultScanLimit)}
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Measure a database's keys and indexes, and find what is about to break",
		Long: `For each table, inspect shows the kind of key, how much of its range is used, and the size, fill and
order of its index. It finds keys that are running out, Snowflake tables whose old counter is still live, and
IDs held as text or floats. Given several databases, it also finds IDs that occur on more than one, different
layouts and overlapping node ranges. Each finding ends in the command that mends it, and the worst comes first.
With a shard map, it finds rows that are on the wrong shard, and shows how evenly the shards are filled. Given a
keyspace behind Vitess's vtgate, it does all of that for every shard, by the VSchema.

From a Snowflake table's newest IDs it reads the rate and the number of writers, and says which layout would
fill its index best. Given an earlier run's JSON, it says how many days each key has left.

It is meant for production. It writes nothing unless --analyze or --extensions says so, waits at most a second
for a lock, and estimates whatever is larger than --scan-limit. With few privileges it estimates too, and
names the grant that would help.

The exit status is 3 if it finds a danger. Warnings and notes leave it 0.`,
		Example: `  snowkey inspect --dsn postgres://app@localhost/shop
  snowkey inspect --table orders --html orders.html
  snowkey inspect --dsn "$SHARD_1" --dsn "$SHARD_2" --shared countries
  snowkey inspect --sort frees --top 10 --ignore 'tmp_*'
  snowkey inspect --since last-week.json --prometheus snowkey.prom
  snowkey inspect --max-used 50 --min-fill 40 --json > keys.json   # for cron`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.dsns, "dsn", nil,
		"the database's `DSN`; repeat it to compare shards (default $"+dsnVariable+")")
	flags.StringArrayVar(&f.audit.Tables, "table", nil, "inspect only this `TABLE`, as name or schema.name; repeatable")
	flags.StringArrayVar(&f.ignore, "ignore", nil, "leave out the tables that match this `PATTERN`, such as 'tmp_*'; repeatable")
	addRefsFlag(cmd, &f.refsFile)
	flags.StringArrayVar(&f.refs, "ref", nil,
		"a reference that has no foreign key, as `CHILD.COLUMN=PARENT`; repeatable")
	flags.StringArrayVar(&f.audit.Shared, "shared", nil, "a `TABLE` that every shard has a copy of; repeatable")
	addLayoutFlag(cmd, &f.audit.Layout)
	flags.Float64Var(&f.audit.MaxUsedPercent, "max-used", audit.DefaultMaxUsedPercent,
		"a key is a danger once it has used this `PERCENT` of its range")
	flags.Float64Var(&f.minFill, "min-fill", 0, "an index is a danger if its leaves are under this `PERCENT` full")
	flags.StringVar(&f.since, "since", "", "give each key's growth and days left, from an earlier run's JSON `FILE`")
	flags.Float64Var(&f.minDays, "min-days", defaultMinDays, "with --since, a key is a danger with fewer than these `DAYS` left")
	flags.TextVar(&f.scanLimit, "scan-limit", f.scanLimit, "estimate tables and indexes above this `SIZE`, or none")
	flags.DurationVar(&f.audit.Timeout, "timeout", readonly.DefaultTimeout,
		"the longest that any one statement may run")
	flags.BoolVar(&f.analyze, "analyze", false, "refresh each table's statistics first")
	flags.BoolVar(&f.extensions, "extensions", false,
		"use PostgreSQL's pgstattuple and pageinspect without installing them for good; needs a superuser")
	flags.TextVar(&f.view.Sort, "sort", inspection.ByUrgency,
		"order the tables by this `KEY`: urgency, name, used, days, rows, size, fill or frees")
	flags.IntVar(&f.view.Top, "top", defaultTop, "show the first `N` findings and tables, or 0 for all")
	flags.BoolVar(&f.json, "json", false, "write JSON")
	flags.StringVar(&f.html, "html", "", "also write a report to this `FILE`")
	flags.StringVar(&f.prometheus, "prometheus", "",
		"also write metrics in Prometheus's text format to this `FILE`, or with - print only those")
	completeFrom(cmd, "sort", inspection.SortKeys())
	return cmd
}

func (f *inspectFlags) run(cmd *cobra.Command) error {
	if err := f.checkOutputs(cmd.Flags()); err != nil {
		return err
	}
	if err := f.readEarlier(cmd.Flags()); err != nil {
		return err
	}
	databases, err := f.check()
	if err != nil {
		return err
	}
	var shards []audit.Shard
	for _, d := range databases {
		db, err := f.open(cmd.Context(), d)
		if err != nil {
			return err
		}
		defer db.Close()
		parts, err := openKeyspace(cmd.Context(), d, db)
		if err != nil {
			return err
		}
		defer parts.close()
		if len(parts) == 0 {
			shards = append(shards, audit.Shard{Name: d.String(), DB: db})
			continue
		}
		if len(databases) > 1 {
			return usagef("%s is a Vitess keyspace, whose shards are compared with each other; inspect it by itself", d)
		}
		if shards, err = f.takeKeyspace(cmd.Context(), db, parts); err != nil {
			return err
		}
	}
	result, err := f.inspect(cmd.Context(), shards, cmd.ErrOrStderr())
	if errors.Is(err, audit.ErrNoTable) || errors.Is(err, refs.ErrMistake) {
		return wrongUsage(err)
	} else if err != nil {
		return err
	}
	if err := f.write(cmd, result); err != nil {
		return err
	}
	if result.Dangers() > 0 {
		return refused(errors.New("the inspection found a danger"))
	}
	return nil
}

// open connects to a database, and never creates or writes one that is a file.
func (f *inspectFlags) open(ctx context.Context, d dsn.DSN) (*sql.DB, error) {
	if !d.Family().Capabilities().Embedded {
		return dsn.Open(ctx, d)
	}
	if _, err := os.Stat(d.Database()); err != nil {
		return nil, err
	}
	if err := f.keepOutputsOff(d.Database(), "the database itself"); err != nil {
		return nil, err
	}
	return dsn.Open(ctx, d.WithParam("mode", "ro"))
}

// check refuses bad flags before anything connects, and returns the databases.
func (f *inspectFlags) check() ([]dsn.DSN, error) {
	switch used := f.audit.MaxUsedPercent; {
	case !(used > 0 && used <= 100):
		return nil, usagef("--max-used is %v; it must be above 0 and at most 100", used)
	case !(f.minFill >= 0 && f.minFill <= 100):
		return nil, usagef("--min-fill is %v; it must be from 0 to 100", f.minFill)
	case f.audit.Timeout < time.Millisecond:
		return nil, usagef("--timeout is %s; it must be at least 1ms", f.audit.Timeout)
	}
	var err error
	if f.ignored, err = inspection.ParsePatterns(f.ignore); err != nil {
		return nil, usagef("--ignore: %w", err)
	}
	if f.audit.Refs, err = readRefsFile(f.refsFile); err != nil {
		return nil, err
	}
	if err := f.keepOutputsOff(f.refsFile, "the references file"); err != nil {
		return nil, err
	}
	for _, ref := range f.refs {
		child, parent, _ := strings.Cut(ref, "=")
		dot := strings.LastIndexByte(child, '.')
		if dot <= 0 || dot == len(child)-1 || parent == "" {
			return nil, usagef("--ref %q is not CHILD.COLUMN=PARENT, such as invoices.order_id=orders", ref)
		}
		f.audit.References = append(f.audit.References, audit.Reference{
			Table: strings.TrimSpace(child[:dot]), Column: strings.TrimSpace(child[dot+1:]),
			Parent: strings.TrimSpace(parent),
		})
	}
	if len(f.dsns) == 0 {
		f.dsns = []string{""}
	} else if slices.Contains(f.dsns, "") { // an unset shell variable must not stand for $SNOWKEY_DSN
		return nil, usagef("a --dsn is empty")
	}
	var databases []dsn.DSN
	for _, text := range f.dsns {
		d, err := parseDSN(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(databases, func(other dsn.DSN) bool { return other.String() == d.String() }) {
			return nil, usagef("%s is given twice", d)
		}
		databases = append(databases, d)
	}
	return databases, nil
}
