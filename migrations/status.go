package migrations

import (
	"context"
	"database/sql"
	"io/fs"

	"github.com/snowkey-go/snowkey/migrations/internal/engine"
)

// Status is where a migration stands in one database.
type Status struct {
	ID            string
	Done, Pending []Phase
	// Running reports whether a runner, of snowkey's or the stock goose command, is at work on it now.
	Running bool
	// Undoing reports whether the last phase in Done is undone in part. Only Down can go on from there.
	Undoing bool
	// Progress describes the first pending phase. It is zero if there is none.
	Progress Progress
}

// Progress is how far a phase has come.
type Progress struct {
	Phase Phase
	// Object is what the phase is working on, if it works on one thing at a time.
	Object string
	// Done and Total measure the work in a unit of the phase's own. Total is 0 if there is no measure.
	Done, Total int64
	// Waiting says what holds the phase up, if anything does: a replica, or another session's lock.
	Waiting string
}

// ReadStatus reports on the migration in dir. It changes nothing, and does not wait for a runner.
func ReadStatus(ctx context.Context, db *sql.DB, dir fs.FS) (Status, error) {
	r, err := newRunner(ctx, db, dir, RunOptions{})
	if err != nil {
		return Status{}, err
	}
	state, err := r.engine.State(ctx, db, r.manifest)
	if err != nil {
		return Status{}, publicError(err)
	}
	return r.status(state), nil
}

func (r *runner) status(state engine.State) Status {
	s := Status{ID: r.manifest.ID, Running: state.Running, Undoing: state.Undoing}
	for i, phase := range r.manifest.Phases {
		if i < state.Steps {
			s.Done = append(s.Done, Phase(phase))
		} else {
			s.Pending = append(s.Pending, Phase(phase))
		}
	}
	if len(s.Pending) > 0 {
		s.Progress = Progress{s.Pending[0], state.Object, state.Done, state.Total, state.Waiting}
	}
	return s
}
