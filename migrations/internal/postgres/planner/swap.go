package planner

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// beginSwap starts the one transaction of a swap, and takes its locks.
func (w *writer) beginSwap() *script {
	s := w.up(plan.Swap)
	s.section("A first look, which spares the application a lock that would come to nothing.")
	s.call("assert_unchanged")
	w.lockForSwap(s)
	s.call("assert_unchanged")
	if w.reversible {
		w.noteNarrow(s)
	}
	return s
}

func (w *writer) lockForSwap(s *script) {
	s.lock(w.swapLocks())
	s.timed = w.widening.isTimed && w.lockTime <= w.request.MaxSwap
}

// exchange drops all that depends on the narrow columns, widens the tables, and makes it all again. A plain ALTER
// would rebuild indexes and constraints by itself, but it renames those of partitions and loses their comments.
func (w *writer) exchange(s *script, widen func(*script), how restoration) {
	s.call("note_operators")
	w.dropDependents(s)
	widen(s)
	w.restoreDependents(s, how)
}

// eachTable returns what does the same to every widened table.
func (w *writer) eachTable(change func(*script, *table)) func(*script) {
	return func(s *script) {
		s.section("Change the columns' types.")
		for _, t := range w.widenedTables() {
			change(s, t)
		}
	}
}

// completeExchange ends the work of a swap, in either direction.
func (w *writer) completeExchange(s *script) {
	s.timed = false // so near the end, a rollback would spare the application nothing
	s.section("")
	s.call("assert_operators")

	s.section("Open connections must compile again any function that may have seen the old types.")
	var mentions []string
	for _, name := range w.swapLocks() {
		mentions = appendNew(mentions, sqltext.Unquote(pgsql.LastName(name)))
	}
	s.call("recompile", pgsql.Array(mentions))
	if w.reversible {
		s.call("note_swap", w.swapNumber())
	}
}

// endSwap completes the step. A strategy whose swap is reversible gives it another Down.
func (w *writer) endSwap(s *script, summary string) plan.Step {
	w.completeExchange(s)
	s.finish(w.step(plan.Swap))
	if !w.reversible {
		summary += " This is one way."
	}
	return plan.Step{
		Summary: summary,
		Locks:   "ACCESS EXCLUSIVE on " + figure.Counted(len(w.swapLocks()), "relation") + ", for " + figure.Roughly(w.lockTime),
		Up:      []plan.Statement{s.statement("")},
		Down:    w.markUndone(plan.Swap),
	}
}

// remakeSequence makes the sequence of an identity column a plain one or, given how it is generated, an
// identity's again. It does nothing for other columns.
func remakeSequence(s *script, r *pgcatalog.Relation, c pgcatalog.Column, generated string) {
	if c.Identity != "" && len(c.OwnedSequences) > 0 { // a partition's is its parent's
		s.call("remake_sequence", pgsql.Literal(c.OwnedSequences[0]), pgsql.Literal(r.Name), nameLiteral(c.Name),
			literalOrNull(generated))
	}
}

// restoreNotNull goes from the partitions up, so that one whose constraint has a name of its own keeps it.
func (w *writer) restoreNotNull(s *script, t *table, column string) {
	for _, r := range slices.Backward(t.tree) {
		own, inherited := notNullConstraint(r, column), pgcatalog.Constraint{}
		if r.Partition {
			inherited = notNullConstraint(w.relation(r.Parent()), column)
		}
		switch {
		case own.Name != "" && (own.Local || own.Name != inherited.Name):
			s.add("ALTER TABLE %s ADD CONSTRAINT %s %s", r.Name, own.Name, own.Definition)
		case own.Name == "" && r.Column(column).NotNull:
			s.add("ALTER TABLE %s ALTER COLUMN %s SET NOT NULL", r.Name, column)
		}
	}
	for _, r := range t.tree {
		c := notNullConstraint(r, column)
		s.comment(constraintOn(r, c), c.Comment)
	}
}

func notNullConstraint(r *pgcatalog.Relation, column string) pgcatalog.Constraint {
	for _, c := range r.Constraints {
		if c.Type == pgcatalog.NotNull && slices.Contains(c.Columns, column) {
			return c
		}
	}
	return pgcatalog.Constraint{}
}

func constraintOn(r *pgcatalog.Relation, c pgcatalog.Constraint) string {
	return fmt.Sprintf("CONSTRAINT %s ON %s", c.Name, r.Name)
}

// restoreColumn gives a new column, of a table or a view, what the old one had.
func restoreColumn(s *script, r *pgcatalog.Relation, c pgcatalog.Column) {
	if c.Default != "" && !c.Generated {
		s.add("ALTER TABLE ONLY %s ALTER COLUMN %s SET DEFAULT %s", r.Name, c.Name, c.Default)
	}
	for _, setting := range c.Settings {
		s.add("ALTER TABLE ONLY %s ALTER COLUMN %s %s", r.Name, c.Name, setting)
	}
	if c.ACL != "" && c.ACL != "{}" {
		s.grant(r.Name, nameLiteral(c.Name), c.ACL)
	}
	s.comment("COLUMN "+r.Name+"."+c.Name, c.Comment)
}

// analyzeTables is needed since expression indexes, extended statistics and a rewrite all start with none.
func (w *writer) analyzeTables(s *script) {
	for _, t := range w.widenedTables() {
		s.add("ANALYZE %s", t.Name)
		s.add("COMMIT")
	}
}

// endValidate completes the step, once the materialized views have their rows.
func (w *writer) endValidate(s *script, summary, locks string) plan.Step {
	for _, view := range w.materializedViews() {
		s.add("ANALYZE %s", view.Name)
	}
	s.finish(w.step(plan.Validate))
	return plan.Step{
		Summary: summary, Locks: locks, Up: []plan.Statement{s.statement("")},
		Down: append(w.next.undoFirstStep(), w.markUndone(plan.Validate)...),
	}
}
