package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"io/fs"
	"net"
	"regexp"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// Engine implements [engine.Engine], [engine.ReplicaWatcher], [engine.Helper] and [engine.Finisher].
type Engine struct{ product dialect.Engine }

// New returns the engine for [dialect.MySQL] or [dialect.MariaDB].
func New(product dialect.Engine) Engine { return Engine{product} }

// Plan reads the database and plans its migration.
func (e Engine) Plan(ctx context.Context, db *sql.DB, request plan.Request) (*plan.Plan, error) {
	var s *scope
	err := e.withSession(ctx, db, func(conn *sql.Conn) error {
		r, err := readDatabase(ctx, conn, e.product)
		if err != nil {
			return err
		}
		if len(r.unfinished) > 0 {
			return refusal.Problem{
				Object: "migration " + r.unfinished[0], Cause: "is half run in this database",
				Remedy: "finish it with up, or undo it with down",
			}
		}
		if s, err = newScope(r.database, request); err != nil {
			return err
		}
		return r.readDetails(ctx, s)
	})
	if err != nil {
		return nil, err
	}
	return s.plan()
}

// Goose returns goose's dialect, and the migration's version table.
func (Engine) Goose(id string) (goose.Dialect, string) {
	return goose.DialectMySQL, own(id, versionTable)
}

// UndoesSwitch is false for files of format 1, which did not record where the counters stood.
func (Engine) UndoesSwitch(m plan.Manifest) bool { return m.Format > 1 }

// Prepare refuses an account that lacks a privilege on the database, and files of format 1 on a server whose faults
// they know nothing of. Later files check that for themselves.
func (e Engine) Prepare(ctx context.Context, db *sql.DB, m plan.Manifest, _ fs.FS) error {
	state, err := e.State(ctx, db, m)
	if err != nil {
		return err
	}
	return e.withSession(ctx, db, func(conn *sql.Conn) error {
		r := reader{conn, &database{product: e.product}}
		if err := r.readServer(ctx); err != nil || m.Format > 1 {
			return err
		}
		if err := r.readSettings(ctx); err != nil {
			return err
		}
		var problems refusal.Problems
		if state.Steps < m.Step(plan.Switch) {
			problems = r.server.generatorRefusal
		}
		if r.server.cascadesOutsideInnoDB && m.Step(plan.Copy) > 0 && state.Steps < m.Step(plan.Swap) {
			problems.Add("migration "+m.ID, "was planned by a snowkey whose shadows can lose rows on MySQL "+
				r.server.version.String(), "run down, and plan again")
		}
		if r.server.foldsNames && e.product == dialect.MySQL && state.Steps == 0 {
			problems.Add("migration "+m.ID, "was planned by a snowkey that cannot run under lower_case_table_names",
				"plan again")
		}
		return problems.Err()
	})
}

// The errors that the files raise themselves. The numbers are part of the stored format.
const (
	errRefused     = 45001
	errBusy        = 45002
	errReconnected = 45003
)

var driverDecoration = regexp.MustCompile(`^.*?Error \d{4,5}(?: \(\w{5}\))?: `)

// Classify sorts an error by the server's number for it.
func (Engine) Classify(err error) (engine.Failure, string) {
	message := driverDecoration.ReplaceAllString(err.Error(), "")
	switch dialect.MySQLNumber(err) {
	case errRefused, 1044, 1142, 1143, 1227, 1370, 1419, 1449: // the last seven: a privilege or a definer is missing
		return engine.Refusal, message
	case errBusy:
		return engine.Busy, message
	case 1205, 1213, 1020, 1684: // lock timeout, deadlock, a row newer than the snapshot, a table under DDL
		// No procedure may create a trigger or lock a table, so such a statement cannot try again by itself.
		return engine.Blocked, message
	case errReconnected, 1053, 1927, 4031: // shutdown, killed, idle
		return engine.Disconnected, message
	case 1264, 1265, 1292, 1365, 1366, 1406, 3819, 4025: // a row that got in without strict mode, or without its checks
		return engine.Fatal, message + "; mend that row, and run up again"
	case 0:
		if lostConnection(err) {
			return engine.Disconnected, message
		}
	}
	return engine.Fatal, message
}

// go-sql-driver's ErrInvalidConn cannot be named without linking the driver.
var invalidConnection = regexp.MustCompile(`\binvalid connection\b`)

func lostConnection(err error) bool {
	isNetwork := errors.As(err, new(net.Error))
	return isNetwork || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, io.ErrUnexpectedEOF) || invalidConnection.MatchString(err.Error())
}
