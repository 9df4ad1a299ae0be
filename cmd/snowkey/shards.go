package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dsn"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

func shardsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shards",
		Short: "Record which shard holds each bucket, and add shards",
		Long: `In the sharded layout, every ID ends in a bucket, and a row shares its parent's or its tenant's. The shard map
gives each bucket to a shard. Every shard has a copy, and programs route by it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(shardsSetCommand(), shardsShowCommand(), shardsSplitCommand())
	return cmd
}

// namedDSN is the value of one --shard.
type namedDSN struct {
	name string
	dsn  dsn.DSN
}

func addShardFlag(cmd *cobra.Command, texts *[]string) {
	cmd.Flags().StringArrayVar(texts, "shard", nil, "a shard, as `NAME=DSN`; repeat it for every one")
}

func parseShards(texts []string) ([]namedDSN, error) {
	if len(texts) == 0 {
		return nil, usagef("no shard given; pass --shard NAME=DSN for each")
	}
	var shards []namedDSN
	for _, text := range texts {
		name, address, _ := strings.Cut(text, "=")
		if err := shardmap.CheckName(name); err != nil {
			return nil, usagef("--shard is NAME=DSN, and %w", err)
		}
		if address == "" { // an unset shell variable must not stand for $SNOWKEY_DSN
			return nil, usagef("--shard %s has no DSN", name)
		}
		if slices.ContainsFunc(shards, func(s namedDSN) bool { return s.name == name }) {
			return nil, usagef("--shard %s is given twice", name)
		}
		d, err := parseDSN(address)
		if err != nil {
			return nil, err
		}
		shards = append(shards, namedDSN{name, d})
	}
	return shards, nil
}

// opener is [placement.Open] or [placement.OpenSome].
type opener func(context.Context, []placement.Database) (*placement.Cluster, error)

// withCluster connects to the shards for the length of work.
func withCluster(ctx context.Context, shards []namedDSN, open opener, work func(*placement.Cluster) error) error {
	var databases []placement.Database
	for _, shard := range shards {
		db, err := dsn.Open(ctx, shard.dsn)
		if err != nil {
			return fmt.Errorf("shard %s: %w", shard.name, err)
		}
		defer db.Close()
		databases = append(databases, placement.Database{Name: shard.name, DB: db})
	}
	cluster, err := open(ctx, databases)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return work(cluster)
}

func shardsSetCommand() *cobra.Command {
	var shardTexts, gifts []string
	var request placement.Request
	cmd := &cobra.Command{
		Use:   "set --shard NAME=DSN...",
		Short: "Make the shard map, or add tables and shards to it",
		Long: `Make or change the shard map, on every shard. It moves no row: it reads each sharded table in full, and refuses
a map by which any row would be on the wrong shard.

Every table must be in the map, with --by or --shared. Those that are in it already need not be named again. A first
map shares the buckets evenly, unless --give says otherwise. Later, a new shard holds only what --give hands it.

Programs may keep running, and follow the new map by themselves. A shard that loses buckets makes them wait while it
is read once more. If the command is interrupted, run it again.`,
		Example: `  snowkey shards set --shard a="$A" --shard b="$B" --by customers.id --by orders.customer_id --shared countries
  snowkey shards set --shard a="$A" --shard b="$B" --shard c="$C" --give c=768-1023   # buckets with no rows`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			shards, err := parseShards(shardTexts)
			if err != nil {
				return err
			}
			if request.Give, err = parseGifts(gifts); err != nil {
				return err
			}
			return withCluster(cmd.Context(), shards, placement.Open, func(cluster *placement.Cluster) error {
				if err := cluster.Set(cmd.Context(), request); err != nil {
					return err
				}
				return printMap(cmd.OutOrStdout(), cluster.Current)
			})
		},
	}
	cmd.Flags().SortFlags = false
	addShardFlag(cmd, &shardTexts)
	cmd.Flags().StringArrayVar(&request.By, "by", nil,
		"the column that gives a table's rows their bucket, as `TABLE.COLUMN`; repeatable")
	cmd.Flags().StringArrayVar(&request.Shared, "shared", nil, "a `TABLE` that every shard has a copy of; repeatable")
	cmd.Flags().StringArrayVar(&gifts, "give", nil, "hand buckets to a shard, as `NAME=FIRST-LAST`; repeatable")
	return cmd
}

func parseGifts(texts []string) ([]shardmap.Shard, error) {
	var gifts []shardmap.Shard
	for _, text := range texts {
		name, ranges, _ := strings.Cut(text, "=")
		buckets, err := shardmap.ParseBuckets(ranges)
		if err != nil || len(buckets) == 0 || shardmap.CheckName(name) != nil {
			return nil, usagef("--give %q is not NAME=FIRST-LAST, such as b=512-1023 or b=0-99,200-299", text)
		}
		gifts = append(gifts, shardmap.Shard{Name: name, Buckets: buckets})
	}
	return gifts, nil
}

func shardsShowCommand() *cobra.Command {
	var dsnText string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Print a shard's copy of the map",
		Example: `  snowkey shards show --dsn "$A"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			db, err := connect(cmd.Context(), dsnText)
			if err != nil {
				return err
			}
			defer db.Close()
			stored, err := placement.Read(cmd.Context(), db)
			switch {
			case errors.Is(err, shardmap.ErrNone):
				return refused(err)
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(stored.Map)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "This is shard %s.\n", stored.Name)
			return printMap(cmd.OutOrStdout(), stored.Map)
		},
	}
	addDSNFlag(cmd, &dsnText)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

func printMap(out io.Writer, m shardmap.Map) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "The shard map is at version %d.\n\nSHARD\tBUCKETS\n", m.Version)
	for _, shard := range m.Shards {
		fmt.Fprintf(w, "%s\t%s\n", shard.Name, cmp.Or(shard.Buckets.String(), "none"))
	}
	fmt.Fprintf(w, "\nTABLE\tPLACED\n")
	for _, table := range m.Tables {
		placed := "by " + catalog.Typed(table.Column)
		if table.Shared() {
			placed = "on every shard"
		}
		if table.UnbucketedThrough > 0 {
			placed += fmt.Sprintf("; keys up to %d have no bucket", table.UnbucketedThrough)
		}
		fmt.Fprintf(w, "%s\t%s\n", table.CatalogName(), placed)
	}
	return w.Flush()
}
