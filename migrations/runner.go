package migrations

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/pause"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

const (
	// busyWait outlasts the session of a runner that has just been killed.
	busyWait = 5 * time.Second
	// reconnectWait bounds one outage, and maxInterruptions a step that keeps causing them.
	reconnectWait    = time.Minute
	maxInterruptions = 10
	pollInterval     = 200 * time.Millisecond
)

// runner runs one migration's files through goose. It is goose's SessionLocker, which is how it reaches the
// connection that the files run on.
type runner struct {
	db       *sql.DB
	dir      fs.FS
	engine   engine.Engine
	manifest plan.Manifest
	options  RunOptions
	log      *slog.Logger

	detach   func(context.Context) error
	paced    bool // the control table exists, and is to get the options on the next attach
	caughtUp bool
	look     func(context.Context) // at the replicas; nil if none is watched
}

func newRunner(ctx context.Context, db *sql.DB, dir fs.FS, options RunOptions) (*runner, error) {
	if min(options.BatchTime, options.LockTimeout, options.LockWait, options.MaxSwap) < 0 {
		return nil, errors.New("migrations: BatchTime, LockTimeout, LockWait and MaxSwap cannot be negative")
	}
	if options.Connections < 0 || options.Connections > option.MaxConnections {
		return nil, fmt.Errorf("migrations: Connections must be from 1 to %d", option.MaxConnections)
	}
	dir, err := readFiles(dir)
	if err != nil {
		return nil, fmt.Errorf("read the migration's directory: %w", err)
	}
	manifest, err := plan.ReadManifest(dir)
	if err != nil {
		return nil, publicError(err)
	}
	e, product, err := detect(ctx, db)
	if err != nil {
		return nil, err
	}
	if product != manifest.Engine {
		return nil, refuse("migration "+manifest.ID, fmt.Sprintf("was planned for %s, and this database is %s",
			manifest.Engine.Product(), product.Product()), "check the DSN, or plan again")
	}
	options.To = Phase(manifest.InPlaceOf(plan.Phase(options.To)))
	if options.To == Finish && manifest.Step(plan.Finish) == 0 {
		return nil, refuse("migration "+manifest.ID, "keeps no old storage, so there is nothing to finish",
			"up runs any step that is left")
	}
	if options.To != "" && manifest.Step(plan.Phase(options.To)) == 0 {
		return nil, refuse("migration "+manifest.ID, fmt.Sprintf("has no phase %q", options.To),
			fmt.Sprintf("choose one of %v", manifest.Phases))
	}
	log := cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("migration", manifest.ID)
	return &runner{db: db, dir: dir, engine: e, manifest: manifest, options: options, log: log}, nil
}

// retry calls run until it succeeds or fails for good. Running a step again is safe even if its outcome is
// unknown, since the step asks the control table first.
func (r *runner) retry(ctx context.Context, run func(*goose.Provider) error) error {
	dialect, table := r.engine.Goose(r.manifest.ID)
	store, err := database.NewStore(dialect, table)
	if err != nil {
		return err
	}
	versions := lockedStore{store.(database.StoreExtender), r} // as all of goose's own stores are
	var contended time.Time                                    // since when
	for interruptions := 0; ; interruptions++ {
		provider, err := goose.NewProvider(goose.DialectCustom, r.db, r.dir,
			goose.WithStore(versions), goose.WithDisableGlobalRegistry(true), goose.WithSessionLocker(r))
		if err != nil {
			return err
		}
		began := time.Now()
		if err = run(provider); err == nil {
			return nil
		}
		if time.Since(began) > reconnectWait { // a copy that runs for days may meet many outages
			interruptions = 0
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failure, _ := r.engine.Classify(err)
		if failure == engine.Blocked {
			if r.backOff(ctx, &contended) {
				r.log.WarnContext(ctx, "trying again for a lock", "error", r.explain(err, ""))
				interruptions--
				continue
			}
			return cmp.Or(ctx.Err(), r.explain(err, ""))
		}
		if failure == engine.Fatal {
			state, _ := r.engine.State(ctx, r.db, r.manifest) // the server's message may not say which table
			return r.explain(err, state.Object)
		}
		mayPass := failure == engine.Contention || failure == engine.Disconnected
		if !mayPass || interruptions == maxInterruptions || !r.awaitServer(ctx) {
			return cmp.Or(ctx.Err(), r.explain(err, ""))
		}
		r.log.WarnContext(ctx, "trying again after an interruption", "error", r.explain(err, ""))
	}
}

// backOff rests, so that the application catches up between attempts, and reports whether to make another.
func (r *runner) backOff(ctx context.Context, since *time.Time) bool {
	const defaultLockWait, longestRest = 5 * time.Minute, 3 * time.Second
	if since.IsZero() {
		*since = time.Now()
	}
	waited := time.Since(*since)
	return waited < cmp.Or(r.options.LockWait, defaultLockWait) &&
		pause.For(ctx, min(waited+time.Second, longestRest)) == nil
}

func (r *runner) awaitServer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, reconnectWait)
	defer cancel()
	for pause.For(ctx, pollInterval) == nil {
		if r.db.PingContext(ctx) == nil {
			return true
		}
	}
	return false
}

