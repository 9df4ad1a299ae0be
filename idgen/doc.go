// Package idgen makes Snowflake IDs: 64-bit keys that are unique across machines and sort by time.
//
//	| 0 | 41 bits: milliseconds since the epoch | 10 bits: node | 12 bits: sequence |
//
// Two generators collide only if they use one node in one tick. [Lease] rules that out, by borrowing
// a node from a database or ZooKeeper for a window of ID time. [New] takes a node that the caller vouches
// for. There is no default node.
//
// An ID is a plain int64 and knows nothing of its fields: a [Layout] decodes it. The package imports
// only the standard library.
package idgen
