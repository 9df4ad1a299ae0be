// Package split moves buckets from one PostgreSQL shard, the source, to a new one, the target. The servers' own logical
// replication carries the rows.
//
//	check     refuse what could not be moved safely         check*.go, schema.go
//	publish   a row filter and a fence on each table        publish.go
//	copy      a subscription copies, and then follows       subscribe.go, follow.go
//	verify    compare the two as of one short pause         verify.go, pause.go
//	switch    in a second pause, change the map             switch.go, sequences.go
//	clean up  end the replication; delete the old rows      cleanup.go
//
// The source's own copy of the map says which side of the switch a split is on. Before it, the source has every row
// and [Abandon] may undo the rest. After it, the only way is forward. Every step looks at what the servers have and
// adds what is missing, so a split that was killed goes on when it is run again.
//
// The fence is a trigger that makes each write to a moving row read the map, as routed statements do. So whoever
// locks the map stops those writes, routed or not, and once the map has changed they fail.
package split

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// Request says what to move.
type Request struct {
	// Give names the target, which must hold no buckets, and the buckets, which must be on one shard.
	Give shardmap.Shard
	// Address returns the libpq keywords by which the target's server reaches a shard. They may hold a password.
	Address func(shard string) (string, error)
	// MaxPause bounds each wait of the source's writers. It must be at least [MinPause].
	MaxPause time.Duration
	// NoSwitch stops after the copy is verified, and leaves the target following the source.
	NoSwitch bool
	// Progress hears of each step. A total of zero is unknown.
	Progress func(step Step, done, total int64)
}

// Step is a part of the work, as it is shown.
type Step string

// The steps.
const (
	Checking   Step = "check"
	Publishing Step = "publish"
	Copying    Step = "copy"
	CatchingUp Step = "catch up"
	Verifying  Step = "verify"
	Switching  Step = "switch"
	BackingOff Step = "back off, to try again"
	CleaningUp Step = "clean up"
)

// Result is what one run did.
type Result struct {
	// Source is empty if the target had the buckets already, and nothing was left to do.
	Source string
	// Verified counts the rows that were compared, and Deleted the old copies.
	Verified, Deleted int64
	// LongestPause is the longest that the run held up the source's writers for the map's lock.
	LongestPause time.Duration
}

type split struct {
	request        Request
	cluster        *placement.Cluster
	source, target *placement.Member
	record         record
	// begun says that the source has the record, and subscribed that the target has.
	begun, subscribed bool

	tables    []table
	sequences []sequence
	// checkedSchemas is the stamp of both schemas as of the last check.
	checkedSchemas string
	result         Result
}

// Run does a split, or the rest of one. It changes the settings of the cluster's sessions.
func Run(ctx context.Context, cluster *placement.Cluster, request Request) (Result, error) {
	s, err := find(ctx, cluster, request)
	if err != nil || s == nil {
		return Result{}, err
	}
	s.result.Source = s.source.Name
	err = s.run(ctx)
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err) // the driver may have said only that its connection is bad
	}
	if err != nil && s.begun {
		err = fmt.Errorf("%w\n%s", err, s.wayOn())
	}
	return s.result, err
}

func (s *split) run(ctx context.Context) error {
	steps := []func(context.Context) error{s.check, s.begin, s.publish, s.subscribe, s.awaitCopy, s.verify}
	switch {
	case s.hasSwitched():
		steps = []func(context.Context) error{s.completeSwitch, s.cleanUp}
	case !s.request.NoSwitch:
		steps = append(steps, s.switchMap, s.cleanUp)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *split) hasSwitched() bool { return !holds(s.source.Stored.Own(), s.record.buckets) }

func (s *split) wayOn() string {
	if s.hasSwitched() {
		return "The map has changed, and the split is unfinished: run this command again."
	}
	return fmt.Sprintf("The split is unfinished, and shard %s may keep WAL for it until it ends: "+
		"run this command again, or %s.", s.source.Name, option.AbandonSplit)
}

// holds reports whether a shard has all of the buckets.
func holds(shard shardmap.Shard, buckets shardmap.Buckets) bool {
	return len(buckets.Without(shard.Buckets)) == 0
}