// explain puts the phase, and any object that it was working on, before the server's message.
func (r *runner) explain(err error, object string) error {
	failure, message := r.engine.Classify(err)
	var partial *goose.PartialError
	if errors.As(err, &partial) {
		_, message = r.engine.Classify(partial.Err)
		if object != "" {
			message = object + ": " + message
		}
		message = fmt.Sprintf("%s: %s", r.manifest.Phases[partial.Failed.Source.Version-1], message)
	}
	switch {
	case failure == engine.Busy || errors.Is(err, ErrBusy):
		return stepError{ErrBusy.Error() + "; wait for it, or stop it", []error{err, ErrRefused, ErrBusy}}
	case failure == engine.Refusal:
		return stepError{message, []error{err, ErrRefused}}
	}
	return stepError{message, []error{err}}
}

// expect asks the control table whether goose did what it reported. goose trusts its version table, which
// outlives a restore of the user's tables, or a hand-made clean-up.
func (r *runner) expect(ctx context.Context, ok func(done int) bool) error {
	state, err := r.engine.State(ctx, r.db, r.manifest)
	if err != nil || ok(state.Steps) {
		return publicError(err)
	}
	_, table := r.engine.Goose(r.manifest.ID)
	return refuse(table, fmt.Sprintf("disagrees with the migration's own record of %d finished steps", state.Steps),
		"drop that table, and run the command again")
}

// SessionLock implements goose's SessionLocker.
func (r *runner) SessionLock(ctx context.Context, conn *sql.Conn) (err error) {
	for deadline := time.Now().Add(busyWait); ; {
		r.detach, err = r.engine.Attach(ctx, conn, r.manifest)
		if !errors.Is(err, ErrBusy) || time.Now().After(deadline) || pause.For(ctx, pollInterval) != nil {
			break
		}
	}
	if err != nil || !r.paced {
		return err
	}
	o := r.options
	pace := engine.Pace{
		BatchTime: o.BatchTime, Pause: o.Pause, MaxLag: o.MaxLag, LockTimeout: o.LockTimeout, LockWait: o.LockWait,
		MaxSwap: o.MaxSwap, Renumber: o.Renumber,
	}
	if err := r.engine.SetPace(ctx, conn, r.manifest, pace); err != nil {
		return errors.Join(err, r.SessionUnlock(ctx, conn))
	}
	if r.look != nil {
		r.look(ctx) // so that no step begins before the control table knows of the replicas
	}
	return nil
}

// SessionUnlock implements goose's SessionLocker. A session that cannot be restored must not return to the
// caller's pool; closing it frees the lock as well.
func (r *runner) SessionUnlock(_ context.Context, conn *sql.Conn) error {
	dbconn.Release(conn, r.detach)
	r.detach = nil
	return nil
}

func (r *runner) attached() bool { return r.detach != nil }
