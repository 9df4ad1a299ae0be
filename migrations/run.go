package migrations

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// RunOptions adjusts [Up] and [Down]. The durations are stored in the database with the migration, so a
// zero means the value that an earlier run gave, or else the default.
type RunOptions struct {
	// To is the last phase that is done when the call returns. By default Up runs every phase, and Down
	// undoes every phase. In a migration of several parts, a phase before Swap means that of the part that is next to
	// swap, and Swap and Validate mean those of every part. Up runs Finish only if To names it, or the switch follows.
	To Phase
	// Renumber makes Down, as it undoes the switch, give small keys to the rows that got Snowflakes, and rewrite every
	// reference to them. It blocks writes to those tables meanwhile, and leaves a table that maps old IDs to new.
	Renumber bool

	// BatchTime is how long one batch of the copy should take, and so hold its rows. Default 100 ms.
	BatchTime time.Duration
	// Pause is the rest after each batch. Default none, which a negative value restores.
	Pause time.Duration
	// Connections is how many connections copy and verify a large table at once, on MySQL and MariaDB. Default 2, and at
	// most 32. Up uses only one if there is a Pause, and leaves one of a limited pool free. It is not stored.
	Connections int
	// MaxLag is how far a replica may fall behind before the copy waits for it. Default 10 s; a negative
	// value ignores replicas.
	MaxLag time.Duration
	// Replicas are the same database on each replica that MaxLag applies to, on MySQL and MariaDB. Watching them
	// needs a second connection to the primary. A PostgreSQL primary knows its replicas, and takes none.
	Replicas []*sql.DB
	// LockTimeout is the longest that the application queues behind one attempt to lock the tables.
	// Default 500 ms on PostgreSQL, and 1 s on MySQL and MariaDB, which round it up to whole seconds.
	LockTimeout time.Duration
	// LockWait is how long a step keeps trying for its locks before it gives up. Default 5 minutes.
	LockWait time.Duration
	// MaxSwap, on PostgreSQL, is how long a swap may hold its locks before it is rolled back. Default the plan's.
	MaxSwap time.Duration

	// Progress, if set, is called a few times a second, one call at a time. It needs a second connection.
	Progress func(Progress)
	// Logger, if set, gets a record of each step that is done or undone, and a warning for each retry.
	Logger *slog.Logger
}

// Up runs the files in dir that have not run yet. It may be cancelled or killed at any moment, and called
// again. It rides out a lost connection or a server restart of up to a minute. If another runner is at work
// for more than a few seconds, the error matches [ErrBusy].
func Up(ctx context.Context, db *sql.DB, dir fs.FS, options RunOptions) error {
	r, err := newRunner(ctx, db, dir, options)
	if err != nil {
		return err
	}
	if options.Renumber {
		return errors.New("migrations: Renumber is an option of Down")
	}
	if err := r.engine.Prepare(ctx, db, r.manifest, r.dir); err != nil {
		return publicError(err)
	}
	state, err := r.engine.State(ctx, db, r.manifest)
	if err != nil {
		return publicError(err)
	}
	if state.Undoing && !state.Running {
		return refuse("migration "+r.manifest.ID, "was stopped on its way down", "run that down again, to its end")
	}
	last := r.manifest.End()
	if options.To != "" {
		last = max(r.manifest.UpTo(plan.Phase(r.options.To), state.Steps), 1)
	}
	stop, err := r.watchReplicas(ctx)
	if err != nil {
		return err
	}
	defer stop()
	defer r.watch(ctx)()
	defer r.help(ctx)()
	// The first step makes the control table, which must have the settings before any other step runs.
	for _, step := range []int{1, last} {
		err := r.retry(ctx, func(p *goose.Provider) error {
			_, err := p.UpTo(ctx, int64(step))
			return err
		})
		if err != nil {
			return err
		}
		r.paced = true
	}
	if err := r.expect(ctx, func(done int) bool { return done >= last }); err != nil {
		return err
	}
	if finisher, ok := r.engine.(engine.Finisher); ok {
		return r.retry(ctx, func(*goose.Provider) error { return finisher.Finish(ctx, db, r.manifest) })
	}
	return nil
}
