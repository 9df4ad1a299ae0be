// Package engine is what the planner's front door and the runner need from a database product.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// Engine plans migrations, and keeps the control tables through which the runner and the files talk.
// Its methods refuse with a refusal.Problem or refusal.Problems.
type Engine interface {
	// Plan only reads.
	Plan(ctx context.Context, db *sql.DB, request plan.Request) (*plan.Plan, error)

	// Goose returns goose's dialect, and the migration's own version table.
	Goose(id string) (dialect goose.Dialect, versionTable string)

	// UndoesSwitch reports whether down can give keys their counters back.
	UndoesSwitch(m plan.Manifest) bool

	// Prepare is called before goose makes its version table. It refuses if it could not, or if the files that are
	// still to run would do harm on this server.
	Prepare(ctx context.Context, db *sql.DB, m plan.Manifest, files fs.FS) error

	// Attach takes the runner's lock on the connection that goose will use, without waiting: it returns
	// ErrBusy if another session has it. detach frees the lock, and undoes whatever the files did to the session.
	Attach(ctx context.Context, conn *sql.Conn, m plan.Manifest) (detach func(context.Context) error, err error)

	// SetPace stores the settings that are not zero. It is called once the first step is done.
	SetPace(ctx context.Context, conn *sql.Conn, m plan.Manifest, pace Pace) error

	// State only reads, and never waits for a runner. It is the zero State before the first step.
	State(ctx context.Context, db *sql.DB, m plan.Manifest) (State, error)

	// Classify says what to do about an error from the server or the driver, and gives the server's
	// message without the driver's decoration.
	Classify(err error) (failure Failure, message string)
}

// ReplicaWatcher is an Engine whose primary cannot see how far behind its replicas are.
type ReplicaWatcher interface {
	// WatchReplicas is called a few times a second while the files run, and holds the copy back if it must.
	WatchReplicas(ctx context.Context, db *sql.DB, replicas []*sql.DB, m plan.Manifest) error
}

// Helper is an Engine whose files can share their work with other connections. They never depend on it.
type Helper interface {
	// Help is called a few times a second while the files run, and returns when it finds nothing to do.
	Help(ctx context.Context, db *sql.DB, m plan.Manifest) error
}

// Finisher is an Engine that has work to do once the files have run, which is safe to repeat.
type Finisher interface {
	Finish(ctx context.Context, db *sql.DB, m plan.Manifest) error
}

// ErrBusy means that another runner holds the lock.
var ErrBusy = errors.New("another migration is running in this database")

// Pace is how hard a migration may press on the server. A zero leaves a setting as it is, and a negative
// Pause or MaxLag turns it off.
type Pace struct {
	BatchTime, Pause, MaxLag, LockTimeout, LockWait, MaxSwap time.Duration
	// Renumber lets the switch's Down give small keys to the rows that got Snowflakes. It holds for this run alone, so
	// false is stored too. It is never true for files of format 1.
	Renumber bool
}

// State is where a migration stands.
type State struct {
	Steps   int  // how many are done, by the control table and not by goose's
	Running bool // a runner is working on this migration now
	// Undoing means that the last of those steps is undone in part, so that only Down can go on.
	Undoing bool
	// Switching means that the switch has run in part, and that its Down cannot run until it is done.
	Switching bool
	// LeftSnowflakes means that the switch has been undone without renumbering, so rows may still have Snowflakes.
	LeftSnowflakes bool
	// Object is what the next step is working on, if that is known. Done and Total measure the work in
	// any one unit; Total is 0 if there is no measure.
	Object      string
	Done, Total int64
	Waiting     string // what the runner is waiting for, as a noun phrase
}

// Failure is a kind of error.
type Failure int

// The kinds of error.
const (
	Fatal        Failure = iota
	Refusal              // a step's own check said no
	Busy                 // a step found another runner
	Contention           // a lock timeout or deadlock: the step may simply run again
	Blocked              // the same, in a statement that does not wait by itself: the runner must keep trying
	Disconnected         // the server went away, and the outcome is unknown
)
