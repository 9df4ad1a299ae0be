package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/model"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/planner"
)

// Goose implements engine.Engine.
func (Engine) Goose(id string) (goose.Dialect, string) {
	return goose.DialectPostgres, planner.Control(id) + "_version"
}

// Prepare implements engine.Engine.
func (Engine) Prepare(ctx context.Context, db *sql.DB) error {
	const query = `SELECT quote_ident(current_user), (
		SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE')
		FROM pg_namespace WHERE nspname = 'snowkey')`
	var role string
	var allowed sql.NullBool
	switch err := db.QueryRowContext(ctx, query).Scan(&role, &allowed); {
	case err != nil:
		return err
	case !allowed.Valid:
		return model.Problem{Object: "this database", Cause: "has no schema snowkey", Remedy: "run snowkey init --nodes A-B"}
	case !allowed.Bool:
		return model.Problem{Object: "role " + role, Cause: "lacks CREATE on schema snowkey",
			Remedy: "GRANT USAGE, CREATE ON SCHEMA snowkey TO " + role}
	}
	return nil
}

// Attach implements engine.Engine.
func (Engine) Attach(ctx context.Context, conn *sql.Conn, m plan.Manifest) (func(context.Context) error, error) {
	names := []string{"client_connection_check_interval"}
	for _, setting := range planner.SessionSettings() {
		names = append(names, setting[0])
	}
	query := fmt.Sprintf(`SELECT CASE WHEN pg_try_advisory_lock(%s) THEN pg_try_advisory_lock(%s) ELSE false END,
		(SELECT jsonb_object_agg(name, current_setting(name, true))::text FROM unnest('{%s}'::text[]) name)`,
		planner.RunnerLock, planner.OwnLock(m.ID), strings.Join(names, ","))
	var locked bool
	var settings string
	if err := conn.QueryRowContext(ctx, query).Scan(&locked, &settings); err != nil {
		return nil, err
	}
	if !locked {
		return nil, engine.ErrBusy
	}
	detach := func(ctx context.Context) error {
		// A file that failed has left the locks taken once more.
		unlock := fmt.Sprintf(`DO $$ BEGIN WHILE EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND %s) LOOP
			PERFORM pg_advisory_unlock(%s), pg_advisory_unlock(%s); END LOOP; END $$`,
			isLock(planner.RunnerLock), planner.OwnLock(m.ID), planner.RunnerLock)
		if _, err := conn.ExecContext(ctx, unlock); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx,
			"SELECT set_config(key, value, false) FROM jsonb_each_text($1::text::jsonb) WHERE value IS NOT NULL", settings)
		return err
	}
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(recordFinished, planner.Control(m.ID))); err != nil {
		return nil, errors.Join(err, detach(context.WithoutCancel(ctx)))
	}
	return detach, nil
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
			assignments = append(assignments, fmt.Sprintf("%s = '%d microseconds'", column, max(value, 0).Microseconds()))
		}
	}
	if len(assignments) == 0 {
		return nil
	}
	_, err := conn.ExecContext(ctx, "UPDATE "+planner.Control(m.ID)+" SET "+strings.Join(assignments, ", "))
	return err
}

const stateQuery = `
SELECT c.step, l.pid IS NOT NULL, copy.done, copy.total,
       coalesce(i.relid::regclass::text || ', ' || i.phase, ''),
       coalesce(CASE WHEN i.tuples_total > 0 THEN i.tuples_done ELSE i.blocks_done END, 0),
       coalesce(CASE WHEN i.tuples_total > 0 THEN i.tuples_total ELSE i.blocks_total END, 0),
       coalesce(substring(a.application_name FROM '^` + planner.WaitingPrefix + `(.*)'),
                'a lock held by pid ' || nullif(array_to_string(pg_blocking_pids(l.pid), ', '), ''), '')
FROM %[1]s c
CROSS JOIN (SELECT coalesce(sum(next_page), 0)::bigint, coalesce(sum(pages), 0)::bigint FROM %[1]s_copy) copy (done, total)
LEFT JOIN pg_locks l ON %[2]s AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
LEFT JOIN pg_stat_activity a ON a.pid = l.pid
LEFT JOIN pg_stat_progress_create_index i ON i.pid = l.pid`

// State implements engine.Engine.
func (Engine) State(ctx context.Context, db *sql.DB, m plan.Manifest) (engine.State, error) {
	const exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'snowkey' AND 'snowkey.' || tablename = $1)"
	var started bool
	if err := db.QueryRowContext(ctx, exists, planner.Control(m.ID)).Scan(&started); err != nil || !started {
		return engine.State{}, err
	}
	var s engine.State
	var copied, toCopy int64
	err := db.QueryRowContext(ctx, fmt.Sprintf(stateQuery, planner.Control(m.ID), isLock(planner.OwnLock(m.ID)))).
		Scan(&s.Steps, &s.Running, &copied, &toCopy, &s.Object, &s.Done, &s.Total, &s.Waiting)
	if err != nil {
		return engine.State{}, fmt.Errorf("read the migration's control table: %w", err)
	}
	if s.Steps+1 == m.Step(plan.Copy) {
		s.Done, s.Total = copied, toCopy
	}
	return s, nil
}
