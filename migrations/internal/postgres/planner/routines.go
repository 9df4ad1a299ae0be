package planner

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
)

// routines are the fixed part of every migration. Each migration installs its own copy, so that its files go
// on meaning the same under any later release.
//
//go:embed sql/*.sql
var routines embed.FS

var routineStart = regexp.MustCompile(`(?m)^CREATE (?:OR REPLACE )?(TABLE|FUNCTION|PROCEDURE) (?:IF NOT EXISTS )?([\w.]+)`)

// routineStatements returns those that the migration installs.
func (m *migration) routineStatements() []plan.Statement {
	files := []string{"control.sql", "schema.sql"}
	if m.step(plan.Finish) > 0 {
		files = append(files, "reversible.sql")
	}
	for _, part := range m.parts {
		files = appendNew(files, part.widening.routines...)
	}
	if m.step(plan.Switch) > 0 {
		files = append(files, "renumber.sql")
	}
	return m.statementsIn(files...)
}

// statementsIn returns the statements of embedded files.
func (m *migration) statementsIn(files ...string) []plan.Statement {
	templates := m.templates()
	var statements []plan.Statement
	for _, name := range files {
		statements = append(statements, splitRoutines(templates.Render(name, nil))...)
	}
	return statements
}

func (m *migration) templates() sqltext.Templates {
	setSession := strings.Replace(SessionSettings().PostgresStatement(false), "SELECT", "PERFORM", 1)
	var swaps []string
	for _, part := range m.parts {
		swaps = append(swaps, strconv.Itoa(part.step(plan.Swap)))
	}
	functions := template.FuncMap{"reversible": func() bool { return m.step(plan.Finish) > 0 }}
	for name, text := range map[string]string{
		"control":    m.control,
		"renumbered": renumbered(m.id),
		"tag":        tag(m.id),
		"runnerLock": RunnerLock,
		"ownLock":    OwnLock(m.id),
		"setSession": strings.ReplaceAll(setSession, "\n", "\n    "),
		"session":    strings.Join(SessionSettings().Names(), ","),
		"format":     strconv.Itoa(plan.Format),
		"swaps":      "{" + strings.Join(swaps, ",") + "}",
		"maxSwap":    fmt.Sprintf("%d ms", m.request.MaxSwap.Milliseconds()),
		"copying":    copyingSetting,
		"settings":   "SET " + strings.Join(pgcatalog.Settings(), "\nSET "),
		"label":      pgcatalog.Label,
		"digest":     pgcatalog.Digest,
		"facts":      pgcatalog.FactsQuery,
		"privileges": pgcatalog.PrivilegesQuery,
	} {
		functions[name] = func() string { return text }
	}
	return sqltext.NewTemplates(routines, functions)
}

// splitRoutines takes each statement to end in a line that has only the close of a body or of a table's columns.
func splitRoutines(text string) (statements []plan.Statement) {
	var comment, sql strings.Builder
	for line := range strings.Lines(text) {
		end := strings.TrimSuffix(line, "\n")
		switch {
		case sql.Len() == 0 && !strings.HasPrefix(line, "CREATE "):
			comment.WriteString(strings.TrimPrefix(line, "-- "))
		case end == "$$;" || end == ");" && strings.HasPrefix(sql.String(), "CREATE TABLE"):
			sql.WriteString(strings.TrimSuffix(end, ";"))
			statements = append(statements, plan.Statement{Comment: comment.String(), SQL: sql.String()})
			comment.Reset()
			sql.Reset()
		default:
			sql.WriteString(line)
		}
	}
	return statements
}

func uninstall(install []plan.Statement) []plan.Statement {
	var statements []plan.Statement
	for _, statement := range slices.Backward(install) {
		match := routineStart.FindStringSubmatch(statement.SQL)
		statements = append(statements, plan.Statement{SQL: "DROP " + match[1] + " " + match[2]})
	}
	return statements
}
