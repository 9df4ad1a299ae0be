package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// This file has what the strategies share when a swap can be undone. sql/reversible.sql does the work.
//
// Every dependent is made from the definition that the plan read, when the columns were narrow. So going back is the
// same exchange as going forward, provided that nobody has changed the schema in between.

// swapNumber returns the number of the part's swap, as SQL.
func (w *writer) swapNumber() string { return strconv.Itoa(w.step(plan.Swap)) }

// noteNarrow records, under the swap's locks, the types to go back to.
func (w *writer) noteNarrow(s *script) {
	for _, t := range w.widenedTables() {
		var names, sequences []string
		for _, column := range t.widened {
			names = append(names, sqltext.Unquote(column))
			sequences = append(sequences, columnSequences(t.Column(column))...)
		}
		s.call("note_narrow", w.swapNumber(), pgsql.Literal(t.Name), pgsql.Array(names)+"::name[]",
			pgsql.Array(sequences)+"::regclass[]")
	}
}

// backwards returns the writer that narrows the tables again. Its scope has the columns' domains as they were.
func (w *writer) backwards() *writer {
	from := *w.source
	from.amended = nil
	var tables []*table
	for _, t := range w.tables {
		original := &table{Relation: from.relation(t.Name), widened: t.widened, key: t.key}
		for _, r := range t.tree {
			original.tree = append(original.tree, from.relation(r.Name))
		}
		tables = append(tables, original)
	}
	back := *w
	back.Scope, back.narrows = from.scope(tables, w.replaces), true
	return &back
}

// whileSwapped starts a block that does nothing once the swap is undone.
func (w *writer) whileSwapped() *script {
	s := &script{control: w.control}
	s.add("IF NOT %s_swapped(%s) THEN RETURN; END IF", w.control, w.swapNumber())
	return s
}

// beginWayBack looks at the values of the earlier parts too. Otherwise a reference could be made narrow while its key
// has outgrown that, and the application would fail.
func (w *writer) beginWayBack() *script {
	s := w.whileSwapped()
	s.call("assert_way_back", w.swapNumber())
	s.add("CALL %s_assert_all_fit()", w.control)
	s.call("undo", strconv.Itoa(w.step(plan.Validate)))
	return s
}

// beginSwapBack starts the one transaction that undoes a swap, and takes its locks.
func (w *writer) beginSwapBack() *script {
	s := w.whileSwapped()
	w.lockForSwap(s)
	s.call("assert_way_back", w.swapNumber())
	return s
}

// endSwapBack completes that transaction, and adds one for what need not happen under its locks. The swap counts as
// done until both have ended, so that a run which is killed between them is taken up again.
func (w *writer) endSwapBack(s *script, settle func(*script)) []plan.Statement {
	w.completeExchange(s)
	s.add("UPDATE %s SET undoing = true, validating = true", w.control)

	after := &script{control: w.control}
	after.add("IF %s_finished() <> %s THEN RETURN; END IF", w.control, w.swapNumber())
	settle(after)
	after.section("")
	after.call("forget_swap", w.swapNumber())
	return []plan.Statement{s.statement("Swap back."), after.statement("")}
}

// resizeSequences gives a column's sequences the width that the writer gives the column.
func (w *writer) resizeSequences(s *script, c pgcatalog.Column) {
	for _, sequence := range columnSequences(c) {
		if w.narrows {
			s.call("narrow_sequence", w.swapNumber(), pgsql.Literal(sequence))
		} else {
			s.add("ALTER SEQUENCE %s AS bigint", sequence)
		}
	}
}

// finishStep gives up the way back before it drops anything, so that down never meets half of the old storage.
func (m *migration) finishStep() plan.Step {
	s := m.up(plan.Finish)
	s.add("UPDATE %s SET reversible = false", m.control)
	locks := "none"
	for _, part := range slices.Backward(m.parts) {
		if part.replaces {
			s.add("COMMIT")
			tableWriter{part}.dropShadows(s)
			s.add("DELETE FROM %s_kept WHERE step = %s", m.control, part.swapNumber())
			locks = "ACCESS EXCLUSIVE on the tables of one part at a time, for a moment"
		}
	}
	s.finish(m.step(plan.Finish))
	return plan.Step{
		Summary: "Drop any old tables, and the triggers that keep them current. This is one way.",
		Locks:   locks,
		Up:      []plan.Statement{s.statement("")},
		Down:    m.markUndone(plan.Finish),
	}
}

// reversibleNotes says what the way back costs.
func reversibleNotes(parts []plan.Part) (notes []string) {
	var kept int64
	var strategies []plan.Strategy
	for _, part := range parts {
		kept += part.KeptBytes
		strategies = append(strategies, part.Strategy)
	}
	if slices.Contains(strategies, plan.ShadowTable) {
		notes = append(notes, fmt.Sprintf("Until finish or the switch, the old tables stay in schema snowkey and take %s. "+
			"Each row that is written also adds its key to a log, which grows by about 40 bytes a write.", figure.Bytes(kept)))
	}
	if slices.Contains(strategies, plan.Blocking) {
		notes = append(notes, "A part that blocks keeps nothing. Down rewrites its tables again, and blocks them for as long.")
	}
	if len(parts) > 0 {
		notes = append(notes, "Change nothing in these tables' definitions between the swap and finish: down would refuse.")
	}
	return notes
}
