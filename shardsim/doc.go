// Package shardsim loads real database shards with each kind of primary key, and reports what the engine
// measured: duplicates, insert rate, index size and fill, and how well the rows can be paged through.
//
// Only time is simulated. Writers take their keys from the real generator on a simulated clock, so a seed
// repeats its keys however fast the machine is. The rows go into SQLite files, or into schemas that the run
// makes on PostgreSQL, MySQL or MariaDB servers and removes afterwards.
package shardsim
