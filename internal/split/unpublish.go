package split

import (
	"context"
	"time"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/pause"
)

// undoOnSource takes away all that the split has made on the source.
func (s *split) undoOnSource(ctx context.Context) error {
	if err := s.unpublish(ctx); err != nil {
		return err
	}
	return s.unfence(ctx)
}

// unpublish frees the WAL first, since a table's lock may be long in coming.
func (s *split) unpublish(ctx context.Context) error {
	if err := s.dropSlots(ctx); err != nil {
		return onShard(s.source, "drop the replication slots", err)
	}
	if err := execute(ctx, s.source.Session, "DROP PUBLICATION IF EXISTS "+quote(s.record.name)); err != nil {
		return onShard(s.source, "drop the publication", err)
	}
	fenced, err := s.readFenced(ctx)
	if err != nil {
		return err
	}
	for _, t := range fenced {
		if t.identityBefore == t.identityNow {
			continue
		}
		if err := alter(ctx, s.source, t.name, s.reportBackOff, t.identityBefore.set(t.name)); err != nil {
			return err
		}
	}
	return nil
}

// dropSlots ends the slots' senders too, which outlive a subscriber that has crashed or was not given. The main slot
// goes first: without it, the subscriber starts no further copy.
func (s *split) dropSlots(ctx context.Context) error {
	const ours = ` FROM pg_replication_slots WHERE database = current_database() AND (slot_name = $1 OR slot_name LIKE $2)
		ORDER BY slot_name <> $1 LIMIT 1`
	const patience, interval = time.Minute, 20 * time.Millisecond
	for began := time.Now(); ; {
		dropped, err := dbconn.Rows(ctx, dbconn.On(s.source.Session),
			"SELECT pg_drop_replication_slot(slot_name)::text FROM (SELECT slot_name"+ours+") AS slot",
			dbconn.One[string], s.record.name, s.record.copySlots)
		state := dialect.SQLState(err)
		if len(dropped) > 0 || state == undefinedObject {
			continue
		}
		if state != objectInUse || time.Since(began) > patience {
			return err
		}
		_, err = s.source.Session.ExecContext(ctx, "SELECT pg_terminate_backend(active_pid) FROM (SELECT active_pid"+ours+") AS slot",
			s.record.name, s.record.copySlots)
		// Another account's sender cannot be ended from here, and ends soon after its subscription.
		if err != nil && dialect.SQLState(err) != insufficientPrivilege {
			return err
		}
		if err := pause.For(ctx, interval); err != nil {
			return err
		}
	}
}

// unfence drops the record last, since that is what tells another run that work is left.
func (s *split) unfence(ctx context.Context) error {
	fenced, err := s.readFenced(ctx)
	if err != nil {
		return err
	}
	for _, t := range fenced {
		err := alter(ctx, s.source, t.name, s.reportBackOff,
			"DROP TRIGGER "+newRowFence+" ON "+t.name, "DROP TRIGGER "+oldRowFence+" ON "+t.name)
		if err != nil {
			return err
		}
	}
	err = inTx(ctx, s.source, func(tx *metadata.Tx) error {
		return execute(ctx, tx, "DROP FUNCTION snowkey.split_fence", dropRecord)
	})
	s.begun = err != nil
	return onShard(s.source, "drop the record of the split", err)
}

// fencedTable is found by its trigger, and so whatever has become of its name or of the map.
type fencedTable struct {
	name                        string // quoted
	identityBefore, identityNow identity
}

func (s *split) readFenced(ctx context.Context) ([]fencedTable, error) {
	const query = `
SELECT tgrelid::regclass::text, obj_description(g.oid, 'pg_trigger'),
       CASE relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL' ELSE coalesce((
           SELECT 'USING INDEX ' || x.relname FROM pg_index JOIN pg_class x ON x.oid = indexrelid
           WHERE indrelid = tgrelid AND indisreplident), 'NOTHING') END
FROM pg_trigger g JOIN pg_class c ON c.oid = tgrelid WHERE tgname = $1 ORDER BY 1`
	fields := func(t *fencedTable) []any { return []any{&t.name, &t.identityBefore, &t.identityNow} }
	fenced, err := dbconn.Rows(ctx, dbconn.On(s.source.Session), query, fields, newRowFence)
	return fenced, onShard(s.source, "read the fenced tables", err)
}
