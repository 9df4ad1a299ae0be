package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/snowkey-go/snowkey/cmd/snowkey/internal/advice"
	"github.com/snowkey-go/snowkey/cmd/snowkey/internal/inspection"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/migrations/audit"
	"github.com/snowkey-go/snowkey/shardsim/indexstat"
)

func (f *inspectFlags) readEarlier(flags *pflag.FlagSet) (err error) {
	switch {
	case !flags.Changed("since") && (flags.Changed("min-days") || f.view.Sort == inspection.ByDays):
		return usagef("the days that a key has left come from its growth; add --since with an earlier run's --json")
	case !flags.Changed("since"):
		return nil
	case f.since == "":
		return usagef("--since is empty")
	case !(f.minDays >= 0):
		return usagef("--min-days is %v; it must be at least 0", f.minDays)
	}
	if f.earlier, err = inspection.ReadEarlier(f.since, time.Now()); err != nil {
		return usagef("--since: %w", err)
	}
	return f.keepOutputsOff(f.since, "the file of --since")
}

// takeKeyspace returns a keyspace's shards as the databases to inspect.
func (f *inspectFlags) takeKeyspace(ctx context.Context, gate *sql.DB, parts keyspaceShards) ([]audit.Shard, error) {
	// Only the first shard has snowkey's settings.
	layout, err := recordedLayoutOr(ctx, gate, f.audit.Layout)
	if err != nil {
		return nil, err
	}
	f.audit.Layout = layout
	f.keyspace = &inspection.Keyspace{Layout: layout, Gate: dbconn.On(gate)}
	var shards []audit.Shard
	for _, part := range parts {
		shards = append(shards, audit.Shard{Name: part.dsn.String(), DB: part.db})
		f.keyspace.Shards = append(f.keyspace.Shards, inspection.KeyspaceShard{Shard: part.Shard, Label: part.dsn.String()})
	}
	return shards, nil
}

func (f *inspectFlags) inspect(ctx context.Context, shards []audit.Shard, stderr io.Writer) (inspection.Result, error) {
	// cron mails whatever a job prints, so only a terminal hears of progress.
	if !isTerminal(stderr) {
		stderr = io.Discard
	}
	progress := newProgress(stderr)
	defer progress.close()

	began := time.Now()
	f.audit.ScanLimit = int64(f.scanLimit)
	progress.update("checking keys", 0, 0)
	keys, err := audit.Run(ctx, shards, f.audit)
	if err != nil {
		return inspection.Result{}, err
	}
	placements, err := inspection.ReadPlacements(ctx, shards, f.audit.Timeout)
	if err != nil {
		return inspection.Result{}, err
	}
	keys.Findings = slices.DeleteFunc(keys.Findings, func(f audit.Finding) bool { return inspection.SharedByMap(placements, f) })
	readings := make([]inspection.Reading, len(shards))
	for i, shard := range shards {
		progress.update("measuring indexes", int64(i), int64(len(shards)))
		if readings[i], err = f.measure(ctx, shard, keys.Keys); err != nil {
			return inspection.Result{}, fmt.Errorf("%s: %w", shard.Name, err)
		}
	}
	result := inspection.New(began, keys, readings, inspection.Options{MinFillPercent: f.minFill, Ignore: f.ignored})
	if f.keyspace != nil {
		if placements, err = result.KeyspacePlacements(ctx, *f.keyspace); err != nil {
			return inspection.Result{}, err
		}
	}
	if err := result.AddPlacements(ctx, shards, placements, f.audit); err != nil {
		return inspection.Result{}, err
	}
	if f.earlier != nil {
		err = f.addGrowth(ctx, shards, &result)
	}
	return result, err
}

func (f *inspectFlags) measure(ctx context.Context, shard audit.Shard, keys []audit.Key) (inspection.Reading, error) {
	indexes, err := indexstat.Read(ctx, shard.DB, indexstat.Options{
		Tables: f.audit.Tables, Ignore: f.ignored.Match, ScanLimit: f.audit.ScanLimit, Timeout: f.audit.Timeout,
		Analyze: f.analyze, Extensions: f.extensions, Leaves: f.html != "",
	})
	if err != nil {
		return inspection.Reading{}, err
	}
	own := slices.DeleteFunc(slices.Clone(keys), func(key audit.Key) bool { return key.Shard != shard.Name })
	advised, notes, err := advice.Read(ctx, shard.DB,
		advice.Request{Keys: own, Indexes: indexes, ScanLimit: f.audit.ScanLimit, Timeout: f.audit.Timeout})
	indexes.Notes = append(indexes.Notes, notes...)
	return inspection.Reading{Shard: shard.Name, Indexes: indexes, Advice: advised}, err
}

// addGrowth audits the keys that are running out a second time, as if any use of their range were too much. That
// gives each the finding, and the commands, that it would get on passing --max-used.
func (f *inspectFlags) addGrowth(ctx context.Context, shards []audit.Shard, result *inspection.Result) error {
	result.AddGrowth(f.earlier)
	var findings []audit.Finding
	for i, shard := range result.Shards {
		options := f.audit
		options.Tables, options.MaxUsedPercent = shard.RunningOut(f.minDays), math.SmallestNonzeroFloat64
		if len(options.Tables) == 0 {
			continue
		}
		report, err := audit.Run(ctx, shards[i:i+1], options)
		if err != nil {
			return err
		}
		findings = append(findings, report.Findings...)
	}
	result.AddDeadlines(findings)
	return nil
}
