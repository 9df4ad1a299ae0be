package mysql

import (
	"embed"
	"strings"
	"text/template"

	"github.com/snowkey-go/snowkey/internal/dbconn"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

//go:embed sql/*.sql
var sqlFiles embed.FS

// newTemplates returns the statements in sql/, for one migration.
func newTemplates(c *database, id string) sqltext.Templates {
	return sqltext.NewTemplates(sqlFiles, template.FuncMap{
		"own":              func() string { return own(id, "") }, // the prefix of the migration's objects
		"mariadb":          func() bool { return c.product == dialect.MariaDB },
		"format":           func() int { return plan.Format },
		"mode":             func() string { return literal(ownSession.sqlMode) },
		"collation":        func() string { return literal(ownSession.collation) },
		"databaseLock":     func() string { return databaseLock },
		"migrationLock":    func() string { return migrationLock(id) },
		"closingLock":      func() string { return closingLock(id) },
		"openSlices":       func() string { return openSlices(id) },
		"settings":         func() dbconn.Settings { required, _ := stepSettings().Split(); return required },
		"optionalSettings": func() dbconn.Settings { _, optional := stepSettings().Split(); return optional },
		"literal":          literal,
		"quote":            quote,
		"brief":            brief,
		"join":             strings.Join,
		"wrap":             wrap,
		"list":             func(items ...string) []string { return items },
		"name":             func() string { return nameParameter },
		"text":             func() string { return textParameter },
		// quoted is quote for the server to carry out, on an expression that gives a name.
		"quoted": func(expression string) string {
			return "CONCAT('`', REPLACE(CONVERT(" + expression + " USING utf8mb4), '`', '``'), '`')"
		},
		// latest begins a trigger's statement on a table of ours, whose rows may be newer than the application's snapshot.
		"latest": func() string {
			if c.server.hasSnapshotIsolation {
				return "SET STATEMENT innodb_snapshot_isolation = OFF FOR "
			}
			return ""
		},
		"each": each,
	})
}

// each writes the pattern once for each item, which takes the place of every $.
func each(pattern, separator string, items []string) string {
	return wrap(mapped(items, func(item string) string { return strings.ReplaceAll(pattern, "$", item) }), separator)
}

// wrap joins the items, in lines that a reviewer can read.
func wrap(items []string, separator string) string {
	const width, indent = 110, "\n        "
	var text strings.Builder
	lineStart := 0
	for i, item := range items {
		switch {
		case i == 0:
		case text.Len()-lineStart+len(item) > width:
			text.WriteString(strings.TrimRight(separator, " ") + indent)
			lineStart = text.Len()
		default:
			text.WriteString(separator)
		}
		text.WriteString(item)
	}
	return text.String()
}
