package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/planner"
)

// Goose implements engine.Engine.
func (Engine) Goose(id string) (goose.Dialect, string) {
	return goose.DialectPostgres, planner.Control(id) + "_version"
}

// Attach implements engine.Engine.
func (Engine) Attach(ctx context.Context, conn *sql.Conn, m plan.Manifest) (func(context.Context) error, error) {
	settings := planner.SessionSettings()
	if m.Format == 1 { // whose text is in the encoding of the session that planned it
		settings = settings.Without("client_encoding")
	}
	restore, err := dbconn.Apply(ctx, conn, dialect.Postgres, settings, "client_connection_check_interval")
	if err != nil {
		return nil, err
	}
	detach := func(ctx context.Context) error {
		// A file that failed has left the locks taken once more.
		unlock := fmt.Sprintf(`DO $$ BEGIN WHILE EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND %s) LOOP
			PERFORM pg_advisory_unlock(%s), pg_advisory_unlock(%s); END LOOP; END $$`,
			isLock(planner.RunnerLock), planner.OwnLock(m.ID), planner.RunnerLock)
		if _, err := conn.ExecContext(ctx, unlock); err != nil {
			return err
		}
		return restore(ctx)
	}
	if err := lock(ctx, conn, m); err != nil {
		dbconn.Release(conn, detach)
		return nil, err
	}
	return detach, nil
}

func lock(ctx context.Context, conn *sql.Conn, m plan.Manifest) error {
	query := fmt.Sprintf("SELECT CASE WHEN pg_try_advisory_lock(%s) THEN pg_try_advisory_lock(%s) ELSE false END",
		planner.RunnerLock, planner.OwnLock(m.ID))
	var locked bool
	if err := conn.QueryRowContext(ctx, query).Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return engine.ErrBusy
	}
	_, err := conn.ExecContext(ctx, fmt.Sprintf(recordFinished, planner.Control(m.ID)))
	return err
}

// recordFinished tells goose of the steps that it has no record of. Most would do nothing a second time, but a
// concurrent index build cannot be made conditional, and fails once the swap has renamed its columns.
const recordFinished = `DO $$ BEGIN
	IF to_regclass('%[1]s') IS NOT NULL AND to_regclass('%[1]s_version') IS NOT NULL THEN
		INSERT INTO %[1]s_version (version_id, is_applied)
		SELECT n, true FROM %[1]s, generate_series(1, step) n
		WHERE n > (SELECT max(version_id) FROM %[1]s_version) ORDER BY n;
	END IF;
END $$`

func isLock(keys string) string {
	return "locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (" + keys + ", 2)"
}

// SetPace implements engine.Engine.
func (Engine) SetPace(ctx context.Context, conn *sql.Conn, m plan.Manifest, pace engine.Pace) error {
	var assignments []string
	for column, value := range map[string]time.Duration{
		"batch_time": pace.BatchTime, "pause": pace.Pause, "max_lag": pace.MaxLag,
		"lock_timeout": pace.LockTimeout, "lock_wait": pace.LockWait,
	} {
		if value != 0 {
			assignments = append(assignments, column+" = "+interval(max(value, 0)))
		}
	}
	if pace.MaxSwap != 0 && m.Format > 1 {
		assignments = append(assignments, "max_swap = "+interval(pace.MaxSwap))
	}
	if m.Format > 1 {
		assignments = append(assignments, fmt.Sprintf("renumber = %t", pace.Renumber))
	}
	if len(assignments) == 0 {
		return nil
	}
	_, err := conn.ExecContext(ctx, "UPDATE "+planner.Control(m.ID)+" SET "+strings.Join(assignments, ", "))
	return err
}

// interval is in seconds, since PostgreSQL 14 allows each field only 32 bits.
func interval(d time.Duration) string { return fmt.Sprintf("'%f seconds'", d.Seconds()) }

const stateQuery = `
SELECT c.step, l.pid IS NOT NULL, flags @> '{"undoing": true}', flags @> '{"unrenumbered": true}', copy.done, copy.total,
       coalesce(i.relid::regclass::text || ', ' || i.phase, ''),
       coalesce(CASE WHEN i.tuples_total > 0 THEN i.tuples_done ELSE i.blocks_done END, 0),
       coalesce(CASE WHEN i.tuples_total > 0 THEN i.tuples_total ELSE i.blocks_total END, 0),
       coalesce(substring(a.application_name FROM '^` + planner.WaitingPrefix + `(.*)'),
                'a lock held by pid ' || nullif(array_to_string(pg_blocking_pids(l.pid), ', '), ''), '')
FROM %[1]s c
CROSS JOIN to_jsonb(c) flags -- which format 1 lacks
CROSS JOIN (SELECT coalesce(sum(next_page), 0)::bigint, coalesce(sum(pages), 0)::bigint FROM %[1]s_copy) copy (done, total)
LEFT JOIN pg_locks l ON %[2]s AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
LEFT JOIN pg_stat_activity a ON a.pid = l.pid
LEFT JOIN pg_stat_progress_create_index i ON i.pid = l.pid`

// State implements engine.Engine.
func (Engine) State(ctx context.Context, db *sql.DB, m plan.Manifest) (s engine.State, err error) {
	err = metadata.InTx(ctx, db, dialect.Postgres, func(tx *metadata.Tx) error {
		if _, err := tx.ExecContext(ctx, dbconn.Postgres().PostgresStatement(true)); err != nil {
			return err
		}
		s, err = readState(ctx, tx, m)
		return err
	})
	return s, err
}

func readState(ctx context.Context, db dialect.RowQuerier, m plan.Manifest) (engine.State, error) {
	const exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'snowkey' AND 'snowkey.' || tablename = $1)"
	var started bool
	if err := db.QueryRowContext(ctx, exists, planner.Control(m.ID)).Scan(&started); err != nil || !started {
		return engine.State{}, err
	}
	var s engine.State
	var copied, toCopy int64
	err := db.QueryRowContext(ctx, fmt.Sprintf(stateQuery, planner.Control(m.ID), isLock(planner.OwnLock(m.ID)))).
		Scan(&s.Steps, &s.Running, &s.Undoing, &s.LeftSnowflakes, &copied, &toCopy, &s.Object, &s.Done, &s.Total, &s.Waiting)
	if err != nil {
		return engine.State{}, fmt.Errorf("read the migration's control table: %w", err)
	}
	if s.Steps < len(m.Phases) && m.Phases[s.Steps] == plan.Copy {
		s.Done, s.Total = copied, toCopy
	}
	return s, nil
}
