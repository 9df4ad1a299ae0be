package main

import (
	"strings"

	"github.com/snowkey-go/snowkey/internal/option"
)

// asFlags rewords a library's message for the command line.
var asFlags = strings.NewReplacer(
	option.Tables, "--table",
	option.PlanRefs, "--ref",
	option.WidenOnly, "--widen-only",
	option.Blocking, "--strategy blocking",
	option.ShadowTable, "--strategy shadow-table",
	option.ShadowColumns, "--strategy shadow-columns",
	option.Exclude, "--exclude",
	option.Allow, "--allow",
	option.Renumber, "--renumber",
	option.Reversible, "--reversible",
	option.DownTo, "down --to",
	option.Sources, "--from",
	option.Skip, "--skip",
	option.Shared, "--shared",
	option.Match, "--match",
	option.Rekey, "--rekey",
	option.KeepKeys, "--keep-keys",
	option.MergeRefs, "--ref",
	option.Polymorphic, "--poly",
	option.Sentinels, "--sentinel",
	option.TimeColumns, "--time-column",
	option.Restart, "--restart",
	option.Shards, "--shard",
	option.BucketBy, "--by",
	option.SharedTable, "--shared",
	option.GiveBuckets, "--give",
	option.SplitVia, "--via",
	option.MaxPause, "--max-pause",
	option.AbandonSplit, "snowkey shards split --abandon",
	option.UniquePerShard, "--unique-per-shard",
	option.LeasesOnly, "snowkey init --leases-only",
).Replace
