package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// nameParameter can be compared with the catalog's names, whose collation depends on lower_case_table_names.
const nameParameter = "VARCHAR(64) CHARACTER SET utf8mb3 COLLATE utf8mb3_bin"

// textParameter holds SQL. Its collation prevails over any that it is joined with.
const textParameter = "MEDIUMTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"

// script is one direction of one file.
//
// The stock goose command may reconnect between any two statements, and say nothing. So a procedure checks the
// sql_mode that it was created under, takes the runner's lock, and sets up its own session; and a trigger, which
// no procedure may create, is followed by a statement that confirms it.
type script struct {
	*builder
	statements []plan.Statement
}

func (b *builder) newScript() *script {
	s := &script{builder: b}
	s.use(ownSession)
	return s
}

// enter starts a script for a step after the first.
func (b *builder) enter(step int) *script {
	s := b.newScript()
	s.call("Take the runner's lock, and refuse to run out of turn.", "enter", fmt.Sprint(step), "@@sql_mode")
	return s
}

func (s *script) add(comment, sql string) {
	s.statements = append(s.statements, plan.Statement{Comment: comment, SQL: sql})
}

func (s *script) use(settings session) { s.add("", settings.statement()) }

func (s *script) call(comment, procedure string, arguments ...string) {
	s.add(comment, fmt.Sprintf("CALL %s(%s)", s.own(procedure), strings.Join(arguments, ", ")))
}

func (s *script) finish(step int) { s.call("", "finish", fmt.Sprint(step)) }

// define creates a procedure, in place of any that an interrupted attempt left.
func (s *script) define(comment, name, parameters, body string) {
	s.add(comment, "DROP PROCEDURE IF EXISTS "+s.own(name))
	s.add("", s.createProcedure("", name, parameters, body))
}

// provide creates a procedure that holds no user's text, and so is the same under any session's settings.
func (s *script) provide(comment, name, parameters, body string) {
	s.add(comment, s.createProcedure("IF NOT EXISTS ", name, parameters, body))
}

// share is [script.provide] for the template of the same name.
func (s *script) share(comment, name string, parameters ...string) {
	s.provide(comment, name, strings.Join(parameters, ", "), s.Render(name, nil))
}

func (s *script) createProcedure(condition, name, parameters, body string) string {
	if !slices.Contains(s.procedures, name) {
		s.procedures = append(s.procedures, name)
	}
	return fmt.Sprintf("CREATE PROCEDURE %s%s(%s) SQL SECURITY INVOKER\n%s", condition, s.own(name), parameters, body)
}

// run defines a procedure from the template of the same name, and calls it.
func (s *script) run(comment, name string, data any) {
	s.define(comment, name, "", s.Render(name, data))
	s.call("", name)
}

func (s *script) drop(procedures []string) {
	for _, name := range procedures {
		s.add("", "DROP PROCEDURE IF EXISTS "+s.own(name))
	}
}

func (s *script) refuse(message string) {
	s.add("", s.Render("refuse", nil)+" "+literal(message))
}

// newTrigger is a trigger to create. Its definer is empty for the account that runs the migration.
type newTrigger struct {
	trigger
	table    string
	precedes string
}

// defineConfirm defines the procedure that [script.createTrigger] calls for these triggers.
func (s *script) defineConfirm(triggers []newTrigger) {
	data := struct {
		Names []string
		Usual string
	}{mapped(triggers, func(t newTrigger) string { return t.name }), ownSession.signature()}
	s.define("Drops a trigger that was created under the wrong settings, and stops. NULL means this file's settings.",
		"confirm", "wanted "+nameParameter+", settings TEXT", s.Render("confirm", data))
}

func (t newTrigger) definition() string {
	var sql strings.Builder
	sql.WriteString("CREATE ")
	if t.definer != "" {
		sql.WriteString("DEFINER = " + quoteAccount(t.definer) + " ")
	}
	fmt.Fprintf(&sql, "TRIGGER IF NOT EXISTS %s %s %s ON %s FOR EACH ROW",
		quote(t.name), t.timing, t.event, quote(t.table))
	if t.precedes != "" {
		sql.WriteString(" PRECEDES " + quote(t.precedes))
	}
	sql.WriteString("\n" + t.body)
	if strings.HasSuffix(t.body, ";") {
		// MySQL keeps the semicolon of a trigger that was made in a batch, but trims one that ends a query.
		sql.WriteString(sqltext.InvisibleComment)
	}
	return forGoose(sql.String(), t.session.sqlMode)
}

func (s *script) createTrigger(comment string, t newTrigger) {
	statement := s.withRenewal(t)
	settings := t.session
	isASCII := !strings.ContainsFunc(statement, func(r rune) bool { return r > 127 })
	if !isASCII && !strings.HasPrefix(settings.clientCharset, "utf8") {
		settings.clientCharset = ownSession.clientCharset // the file's; strings still end up in the same collation
	}
	if settings != ownSession {
		s.use(settings)
	}
	s.add(comment, statement)
	signature := "NULL"
	if settings != ownSession {
		s.use(ownSession)
		signature = literal(settings.signature())
	}
	s.call("", "confirm", literal(t.name), signature)
}
