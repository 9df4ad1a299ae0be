package split

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/snowkey-go/snowkey/internal/placement"
	"github.com/snowkey-go/snowkey/internal/shardmap"
)

// record is the one row of snowkey.split, a table that both shards have while a split is unfinished. Only the source's
// row is ever changed.
type record struct {
	// name is that of the publication, the slot and the subscription. It is random, so that none can be taken for
	// another split's.
	name           string
	source, target string
	buckets        shardmap.Buckets
	// copySlots is a LIKE pattern for the further slots that the subscription makes while it copies.
	copySlots string
	abandoned bool
	// brokenReferences is NULL until they have been looked for, after the switch.
	brokenReferences sql.NullString
}

// Changes of split_mark are replicated in commit order. So once the target has a mark, it has all that came before.
const createRecord = `
CREATE TABLE snowkey.split (
    name              text PRIMARY KEY,
    source            text NOT NULL,
    target            text NOT NULL,
    buckets           text NOT NULL,
    copy_slots        text NOT NULL DEFAULT '',
    abandoned         boolean NOT NULL DEFAULT false,
    broken_references text
);
CREATE TABLE snowkey.split_mark (id smallint PRIMARY KEY, mark bigint NOT NULL);
GRANT SELECT ON snowkey.split_mark TO PUBLIC`

const dropRecord = "DROP TABLE snowkey.split, snowkey.split_mark"

func (r record) create(ctx context.Context, tx executor) error {
	if err := execute(ctx, tx, createRecord); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO snowkey.split (name, source, target, buckets) VALUES ($1, $2, $3, $4)",
		r.name, r.source, r.target, r.buckets.String())
	return err
}

// readRecords returns the record of each member that has one.
func readRecords(ctx context.Context, cluster *placement.Cluster) (map[*placement.Member]record, error) {
	const query = "SELECT name, source, target, buckets, copy_slots, abandoned, broken_references FROM snowkey.split"
	records := map[*placement.Member]record{}
	for _, m := range cluster.Members {
		if !m.InSplit() {
			continue
		}
		var r record
		var buckets string
		err := m.Session.QueryRowContext(ctx, query).
			Scan(&r.name, &r.source, &r.target, &buckets, &r.copySlots, &r.abandoned, &r.brokenReferences)
		if err == nil {
			r.buckets, err = shardmap.ParseBuckets(buckets)
		}
		if err != nil {
			return nil, fmt.Errorf("shard %s: read snowkey.split: %w", m.Name, err)
		}
		records[m] = r
	}
	return records, nil
}
