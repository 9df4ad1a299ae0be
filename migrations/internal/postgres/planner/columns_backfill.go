package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

const harmlessLock = "SHARE UPDATE EXCLUSIVE, which stops no query"

func (w *writer) copyStep() plan.Step {
	s := w.up(plan.Copy)
	s.call("assert_unchanged")
	for _, t := range w.widenedTables() {
		var assignments []string
		for _, column := range t.widened {
			assignments = append(assignments, w.shadow(t, column)+" = "+column)
		}
		for _, leaf := range t.leaves() {
			s.add("CALL %s_fill(%s,\n    %s,\n    %s,\n    %s)", w.control, pgsql.Literal(leaf.Name),
				pgsql.Literal(strings.Join(assignments, ", ")), pgsql.Literal(w.stale(t, "")),
				literalOrNull(pgsql.Escape(objection(leaf))))
		}
	}
	s.finish(w.step(plan.Copy))
	return plan.Step{
		Summary: "Fill the shadows in batches, each committed with its checkpoint.",
		Locks:   "the rows of one batch at a time",
		Up:      []plan.Statement{s.statement("")},
		Down:    w.markUndone(plan.Copy),
	}
}

// builtIndexes returns the indexes that get a shadow. A partitioned index has no storage, and is made in the swap.
func (w *writer) builtIndexes() []on[pgcatalog.Index] {
	return slices.DeleteFunc(slices.Clone(w.indexes), func(i on[pgcatalog.Index]) bool { return isPartitioned(i.relation) })
}

// holdsText reports whether an index's definition may have literals, whose meaning depends on the session's settings.
func holdsText(index pgcatalog.Index) bool { return index.Expressions != "" || index.Predicate != "" }

// isSound is the condition that a shadow index is finished, and means what it should. IF NOT EXISTS accepts any.
// A concurrent build is the one statement that cannot check its own session, so the next one vouches for it.
func (w *writer) isSound(index on[pgcatalog.Index], shadow string) string {
	condition := "indexrelid = to_regclass(" + pgsql.Literal(shadow) + ") AND indisvalid"
	if holdsText(index.it) {
		condition += "\n    AND indexrelid IN (SELECT unnest(built) FROM " + w.control + ")"
	}
	return "EXISTS (SELECT FROM pg_index WHERE " + condition + ")"
}

func (w *writer) indexStep() plan.Step {
	step := plan.Step{
		Summary: "Build " + figure.Counted(len(w.builtIndexes()), "index") + " on the shadows, concurrently. " +
			"Each waits for the transactions that are older than it.",
		Locks: harmlessLock,
		Down:  w.markUndone(plan.Index),
	}
	for _, index := range w.builtIndexes() {
		shadow := index.relation.Schema + "." + w.shadowIndex(index)
		s := w.up(plan.Index)
		s.add("CALL %s_await_replicas()", w.control)
		unfinished := "to_regclass(" + pgsql.Literal(shadow) + ") IS NOT NULL\n    AND NOT " + w.isSound(index, shadow)
		s.when(unfinished, func(s *script) {
			s.lock([]string{index.relation.Name})
			s.add("DROP INDEX %s", shadow)
		})
		step.Up = append(step.Up,
			s.statement("The shadow of "+indexName(index)+". First remove any that was left unfinished."),
			plan.Statement{SQL: pgsql.Escape(w.createShadowIndex(index))})
		if holdsText(index.it) {
			vouch := w.up(plan.Index)
			vouch.add("UPDATE %s SET built = built || %s::regclass::oid", w.control, pgsql.Literal(shadow))
			step.Up = append(step.Up, vouch.statement("This fails if goose has reconnected, and so lost the session's settings."))
		}
		step.Down = append(step.Down, plan.Statement{SQL: pgsql.Escape("DROP INDEX CONCURRENTLY IF EXISTS " + shadow)})
	}
	if len(w.builtIndexes()) == 0 {
		step.Up = w.awaitOldSnapshots("A snapshot from before the copy would see empty keys after the swap.")
	}
	s := w.up(plan.Index)
	w.assertIndexes(s)
	s.finish(w.step(plan.Index))
	step.Up = append(step.Up, s.statement(""))
	return step
}

func (w *writer) createShadowIndex(index on[pgcatalog.Index]) string {
	t, shadows := w.tableOf(index.relation.Name), map[string]string{}
	for _, column := range t.widened {
		shadows[column] = w.shadow(t, column)
	}
	unique, method := indexParts(index.it)
	return fmt.Sprintf("CREATE %sINDEX CONCURRENTLY IF NOT EXISTS %s ON %s USING %s",
		unique, w.shadowIndex(index), index.relation.Name, pgsql.RenameColumns(method, shadows))
}

func (w *writer) assertIndexes(s *script) {
	var shadows []string
	for _, index := range w.builtIndexes() {
		shadows = append(shadows, index.relation.Schema+"."+w.shadowIndex(index))
	}
	if len(shadows) > 0 {
		s.add("PERFORM %s_refuse('index ' || name || ' is missing or unfinished; run down --to copy, and then up')\n"+
			"FROM unnest(%s) name\n"+
			"WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid)",
			w.control, pgsql.Array(shadows))
	}
}

func (w *writer) verifyStep() plan.Step {
	step := plan.Step{
		Summary: "Have the server prove that every row's shadows equal its columns and that no row is an " +
			"orphan, and gather statistics.",
		Locks: harmlessLock,
		Down:  w.markUndone(plan.Verify),
	}
	for _, t := range w.widenedTables() {
		s := w.up(plan.Verify)
		for _, leaf := range t.leaves() {
			s.add("ALTER TABLE %s VALIDATE CONSTRAINT %s", leaf.Name, w.agreeCheck())
			if w.filled(t, leaf) != "" {
				s.add("ALTER TABLE %s VALIDATE CONSTRAINT %s", leaf.Name, w.filledCheck())
			}
			s.add("COMMIT")
		}
		var shadows []string
		for _, column := range t.widened {
			shadows = append(shadows, w.shadow(t, column))
		}
		s.add("ANALYZE %s (%s)", t.Name, strings.Join(shadows, ", "))
		step.Up = append(step.Up, s.statement(""))
	}
	step.Up = append(step.Up, w.endVerify()...)
	return step
}
