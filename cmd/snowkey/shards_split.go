package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/split"
)

type splitFlags struct {
	shards, gifts []string
	via           string
	maxPause      time.Duration
	noSwitch      bool
	abandon       bool
}

func shardsSplitCommand() *cobra.Command {
	var flags splitFlags
	cmd := &cobra.Command{
		Use:   "split --shard NAME=DSN... --give NAME=FIRST-LAST",
		Short: "Move buckets and their rows to a new PostgreSQL shard",
		Long: `Move some of one shard's buckets to a new shard, by PostgreSQL's logical replication: copy, catch up, verify,
fence the old shard, change the map, and delete the old rows.

The new shard needs snowkey init, the same schema, and no rows. Programs keep running, and must be able to connect to
it by the time that the map changes. The old shard pauses twice; a pause that would pass --max-pause is given up and
tried again.

If the command is interrupted, run it again. Until the map has changed, --abandon undoes it instead. Do one or the
other: the old shard keeps WAL for an unfinished split.`,
		Example: `  snowkey shards split --shard a="$A" --shard b="$B" --give b=512-1023
  snowkey shards split --shard a="$A" --shard b="$B" --give b=512-1023 --via 'host=10.0.0.5 port=5432' --no-switch
  snowkey shards split --shard a="$A" --shard b="$B" --abandon`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			shards, err := parseShards(flags.shards)
			if err != nil {
				return err
			}
			if flags.abandon {
				return abandonSplit(cmd, shards)
			}
			return runSplit(cmd, shards, flags)
		},
	}
	cmd.Flags().SortFlags = false
	addShardFlag(cmd, &flags.shards)
	cmd.Flags().StringArrayVar(&flags.gifts, "give", nil, "the new shard and its buckets, as `NAME=FIRST-LAST`")
	cmd.Flags().StringVar(&flags.via, "via", "",
		"libpq `KEYWORDS` by which the new server reaches the old one, where they differ from the old shard's DSN")
	cmd.Flags().DurationVar(&flags.maxPause, "max-pause", 2*time.Second, "the longest that the old shard's writers may wait")
	cmd.Flags().BoolVar(&flags.noSwitch, "no-switch", false, "copy and verify, and leave the new shard following the old one")
	cmd.Flags().BoolVar(&flags.abandon, "abandon", false, "undo an unfinished split, and empty the new shard")
	cmd.MarkFlagsMutuallyExclusive("abandon", "no-switch")
	return cmd
}

func (f splitFlags) request(shards []namedDSN) (split.Request, error) {
	gifts, err := parseGifts(f.gifts)
	switch {
	case err != nil:
		return split.Request{}, err
	case len(gifts) != 1:
		return split.Request{}, usagef("pass --give once, to name the new shard and its buckets, such as b=512-1023")
	case f.maxPause < split.MinPause || f.maxPause > time.Hour:
		return split.Request{}, usagef("--max-pause must be from %s to 1h", split.MinPause)
	case !libpqKeywords.MatchString(f.via): // it is not quoted back, since it may hold a password
		return split.Request{}, usagef("--via takes libpq's keywords, such as 'host=10.0.0.5 port=5432'")
	}
	address := func(name string) (string, error) {
		at := slices.IndexFunc(shards, func(s namedDSN) bool { return s.name == name })
		return subscriptionAddress(shards[at].dsn, f.via)
	}
	return split.Request{Give: gifts[0], Address: address, MaxPause: f.maxPause, NoSwitch: f.noSwitch}, nil
}

func runSplit(cmd *cobra.Command, shards []namedDSN, flags splitFlags) error {
	request, err := flags.request(shards)
	if err != nil {
		return err
	}
	return withCluster(cmd.Context(), shards, placement.Open, func(cluster *placement.Cluster) error {
		shown := newProgress(cmd.ErrOrStderr())
		request.Progress = func(step split.Step, done, total int64) { shown.update(string(step), done, total) }
		result, err := split.Run(cmd.Context(), cluster, request)
		shown.close()
		if err != nil {
			return err
		}
		return printSplit(cmd.OutOrStdout(), cluster, request, result)
	})
}

func printSplit(out io.Writer, cluster *placement.Cluster, request split.Request, result split.Result) error {
	target, buckets := request.Give.Name, request.Give.Buckets
	if result.LongestPause > 0 {
		fmt.Fprintf(out, "Verified %s. The longest pause of shard %s was %s.\n",
			figure.Counted(int(result.Verified), "row"), result.Source, figure.Duration(result.LongestPause))
	}
	switch {
	case result.Source == "":
		fmt.Fprintf(out, "Shard %s has buckets %s already.\n", target, buckets)
	case len(cluster.Current.Shard(target).Buckets) == 0:
		fmt.Fprintf(out, "Shard %s is following shard %s, and the map has not changed. "+
			"Finish without --no-switch, or undo with --abandon.\n", target, result.Source)
		return nil
	default:
		fmt.Fprintf(out, "Moved buckets %s to shard %s, and deleted %s from shard %s.\n",
			buckets, target, figure.Counted(int(result.Deleted), "row"), result.Source)
	}
	return printMap(out, cluster.Current)
}

func abandonSplit(cmd *cobra.Command, shards []namedDSN) error {
	return withCluster(cmd.Context(), shards, placement.OpenSome, func(cluster *placement.Cluster) error {
		abandoned, err := split.Abandon(cmd.Context(), cluster)
		out := cmd.OutOrStdout()
		switch {
		case err != nil:
			return err
		case abandoned.Source == "":
			fmt.Fprintln(out, "None of these shards is in a split.")
		case abandoned.TargetMissed:
			fmt.Fprintf(out, "Abandoned the split on shard %s. If shard %s still exists, run this again with both: "+
				"it may have a subscription, with a password, and copies of rows.\n", abandoned.Source, abandoned.Target)
		default:
			fmt.Fprintf(out, "Abandoned the split from shard %s to shard %s.\n", abandoned.Source, abandoned.Target)
		}
		return nil
	})
}
