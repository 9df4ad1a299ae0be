// Package postgres holds the queries that sqlc generates for PostgreSQL.
package postgres

import "github.com/snowkey-go/snowkey/sqltypes"

// NoteID is the type that sqlc.yaml gives the key.
type NoteID = sqltypes.IDOf[Note]

// NullNoteID is a nullable reference. With the alias NoteID inside it, the cycle crashes the Go 1.26 compiler.
type NullNoteID = sqltypes.Null[sqltypes.IDOf[Note]]
