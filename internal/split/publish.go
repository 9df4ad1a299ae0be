package split

import (
	"context"
	"errors"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/metadata"
)

// Reading the map takes the lock that a pause waits for. A transaction whose snapshot is older than the switch finds
// the map empty. The trigger's argument says whether the row stays here too, as those of a shared table do.
const createFence = `
CREATE FUNCTION snowkey.split_fence() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM snowkey.shard_map WHERE since = %d;
    IF NOT FOUND AND TG_ARGV[0] <> 'shared' THEN
        RAISE object_not_in_prerequisite_state
            USING MESSAGE = 'snowkey: the bucket of this row has moved to another shard; route the write by the shard map';
    END IF;
    RETURN NULL;
END
$$`

// The fence of a table is two triggers. The comment on the first is the replica identity that the table had.
const (
	newRowFence = "snowkey_split_new"
	oldRowFence = "snowkey_split_old"
)

// begin records the split on the source, with a publication that has none of the application's tables yet. Only with
// that can the target prove that it reaches this very database, so a failure to do so takes it all back.
func (s *split) begin(ctx context.Context) error {
	if s.subscribed {
		return nil
	}
	if s.begun {
		return s.trySubscription(ctx)
	}
	err := inTx(ctx, s.source, func(tx *metadata.Tx) error {
		if err := s.record.create(ctx, tx); err != nil {
			return err
		}
		return execute(ctx, tx,
			"INSERT INTO snowkey.split_mark VALUES (1, 0)",
			fmt.Sprintf(createFence, s.source.Stored.Own().Since),
			"CREATE PUBLICATION "+quote(s.record.name)+" FOR TABLE snowkey.split_mark")
	})
	if err != nil {
		return onShard(s.source, "record the split", err)
	}
	s.begun = true
	if err := s.trySubscription(ctx); err != nil {
		return errors.Join(err, s.undoOnSource(ctx))
	}
	return nil
}

// publish gives each table its identity, fence and row filter in one transaction, so no statement meets the filter
// without the identity.
func (s *split) publish(ctx context.Context) error {
	for i, t := range s.tables {
		if t.Published {
			continue
		}
		s.request.Progress(Publishing, int64(i), int64(len(s.tables)))
		if err := alter(ctx, s.source, t.quoted(), s.reportBackOff, s.publishing(t)...); err != nil {
			return err
		}
	}
	return nil
}

func (s *split) publishing(t table) []string {
	kind, filter := "'sharded'", " WHERE "+s.moving(t, "")
	if t.shared() {
		kind, filter = "'shared'", ""
	}
	// They come after the row is written, since the application's own triggers may fill its bucket column.
	const fence = "CREATE TRIGGER %s AFTER %s ON %s FOR EACH ROW WHEN %s EXECUTE FUNCTION snowkey.split_fence(%s)"
	before := dialect.Postgres.Literal(string(t.currentIdentity()))
	return []string{
		fmt.Sprintf(fence, newRowFence, "INSERT OR UPDATE", t.quoted(), s.moving(t, "NEW"), kind),
		fmt.Sprintf(fence, oldRowFence, "UPDATE OR DELETE", t.quoted(), s.moving(t, "OLD"), kind),
		fmt.Sprintf("COMMENT ON TRIGGER %s ON %s IS %s", newRowFence, t.quoted(), before),
		t.identity.set(t.quoted()),
		"ALTER PUBLICATION " + quote(s.record.name) + " ADD TABLE ONLY " + t.quoted() + filter,
	}
}
