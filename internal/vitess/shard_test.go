package vitess

import (
	"fmt"
	"slices"
	"testing"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/expect"
	"github.com/snowkey-go/snowkey/internal/testdb"
	"github.com/snowkey-go/snowkey/internal/testserver"
)

func mustParseShard(t *testing.T, name string) Shard {
	t.Helper()
	shard, err := ParseShard(name)
	expect.NoError(t, err)
	return shard
}

func TestEveryKeyIsOnOneShardInGoAndInSQL(t *testing.T) {
	const keys = 4096
	db := testdb.New(t, testserver.SQLite)
	for _, names := range [][]string{{"0"}, {"-"}, {"-80", "80-"}, {"-55", "55-aac0", "aac0-aac1", "aac1-"}} {
		var placed []int64
		for _, name := range names {
			shard := mustParseShard(t, name)
			var held []int64
			for key := range int64(keys) {
				if shard.Holds(key) {
					held = append(held, key)
				}
			}
			query := fmt.Sprintf("WITH RECURSIVE keys (k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM keys LIMIT %d) "+
				"SELECT k FROM keys WHERE %s", keys, shard.HoldsSQL("k"))
			expect.Same(t, "the keys of "+name, held, testdb.Column[int64](t, db, query))
			placed = append(placed, held...)
		}
		expect.Same(t, fmt.Sprint("the keys on ", names), keys, len(placed))
		slices.Sort(placed)
		expect.Same(t, "the different ones", keys, len(slices.Compact(placed)))
	}
	expect.Same(t, "the condition of 40-80", "((k & 3) = 2)", mustParseShard(t, "40-80").HoldsSQL("k"))
}

func TestOnlyABoundFinerThanABucketDividesOne(t *testing.T) {
	layout, err := idgen.ParseLayout("sharded")
	expect.NoError(t, err)
	for name, divides := range map[string]bool{"0": false, "-80": false, "8040-80c0": false, "-8020": true, "8020-": true} {
		expect.Same(t, "whether "+name+" divides a bucket", divides, mustParseShard(t, name).DividesBucket(layout))
	}
}

func TestBadKeyRangesAreErrors(t *testing.T) {
	for _, name := range []string{"-8", "east-1", "-800000000000000001"} {
		_, err := ParseShard(name)
		expect.Error(t, err, name)
	}
}
