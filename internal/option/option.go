// Package option names the options that a message may suggest, as a Go caller knows them. The command puts its flags
// in their place, so a library never names a flag. It may still quote a whole command, for an operator to run.
package option

// The options of a migration.
const (
	Tables        = "migrations.PlanOptions.Tables"
	PlanRefs      = "migrations.PlanOptions.Refs"
	WidenOnly     = "migrations.PlanOptions.WidenOnly"
	Blocking      = "the strategy migrations.Blocking"
	ShadowTable   = "the strategy migrations.ShadowTable"
	ShadowColumns = "the strategy migrations.ShadowColumns"
	Exclude       = "migrations.PlanOptions.Exclude"
	Allow         = "to the allow list of Plan.Write or Plan.FS:"
	Renumber      = "migrations.RunOptions.Renumber"
	Reversible    = "migrations.PlanOptions.Reversible"
	DownTo        = "migrations.Down with RunOptions.To at"
)

// MaxConnections is the limit of migrations.RunOptions.Connections, and of its flag.
const MaxConnections = 32

// The options of a merge.
const (
	Sources     = "merge.Run's list of sources"
	Skip        = "merge.Options.Skip"
	Shared      = "merge.Options.Shared"
	Match       = "merge.Options.Match"
	Rekey       = "merge.Options.Rekey"
	KeepKeys    = "merge.Options.KeepKeys"
	MergeRefs   = "merge.Options.Refs"
	Polymorphic = "merge.Ref.TypeColumn"
	Sentinels   = "merge.Options.Sentinels"
	TimeColumns = "merge.Options.TimeColumns"
	Restart     = "merge.Options.Restart"
)

// The options of a shard map.
const (
	Shards      = "placement.Open's list of shards"
	BucketBy    = "placement.Request.By"
	SharedTable = "placement.Request.Shared"
	GiveBuckets = "placement.Request.Give"
)

// The options of a split.
const (
	SplitVia     = "split.Request.Address"
	MaxPause     = "split.Request.MaxPause"
	AbandonSplit = "split.Abandon"
)

// UniquePerShard accepts, for a VSchema, unique indexes that cannot hold across shards.
const UniquePerShard = "vschema.Request.UniquePerShard"

// LeasesOnly sets a database up without the generator.
const LeasesOnly = "schema.LeasesOnly"
