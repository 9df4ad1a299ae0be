package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

const (
	// smallBytes of tables and indexes take well under a second to rewrite.
	smallBytes = 16 << 20
	// grownBytes is the size at which files that chose to block refuse to, as on a larger shard.
	grownBytes = 4 * smallBytes
)

// blocking rewrites the tables with ALTER TABLE, under one lock.
type blocking struct{ method }

func (blocking) Strategy() plan.Strategy { return plan.Blocking }
func (blocking) rowTests() []RowTest     { return nil }

func (s blocking) Refusals() refusal.Problems {
	problems := s.inPlaceRefusals()
	for _, t := range s.widenedTables() {
		for _, column := range t.widened {
			hasIt := func(parent string) bool { return s.relation(parent).Column(column).Name != "" }
			if i := slices.IndexFunc(t.Parents, hasIt); i >= 0 && slices.ContainsFunc(t.Parents[i+1:], hasIt) {
				problems.Add(t.Name+"."+column, "is inherited from several tables, so its type cannot change in place",
					useShadowTable)
			}
		}
	}
	return problems
}

func (s blocking) Cost() plan.Cost {
	b := s.bulk()
	lock := s.catalogTime() + b.rewriteTime() + s.validationTime() + time.Duration(len(s.indexes))*lockPerDependent
	bytes := b.heapBytes + b.indexBytes
	return plan.Cost{
		Lock: lock, Time: lock + 2*s.catalogTime() + 2*timePerStep, DiskBytes: bytes, LogBytes: bytes + b.rows*logBytesPerRow,
	}
}

// Suits only a lock that is sure to be brief. Nothing says how long a materialized view's query takes.
func (s blocking) Suits() bool {
	return len(s.materializedViews()) == 0 && s.rewrittenBytes() <= smallBytes && s.Cost().Lock <= s.request.MaxSwap
}

func (s blocking) Hazards() []plan.Hazard {
	var hazards plan.Hazards
	if bytes, lock := s.rewrittenBytes(), s.Cost().Lock; bytes > smallBytes || lock > s.request.MaxSwap ||
		!s.Suits() && s.request.Strategy != plan.Blocking {
		hazards.Add(plan.TableLock, tableNames(s.widenedTables()), fmt.Sprintf(
			"Nothing can read or write these tables for %s, while %d MiB are rewritten.", figure.Roughly(lock), bytes>>20))
	}
	hazards.Add(plan.Publications, s.publishedTables(), widenSubscribers)
	return hazards
}

// work returns the relations that the swap rewrites or scans under its lock.
func (s blocking) work() []string {
	names := s.expandLocks()
	for _, key := range s.foreignKeys {
		names = appendNew(names, key.relation.Name)
	}
	for _, view := range s.materializedViews() {
		names = append(names, view.Name)
	}
	return names
}

func (s blocking) rewrittenBytes() (bytes int64) {
	for _, name := range s.work() {
		bytes += totalBytes(s.relation(name), s.survey)
	}
	return bytes
}

func (s blocking) widening(w *writer) widening {
	steps := widening{steps: []pendingStep{{plan.Swap, w.rewriteStep}, {plan.Validate, w.analyzeStep}}}
	if s.request.Strategy == plan.Auto && s.Suits() {
		steps.check, steps.isTimed = s.assertSmall, true
	}
	return steps
}

// assertSmall is for a shard that is larger than the one that was planned.
func (s blocking) assertSmall(check *script) {
	check.when(largerThan(s.work(), grownBytes), func(s *script) {
		s.call("refuse", "'these files lock the tables, which were small when planned but are not small here; '\n"+
			"    'plan again with --strategy online'")
	})
}

// largerThan returns the condition that some relations, with their indexes, take more than so many bytes.
func largerThan(relations []string, bytes int64) string {
	return fmt.Sprintf("(SELECT sum(pg_total_relation_size(r)) FROM unnest(%s::regclass[]) r) > %d", pgsql.Array(relations), bytes)
}

func (w *writer) rewriteStep() plan.Step {
	s := w.beginSwap()
	w.rewrite(s)
	step := w.endSwap(s, "Rewrite the tables with bigint columns, in one transaction.")
	if w.reversible {
		step.Down = w.backwards().rewriteBack()
	}
	return step
}

// rewriteBack returns the Down of a reversible swap. It needs no old storage.
func (w *writer) rewriteBack() []plan.Statement {
	look := w.beginWayBack()
	s := w.beginSwapBack()
	s.add("PERFORM %[1]s_assert_column_fits(n, 'true') FROM %[1]s_narrow n WHERE step = %s AND name IS NOT NULL",
		w.control, w.swapNumber())
	w.rewrite(s)
	return append([]plan.Statement{look.statement("A first look, with no lock.")}, w.endSwapBack(s, w.analyzeTables)...)
}

func (w *writer) rewrite(s *script) {
	w.exchange(s, w.eachTable(w.rewriteColumns), underLock{})
	s.section("Fill the materialized views.")
	for _, view := range w.materializedViews() {
		s.add("REFRESH MATERIALIZED VIEW %s", view.Name)
	}
}

func (w *writer) rewriteColumns(s *script, t *table) {
	var clauses, renamed []string
	for _, column := range t.widened {
		if t.Column(column).Inherited { // and so altered with its parent's
			continue
		}
		newType := t.wideType(column)
		if w.narrows {
			newType = t.Column(column).Type
		}
		clauses = append(clauses, "ALTER COLUMN "+column+" TYPE "+newType)
		// ALTER would give each partition's NOT NULL constraint the name of its parent's.
		if len(t.tree) > 1 && notNullConstraint(t.Relation, column).Name != "" {
			renamed = append(renamed, column)
			remakeSequence(s, t.Relation, t.Column(column), "")
			for _, r := range t.tree {
				s.add("ALTER TABLE %s ALTER COLUMN %s DROP NOT NULL", r.Name, column)
			}
		}
	}
	if len(clauses) > 0 {
		s.add("ALTER TABLE %s %s", t.Name, strings.Join(clauses, ", "))
	}
	for _, column := range t.widened {
		w.resizeSequences(s, t.Column(column))
	}
	for _, column := range renamed {
		w.restoreNotNull(s, t, column)
		remakeSequence(s, t.Relation, t.Column(column), t.Column(column).Identity)
	}
}

// underLock is the restoration that builds and validates everything at once.
type underLock struct{}

func (underLock) restoreIndex(s *script, index on[pgcatalog.Index]) {
	adoptIndex(s, index, func() { s.add("%s", indexDefinition(index.it)) })
}
func (underLock) hasAttachedIndexes() bool                 { return false }
func (underLock) definition(c pgcatalog.Constraint) string { return c.Definition }
func (underLock) postpones(on[pgcatalog.Constraint]) bool  { return false }

func (w *writer) analyzeStep() plan.Step {
	s := w.up(plan.Validate)
	w.analyzeTables(s)
	return w.endValidate(s, "Gather statistics.", harmlessLock)
}
