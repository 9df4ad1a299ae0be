package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
)

// shadowTable is the online strategy that replaces each table with a copy. sql/shadow_table.sql does the work.
//
// A trigger logs the keys of changed rows while the table is copied, in key order, to a bare shadow. The shadow's
// indexes are then built once, and the log is replayed until it is short. Just before the swap, the trigger begins to
// mirror each change in the writer's own transaction, and the swap waits for every snapshot that is older than that.
// So a transaction that spans the swap reads from the new table just what it would have read from the old.
type shadowTable struct {
	method
	inPlace *Scope // the same tables, as the other strategies would change them
}

func (shadowTable) Strategy() plan.Strategy { return plan.ShadowTable }
func (s shadowTable) rowTests() []RowTest   { return s.oldRowTests() }

// Suits unless it brings a hazard that the other strategies do not: it would empty more materialized views, or take
// away more of the foreign keys of partitioned tables. It is the only online strategy that can be reversed.
func (s shadowTable) Suits() bool {
	return s.request.Reversible || len(s.materializedViews()) == len(s.inPlace.materializedViews()) &&
		len(s.waitingTables()) == len(s.inPlace.waitingTables())
}

func (s shadowTable) Cost() plan.Cost {
	b := s.bulk()
	lock := s.catalogTime()
	bytes := b.heapBytes + b.indexBytes
	var kept int64
	if s.request.Reversible {
		lock = lock * 3 / 2
		for _, r := range s.widenedRelations() {
			kept += totalBytes(r, s.survey)
		}
	}
	return plan.Cost{
		Lock: lock, KeptBytes: kept,
		Time: 4*lock + 6*timePerStep + b.rewriteTime() + time.Duration(b.rows)*(copyPerRow+2*scanPerRow) +
			2*s.validationTime(),
		DiskBytes: bytes, LogBytes: bytes + b.rows*logBytesPerRow,
	}
}

func (s shadowTable) Hazards() []plan.Hazard {
	var hazards plan.Hazards
	hazards.Add(plan.RetryableErrors, tableNames(s.widenedTables()),
		"A REPEATABLE READ or SERIALIZABLE transaction that began before the swap's first lock, and writes to these "+
			"tables after it, fails with 40001. It succeeds when retried.")
	return append(hazards, s.onlineHazards()...)
}

func (shadowTable) widening(w *writer) widening {
	t := tableWriter{w}
	routines := []string{"online.sql", "shadow_table.sql"}
	if w.reversible {
		routines = append(routines, "kept_tables.sql")
	}
	return widening{
		steps: []pendingStep{
			{plan.Expand, t.expandStep}, {plan.Copy, t.copyStep}, {plan.Index, t.indexStep}, {plan.Verify, t.verifyStep},
			{plan.Swap, t.swapStep}, {plan.Validate, w.validateStep},
		},
		isTimed: true, routines: routines, undoFirst: t.undoExpand,
	}
}

func (s shadowTable) Refusals() refusal.Problems {
	const orInPlace = "use " + option.ShadowColumns + orBlocking
	problems := s.dependentRefusals()
	for _, column := range s.survey.OIDColumns {
		problems.Add("column "+column, "may hold a table's OID, which a shadow table changes", orInPlace)
	}
	for _, r := range s.widenedRelations() {
		name := "table " + r.Name
		if r.Published || r.Subscribed {
			problems.Add(name, "takes part in logical replication, which would not follow a shadow table", orInPlace)
		}
		if r.Regranted || slices.ContainsFunc(r.Columns, func(c pgcatalog.Column) bool { return c.Regranted }) {
			problems.Add(name, regranted, grantAsOwner+orBlocking)
		}
		if !r.Partition && !s.canInherit(r) {
			problems.Add(name, "cannot be made again as an heir of "+strings.Join(r.Parents, " and ")+
				", since that has nothing to widen or has its columns in another order", orInPlace)
		}
		refuseAnyShadow(r, &problems)
		for _, c := range r.Columns {
			s.refuseIdentity(c, &problems)
		}
	}
	return problems
}

// canInherit reports whether CREATE TABLE would give a table its columns in their present order, from shadows.
func (s *Scope) canInherit(r *pgcatalog.Relation) bool {
	var inherited []string
	for _, parent := range r.Parents {
		if s.homes[parent] == nil {
			return false
		}
		for _, c := range s.relation(parent).Columns {
			inherited = appendNew(inherited, c.Name)
		}
	}
	return slices.EqualFunc(inherited, r.Columns[:min(len(inherited), len(r.Columns))],
		func(name string, c pgcatalog.Column) bool { return name == c.Name })
}
