// Package migrations moves live tables from auto-increment keys to Snowflakes.
//
// [NewPlan] reads the catalog, and [Plan.Write] turns the result into goose SQL files. The files are the
// whole migration: the stock goose command can run them, on any number of shards that have the same schema.
// [Up] runs them too, and adds progress, throttling settings and retries. Existing rows keep their IDs.
//
// The database needs snowkey's own schema first: see package schema. Connect directly, since a migration
// keeps a session lock that a pooler in transaction mode would lose.
package migrations
