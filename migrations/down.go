package migrations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/internal/shardmap"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// Down undoes the files in dir, and any step that ran in part. It may be cancelled or killed, and called again.
//
// It goes back through a swap only if the plan was reversible, and its phase Finish has not run. Otherwise it refuses
// unless To names the swap or a later phase.
func Down(ctx context.Context, db *sql.DB, dir fs.FS, options RunOptions) error {
	r, err := newRunner(ctx, db, dir, options)
	if err != nil {
		return err
	}
	state, err := r.idleState(ctx)
	if err != nil {
		return err
	}
	last := r.manifest.DownTo(plan.Phase(r.options.To), state.Steps)
	if err := r.checkWayBack(last, state); err != nil {
		return err
	}
	if step := r.manifest.Step(plan.Switch); last < step && step <= state.Steps {
		if err := r.refuseShard(ctx); err != nil {
			return err
		}
	}
	if r.paced = state.Steps > 0; r.paced {
		err = r.retry(ctx, func(p *goose.Provider) error {
			if err := r.catchUp(ctx, p, state.Steps); err != nil {
				return err
			}
			_, err := p.DownTo(ctx, int64(last))
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := r.expect(ctx, func(done int) bool { return done <= last }); err != nil || last > 0 {
		return err
	}
	_, table := r.engine.Goose(r.manifest.ID)
	if _, err := db.ExecContext(ctx, "DROP TABLE IF EXISTS "+table); err != nil {
		return fmt.Errorf("drop goose's version table: %w", err)
	}
	return nil
}

// checkWayBack refuses, before any step is undone, to set out for a step that cannot be reached.
func (r *runner) checkWayBack(last int, state engine.State) error {
	m, name := r.manifest, "migration "+r.manifest.ID
	oneWay := m.Swaps(last, state.Steps) && !m.Reversible(state.Steps)
	switch {
	case oneWay && m.Step(plan.Finish) > 0:
		return refuse(name, "has dropped its old storage", r.afterSwapRemedy(state.Steps))
	case oneWay:
		return refuse(name, "has made its swap, which is one way", r.afterSwapRemedy(state.Steps))
	case state.Switching:
		return refuse(name, "has switched some of its keys, and was then stopped", "run up, and then this again")
	case state.Undoing && last >= state.Steps:
		return refuse(name, "was stopped on its way further down", "run that down again, to its end")
	case !r.options.Renumber:
		return nil
	case m.Format == 1:
		return refuse(name, "was planned by a snowkey that could not renumber", "leave out "+option.Renumber)
	case m.Step(plan.Switch) == 0 || last >= m.Step(plan.Switch):
		return refuse(name, "renumbers only as it undoes a switch", "leave out "+option.Renumber)
	case state.LeftSnowflakes:
		return refuse(name, "has undone its switch already, without renumbering", "run up, and then this again")
	}
	return nil
}

// refuseShard keeps counters out of a database whose rows are found by the buckets in their IDs.
func (r *runner) refuseShard(ctx context.Context) error {
	stored, err := shardmap.Read(ctx, r.db, r.manifest.Engine)
	if errors.Is(err, shardmap.ErrNone) {
		return nil
	}
	if err != nil {
		return err
	}
	return refuse("this database", "is shard "+stored.Name+" of a shard map, which could not find a row by a counter's key",
		"keep the Snowflakes")
}

// idleState returns the state once no runner is changing it. One that was about to finish could otherwise make
// its swap and its switch between Down's look and Down's lock, and have the switch undone.
func (r *runner) idleState(ctx context.Context) (engine.State, error) {
	for deadline := time.Now().Add(busyWait); ; {
		state, err := r.engine.State(ctx, r.db, r.manifest)
		switch {
		case err != nil || !state.Running:
			return state, publicError(err)
		case time.Now().After(deadline):
			return state, r.explain(ErrBusy, "")
		case pause.For(ctx, pollInterval) != nil:
			return state, ctx.Err()
		}
	}
}

// catchUp has goose record the steps that finished just before a runner died. They do nothing a second time.
func (r *runner) catchUp(ctx context.Context, p *goose.Provider, done int) error {
	if r.caughtUp {
		return nil
	}
	_, err := p.UpTo(ctx, int64(done))
	r.caughtUp = err == nil
	return err
}

func (r *runner) afterSwapRemedy(done int) string {
	if step := r.manifest.Step(plan.Switch); step > 0 && done >= step && r.engine.UndoesSwitch(r.manifest) {
		return fmt.Sprintf("the columns stay bigint; to undo only the switch, use %s %s", option.DownTo, plan.Validate)
	}
	if r.manifest.Swaps(done, len(r.manifest.Phases)) {
		return fmt.Sprintf("the columns of the parts that have swapped stay bigint; up runs the others, and %s %s "+
			"undoes the one that is under way", option.DownTo, plan.Validate)
	}
	return "the columns stay bigint; up runs any step that is left"
}
