package schema

import (
	"embed"
	"fmt"
	"io/fs"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// A released file never changes: databases have run it, and users keep copies.
//
//go:embed sql
var files embed.FS

// Engine is a database product, for [Files].
type Engine string

// The engines.
const (
	Postgres = Engine(dialect.Postgres)
	MySQL    = Engine(dialect.MySQL)
	MariaDB  = Engine(dialect.MariaDB)
	SQLite   = Engine(dialect.SQLite)
)

// Files returns the engine's goose migrations, named like 00001_snowkey_leases.sql. They may be copied into
// another goose folder under other numbers, in the same order. Each records itself in snowkey's own version
// table, so it does not matter whether they or [Install] reach a database first.
func Files(engine Engine) (fs.FS, error) {
	switch engine {
	case Postgres, MySQL, MariaDB, SQLite:
		return fs.Sub(files, "sql/"+string(engine))
	}
	return nil, fmt.Errorf("schema: no engine is named %q; use %s, %s, %s or %s", engine, Postgres, MySQL, MariaDB, SQLite)
}
