package planner

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

func (w *writer) expandStep() plan.Step {
	ready := w.up(plan.Expand)
	ready.add("CALL %s_await_replicas()", w.control)

	s := w.up(plan.Expand)
	s.lock(w.expandLocks())
	s.call("assert_unchanged")
	s.call("note_operators")
	s.add("DELETE FROM %s_copy", w.control)
	s.section("Keep the application's triggers from firing for the copy.")
	for _, trigger := range w.mutedTriggers() {
		s.call("replace_trigger", pgsql.Literal(trigger.relation.Name), nameLiteral(trigger.it.Name),
			"\n    "+pgsql.Literal(muted(trigger)))
	}
	columns := 0
	for _, t := range w.widenedTables() {
		s.section("Shadows, a trigger that fills them, and checks that will prove every row.")
		w.addShadows(s, t)
		columns += len(t.widened)
	}
	s.section("The muted triggers are now part of the expected schema.")
	s.add("UPDATE %[1]s SET digests = digests || %[1]s_digests(%[1]s_relations(), replaced)", w.control)
	s.finish(w.step(plan.Expand))
	return plan.Step{
		Summary: fmt.Sprintf("Add a bigint shadow to %s, with triggers that keep them current.", figure.Counted(columns, "column")),
		Locks:   "ACCESS EXCLUSIVE on " + figure.Counted(len(w.expandLocks()), "table") + ", for a moment",
		Up:      []plan.Statement{ready.statement(""), s.statement("")},
		Down:    []plan.Statement{w.undoExpand("")},
	}
}

func (w *writer) addShadows(s *script, t *table) {
	var assignments []string
	for _, column := range t.widened {
		s.add("ALTER TABLE %s ADD COLUMN %s %s", t.Name, w.shadow(t, column), t.wideType(column))
		source := "NEW." + column
		if strings.ContainsAny(column, "\r\n") { // PL/pgSQL does not take an escaped name for a field
			source = "(NEW)." + column
		}
		assignments = append(assignments, fmt.Sprintf("NEW.%s := %s; ", w.shadow(t, column), source))
	}
	s.add("CREATE FUNCTION %s RETURNS trigger LANGUAGE plpgsql\n    AS %s", w.syncFunction(t),
		pgsql.Literal(pgsql.Escape("BEGIN "+strings.Join(assignments, "")+"RETURN NEW; END")))
	// The condition spares the copy, and most updates, the call. ALWAYS covers logical replication's writes.
	s.add("CREATE TRIGGER %s BEFORE INSERT OR UPDATE ON %s FOR EACH ROW\n    WHEN (%s)\n    EXECUTE FUNCTION %s",
		w.syncTrigger(t), t.Name, w.stale(t, "NEW."), w.syncFunction(t))
	for _, r := range t.tree {
		s.add("ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %s", r.Name, w.syncTrigger(t))
	}
	for _, leaf := range t.leaves() {
		s.add("ALTER TABLE %s ADD CONSTRAINT %s\n    CHECK (NOT (%s)) NOT VALID", leaf.Name, w.agreeCheck(), w.stale(t, ""))
		if filled := w.filled(t, leaf); filled != "" {
			s.add("ALTER TABLE %s ADD CONSTRAINT %s\n    CHECK (%s) NOT VALID", leaf.Name, w.filledCheck(), filled)
		}
		s.add("INSERT INTO %s_copy\nVALUES (%[2]s, pg_relation_filenode(%[2]s), "+
			"pg_relation_size(%[2]s) / current_setting('block_size')::bigint)", w.control, pgsql.Literal(leaf.Name))
	}
}

func (w *writer) undoExpand(comment string) plan.Statement {
	s := w.down(plan.Expand)
	s.call("remove_shadows")
	s.call("note_operators")
	for _, trigger := range w.mutedTriggers() {
		relation, name := pgsql.Literal(trigger.relation.Name), nameLiteral(trigger.it.Name)
		s.when(fmt.Sprintf("%s_is_muted(to_regclass(%s), %s)", w.control, relation, name), func(s *script) {
			s.call("replace_trigger", relation, name, "\n    "+pgsql.Literal(trigger.it.Definition))
		})
	}
	s.add("DELETE FROM %s_copy", w.control)
	s.add("UPDATE %s SET digests = planned", w.control)
	return s.statement(comment)
}

func (w *writer) dropSync(s *script, t *table) {
	s.add("DROP TRIGGER %s ON %s", w.syncTrigger(t), t.Name)
	s.add("DROP FUNCTION %s", w.syncFunction(t))
}

// stale is the condition on a row whose shadows differ from their columns.
func (w *writer) stale(t *table, record string) string {
	var terms []string
	for _, column := range t.widened {
		term := record + w.shadow(t, column) + " IS DISTINCT FROM " + record + column
		if t.isArray(column) { // arrays compare only with their own type
			term += "::bigint[]"
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, " OR ")
}

// filled is the condition that, once validated, lets the swap set NOT NULL without a scan.
func (w *writer) filled(t *table, leaf *pgcatalog.Relation) string {
	var terms []string
	for _, column := range t.widened {
		if leaf.Column(column).NotNull {
			terms = append(terms, w.shadow(t, column)+" IS NOT NULL")
		}
	}
	return strings.Join(terms, " AND ")
}

func (w *writer) agreeCheck() string  { return tag(w.id) + "_agree" }
func (w *writer) filledCheck() string { return tag(w.id) + "_filled" }

func (w *writer) syncFunction(t *table) string {
	return fmt.Sprintf("%s_sync_%d()", w.control, slices.Index(w.tables, t)+1)
}

// syncTrigger returns a name that sorts after those of the table's triggers, since they fire in that order
// and any of them may change a key.
func (w *writer) syncTrigger(t *table) string {
	first := '~'
	for _, r := range t.tree {
		for _, trigger := range r.Triggers {
			theirs, _ := utf8.DecodeRuneInString(sqltext.Unquote(trigger.Name))
			first = max(first, theirs+1)
		}
	}
	return dialect.Postgres.Quote(string(first) + tag(w.id))
}

func (w *writer) mutedTriggers() []on[pgcatalog.Trigger] {
	return slices.DeleteFunc(slices.Clone(w.triggers), func(t on[pgcatalog.Trigger]) bool {
		return !t.it.OnUpdate || t.it.Inherited || t.relation.Kind == pgcatalog.View
	})
}

// muted returns a trigger's definition with a condition that is false for the copy. Any role may set the
// setting, so it counts only for those that could disable the trigger anyway.
func muted(trigger on[pgcatalog.Trigger]) string {
	condition := fmt.Sprintf("(current_setting('%s', true) IS DISTINCT FROM 'on' OR NOT pg_has_role(%s, 'USAGE'))",
		copyingSetting, nameLiteral(trigger.relation.Owner))
	head, function, _ := pgsql.Cut(trigger.it.Definition, "EXECUTE")
	head, theirs, found := pgsql.Cut(head, "WHEN")
	if found {
		condition = "(" + condition + " AND " + theirs + ")"
	}
	return head + " WHEN " + condition + " EXECUTE " + function
}
