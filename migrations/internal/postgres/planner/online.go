package planner

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// This file has what the two online strategies share.

// onlineHazards returns those that come of leaving work until after the swap.
func (s *Scope) onlineHazards() []plan.Hazard {
	var views []string
	for _, view := range s.materializedViews() {
		views = append(views, view.Name)
	}
	var hazards plan.Hazards
	hazards.Add(plan.PartitionChanges, s.waitingTables(),
		"From the swap until validate ends, these tables' foreign keys are on their partitions only. A partition that is "+
			"created or attached meanwhile has none, and would accept orphans: pause the jobs that add partitions.")
	hazards.Add(plan.MaterializedViews, views,
		"These are made again. Each is refreshed just after the swap, and cannot be read until then.")
	return hazards
}

// awaitOldSnapshots does what any concurrent build does on the side.
func (w *writer) awaitOldSnapshots(comment string) []plan.Statement {
	drop := plan.Statement{SQL: "DROP INDEX IF EXISTS snowkey." + tag(w.id) + "_barrier"}
	return []plan.Statement{drop, {
		Comment: comment + " This waits until none is left.",
		SQL:     fmt.Sprintf("CREATE INDEX CONCURRENTLY %s_barrier ON %s_copy (relation)", tag(w.id), w.control),
	}, drop}
}

func (w *writer) shadowIndex(index on[pgcatalog.Index]) string {
	n := slices.IndexFunc(w.indexes, func(i on[pgcatalog.Index]) bool { return indexName(i) == indexName(index) })
	return shadowName(w.id, w.nameNumber(w.earlierIndexes, n, len(w.indexes)), index.it.Name)
}

func (w *writer) renameShadowIndex(s *script, index on[pgcatalog.Index]) {
	s.add("ALTER INDEX %s.%s RENAME TO %s", index.relation.Schema, w.shadowIndex(index), index.it.Name)
}

// endVerify completes the verify step.
func (w *writer) endVerify() (statements []plan.Statement) {
	if len(w.foreignKeys) > 0 {
		s := w.up(plan.Verify)
		w.assertNoOrphans(s)
		statements = append(statements, s.statement("Each foreign key must hold, since it is validated again after the swap."))
	}
	return append(statements, w.markDone(plan.Verify))
}

func (w *writer) endOnlineSwap(s *script, summary string) plan.Step {
	s.add("UPDATE %s SET validating = true", w.control)
	return w.endSwap(s, summary)
}

// withoutScans is the part of a restoration that leaves validation to the next step.
type withoutScans struct{ *writer }

func (withoutScans) hasAttachedIndexes() bool { return false }

// definition is NOT VALID: the constraint holds for new rows at once, and held for the old ones a moment ago. Shadow
// foreign keys made earlier would cascade beside the real ones, and fire the application's triggers twice.
func (withoutScans) definition(c pgcatalog.Constraint) string {
	if c.Validated {
		return c.Definition + " NOT VALID"
	}
	return c.Definition
}

func (w withoutScans) postpones(key on[pgcatalog.Constraint]) bool { return w.waitsForPartitions(key) }

func (w *writer) validateStep() plan.Step {
	s, locks := w.up(plan.Validate), harmlessLock
	if w.reversible {
		s.call("rest", w.swapNumber())
		s.add("COMMIT")
	}
	w.validate(s)
	if len(w.waitingTables()) > 0 {
		locks += "; then ACCESS EXCLUSIVE, for a moment, to add the foreign keys of partitioned tables"
	}
	s.add("UPDATE %s SET validating = false", w.control)
	return w.endValidate(s, "Fill any materialized views, validate the checks and foreign keys, and gather statistics.", locks)
}

// validate does what an online swap has left, in either direction.
func (w *writer) validate(s *script) {
	// Readers are waiting, so this comes first. But a failure is reported last, once the keys are whole.
	w.fillViews(s, "BEGIN REFRESH MATERIALIZED VIEW %s; EXCEPTION WHEN OTHERS THEN END")
	w.validateConstraints(s)
	w.adoptForeignKeys(s)
	if !w.replaces || w.narrows || len(w.statistics) > 0 { // a new shadow table has all its statistics but the extended ones
		w.analyzeTables(s)
	}
	w.fillViews(s, "REFRESH MATERIALIZED VIEW %s")
}

func (w *writer) fillViews(s *script, refresh string) {
	for _, view := range w.materializedViews() {
		s.when("NOT (SELECT relispopulated FROM pg_class WHERE oid = "+pgsql.Literal(view.Name)+"::regclass)",
			func(s *script) {
				s.add(refresh, view.Name)
				s.add("COMMIT")
			})
	}
}

func (w *writer) validateConstraints(s *script) {
	for _, c := range slices.Concat(w.checks, w.foreignKeys) {
		// A check is validated through the table that declares it, and a foreign key from the partitions up.
		isCheck := c.it.References == ""
		if c.it.Validated && (isCheck && !c.it.Inherited || !isCheck && !w.waitsForPartitions(c)) {
			s.call("validate", pgsql.Literal(c.relation.Name), nameLiteral(c.it.Name))
			s.add("COMMIT")
		}
	}
}

// adoptForeignKeys adds those that the swap left out. Each adopts the ones that its partitions have by now, and so
// scans nothing.
func (w *writer) adoptForeignKeys(s *script) {
	var locks []string
	for _, key := range w.foreignKeys {
		if w.waitsForPartitions(key) {
			locks = appendNew(locks, key.it.References)
			if !key.it.Inherited {
				locks = appendNew(locks, key.relation.Name)
			}
		}
	}
	if len(locks) == 0 {
		return
	}
	s.section("A partitioned table's foreign key adopts those of its partitions, without a scan.")
	s.lockTrees(locks)
	for _, key := range w.foreignKeys {
		if w.waitsForPartitions(key) {
			missing := fmt.Sprintf("to_regclass(%[1]s) IS NOT NULL AND NOT EXISTS (\n"+
				"    SELECT FROM pg_constraint WHERE conrelid = to_regclass(%[1]s) AND conname = %[2]s)",
				pgsql.Literal(key.relation.Name), nameLiteral(key.it.Name))
			s.when(missing, func(s *script) {
				s.add("ALTER TABLE %s ADD CONSTRAINT %s\n    %s", key.relation.Name, key.it.Name, key.it.Definition)
				s.comment(constraintOn(key.relation, key.it), key.it.Comment)
			})
		}
	}
	s.add("COMMIT")
}

// refuseAnyShadow refuses what neither a new column nor a new table could have.
func refuseAnyShadow(r *pgcatalog.Relation, problems *refusal.Problems) {
	const wholeRow = "uses the whole row, which a shadow changes"
	if r.Labelled {
		problems.Add("table "+r.Name, "has security labels", "remove them for the migration"+orBlocking)
	}
	for _, c := range r.Constraints {
		if c.WholeRow {
			problems.Add("constraint "+c.Name+" of "+r.Name, wholeRow, dropAndRecreate+orBlocking)
		}
	}
	for _, index := range r.Indexes {
		if index.WholeRow {
			problems.Add("index "+r.Schema+"."+index.Name, wholeRow, dropAndRecreate+orBlocking)
		}
	}
}

// indexParts returns what comes before INDEX in a definition, and what comes after USING.
func indexParts(index pgcatalog.Index) (unique, method string) {
	if index.Unique {
		unique = "UNIQUE "
	}
	_, method, _ = pgsql.Cut(indexDefinition(index), "USING")
	return unique, method
}
