package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/snowkey-go/snowkey/migrations/internal/engine"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// State reads the control table, and asks the catalog about what that does not record yet.
func (e Engine) State(ctx context.Context, db *sql.DB, m plan.Manifest) (s engine.State, err error) {
	err = e.withBriefSession(ctx, db, func(conn *sql.Conn) error {
		if s, err = readState(ctx, conn, m); err != nil {
			return fmt.Errorf("read the migration's state: %w", err)
		}
		return nil
	})
	return s, err
}

func readState(ctx context.Context, conn *sql.Conn, m plan.Manifest) (engine.State, error) {
	// On the way up goose records a step after the control table does, so it must be read first.
	var recorded int
	err := conn.QueryRowContext(ctx, "SELECT COALESCE(MAX(version_id), 0) FROM "+own(m.ID, versionTable)).Scan(&recorded)
	if err != nil && !isAbsent(err) {
		return engine.State{}, err
	}
	var s engine.State
	err = conn.QueryRowContext(ctx, `
		SELECT steps_done, IS_USED_LOCK(`+migrationLock(m.ID)+`) IS NOT NULL, object, rows_done,
			GREATEST(rows_total, rows_done), IF(held_until > UTC_TIMESTAMP(6), held_for, waiting_for)
		FROM `+own(m.ID, controlTable)).Scan(&s.Steps, &s.Running, &s.Object, &s.Done, &s.Total, &s.Waiting)
	if isAbsent(err) {
		return engine.State{}, nil
	}
	if err != nil {
		return engine.State{}, err
	}
	if s.Object != "" {
		s.Object = display(s.Object)
	}
	if !s.Running {
		s.Waiting = ""
	}
	return s, correctSteps(ctx, conn, m, recorded, &s)
}

// correctSteps accounts for a step that was stopped part of the way, in either direction.
func correctSteps(ctx context.Context, conn *sql.Conn, m plan.Manifest, recorded int, s *engine.State) (err error) {
	if s.Steps >= len(m.Phases) {
		return nil
	}
	next := s.Steps + 1
	switch {
	case recorded == next: // a Down steps back before it changes anything, and goose forgets the step afterwards
		s.Steps, s.Undoing = next, true
	case m.Phases[s.Steps] == plan.Swap:
		var swapped bool
		if swapped, err = hasWitness(ctx, conn, m.ID, next); swapped {
			s.Steps = next
		}
	case m.Phases[s.Steps] == plan.Validate && m.Reversible(s.Steps): // the RENAME may have been undone
		var swapped bool
		swapped, err = hasWitness(ctx, conn, m.ID, s.Steps)
		s.Undoing = !swapped
	case m.Phases[s.Steps] == plan.Switch: // some keys may have their triggers already
		err = conn.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.triggers
			WHERE event_object_schema = DATABASE() AND trigger_name REGEXP '^snowkey_[a-z]+_`+m.ID+`_'`).Scan(&s.Switching)
	}
	return err
}

func hasWitness(ctx context.Context, conn *sql.Conn, id string, swap int) (found bool, err error) {
	err = conn.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name = '`+own(id, witnessTable, swap)+`'`).Scan(&found)
	return found, err
}
