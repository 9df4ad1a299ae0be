// Package merge copies shards whose auto-increment IDs collide into one database, under new Snowflake keys
// that carry each row's creation time, with every reference rewritten. With one source, it re-keys a
// database so that ID order is creation order.
//
// [Run] does the merge, and [Map] translates between old and new IDs afterwards. The sources and the target
// are all PostgreSQL, opened with pgx's database/sql driver, or all MySQL, or all MariaDB.
package merge
