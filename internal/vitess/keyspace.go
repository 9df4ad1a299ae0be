// Package vitess asks Vitess's vtgate what lies behind it: a keyspace's shards, and the vindexes that route a table.
// It links no third-party code.
//
// A vindex turns a column's value into a keyspace ID, and each shard holds a range of those. The stock vindex
// reverse_bits makes an ID's lowest bits, which are its bucket, the highest of the keyspace ID. So a bucket is one
// unbroken range, and a shard holds whole buckets. shard.go has that arithmetic.
package vitess

import (
	"context"
	"fmt"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// Target is what stands in the database's place in a DSN for vtgate: KEYSPACE[:SHARD][@TABLET_TYPE]. Given a shard,
// vtgate passes statements to that one's MySQL, and ignores the VSchema.
type Target struct{ Keyspace, Shard, TabletType string }

func (t Target) String() string {
	text := t.Keyspace
	if t.Shard != "" {
		text += ":" + t.Shard
	}
	if t.TabletType != "" {
		text += "@" + t.TabletType
	}
	return text
}

// RefusePart refuses a target that names one shard of several, for a reason that completes "... , and".
func (t Target) RefusePart(reason string) error {
	shard, err := ParseShard(t.Shard)
	if err != nil || shard.isWhole() {
		return err
	}
	return refusal.Problem{Object: "the DSN", Cause: "names shard " + t.Shard + ", and " + reason, Remedy: "name only " + t.Keyspace}
}

func parseTarget(text string) (t Target) {
	t.Keyspace, t.TabletType, _ = strings.Cut(text, "@")
	if at := strings.IndexAny(t.Keyspace, ":/"); at >= 0 {
		t.Shard = t.Keyspace[at+1:]
		t.Keyspace = t.Keyspace[:at]
	}
	return t
}

// ReadTarget returns the session's.
func ReadTarget(ctx context.Context, db dbconn.Querier) (Target, error) {
	var text string
	if err := dbconn.Row(ctx, db, "SELECT COALESCE(DATABASE(), '')", nil, &text); err != nil {
		return Target{}, fmt.Errorf("ask vtgate for the keyspace: %w", err)
	}
	target := parseTarget(text)
	if target.Keyspace == "" {
		return Target{}, refusal.Problem{
			Object: "the connection to vtgate", Cause: "has no keyspace", Remedy: "put one in the DSN, as its database",
		}
	}
	return target, nil
}

// ReadShards returns the shards that serve a keyspace. While it is being resharded, those are either the old ones or
// the new.
func ReadShards(ctx context.Context, db dbconn.Querier, keyspace string) ([]Shard, error) {
	names, err := dbconn.Rows(ctx, db, "SHOW VITESS_SHARDS", dbconn.One[string])
	if err != nil {
		return nil, fmt.Errorf("ask vtgate for the shards: %w", err)
	}
	var shards []Shard
	for _, name := range names {
		if target := parseTarget(name); target.Keyspace == keyspace {
			shard, err := ParseShard(target.Shard)
			if err != nil {
				return nil, err
			}
			shards = append(shards, shard)
		}
	}
	if len(shards) == 0 {
		return nil, fmt.Errorf("vtgate knows of no shard that serves keyspace %q", keyspace)
	}
	return shards, nil
}

// LeaseTable is one of the tables that snowkey keeps in a keyspace.
type LeaseTable struct{ Name, Key string }

// LeaseTables returns them all.
func LeaseTables() []LeaseTable {
	return []LeaseTable{{"snowkey_migrations", "version"}, {"snowkey_settings", "id"}, {"snowkey_nodes", "node"}}
}
