package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/metadata"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/vitess"
)

// checkKeyspace refuses a Vitess keyspace that could not keep the leases in one place, or route the layout's IDs.
func checkKeyspace(ctx context.Context, tx *metadata.Tx, layout idgen.Layout) error {
	db := dbconn.On(tx)
	target, err := vitess.ReadTarget(ctx, db)
	if err != nil {
		return err
	}
	if target.Shard != "" {
		return target.RefusePart("leases belong to the whole keyspace")
	}
	shards, err := vitess.ReadShards(ctx, db, target.Keyspace)
	if err != nil {
		return err
	}
	for _, table := range vitess.LeaseTables() {
		vindexes, err := vitess.ReadVindexes(ctx, db, tx.Engine.Quote(table.Name))
		// With no vindex it is a reference table, whose copies could each give the same node away.
		if errors.Is(err, vitess.ErrNotInVSchema) || err == nil && len(vindexes) == 0 && len(shards) > 1 {
			return refusal.Problem{
				Object: "keyspace " + target.Keyspace, Cause: "is sharded, and its VSchema has no vindex for " + table.Name,
				Remedy: "apply the VSchema that snowkey vschema prints",
			}
		}
		if err != nil {
			return err
		}
	}
	byBucket, err := vitess.RoutesByBucket(ctx, db, target.Keyspace)
	if err != nil || !byBucket || layout.MaxBucket() > 0 {
		return err
	}
	return refusal.Problem{
		Object: "keyspace " + target.Keyspace, Cause: fmt.Sprintf("routes rows by bucket, and layout %s has no buckets", layout),
		Remedy: "choose the layout sharded",
	}
}
