// Package sqltypes stores Snowflake IDs in PostgreSQL, MySQL, MariaDB and SQLite, and reads them back.
//
// [ID], [NullID] and [IDs] go in structs, query arguments and JSON; [IDOf] gives each table an ID type of
// its own. [Auto] turns a generator into a query argument.
//
// The package links no driver and no other third-party code.
package sqltypes
