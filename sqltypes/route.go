package sqltypes

// ShardOf returns the shard, from 0 to shards-1, that an ID belongs on. It is the jump consistent hash of
// Lamping and Veach with the ID as its key, so other languages' libraries agree with it, and it will never
// change. Adding a shard at the end moves only that shard's fair share of IDs, all of them onto it.
//
// It finds only rows that it placed: migrated rows, and those whose IDs a database made, stay where they are.
// It panics if shards is less than 1.
func ShardOf[K ~int64](id K, shards int) int {
	if shards < 1 {
		panic("sqltypes.ShardOf: there must be at least one shard")
	}
	state, shard := uint64(id), 0
	for jump := 0.0; jump < float64(shards); {
		shard = int(jump)
		state = state*2862933555777941757 + 1
		jump = float64(shard+1) * (float64(1<<31) / float64(state>>33+1))
	}
	return shard
}
