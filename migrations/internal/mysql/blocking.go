package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// blocking rewrites the tables with ALTER TABLE, under one lock.
type blocking struct{ *scope }

func (blocking) Strategy() plan.Strategy    { return plan.Blocking }
func (blocking) Refusals() refusal.Problems { return nil }
func (s blocking) ownScope() *scope         { return s.scope }

// Suits only a lock that is brief, and under which no foreign key is dropped.
func (s blocking) Suits() bool {
	var rows, bytes int64
	for _, t := range s.altered() {
		rows, bytes = rows+t.rows, bytes+t.bytes
	}
	return rows <= briefRows && bytes <= briefBytes && len(s.widenedForeignKeys()) == 0 &&
		s.Cost().Lock <= s.request.MaxSwap
}

// isBrief reports whether the planner chose it because it has no hazard.
func (s blocking) isBrief() bool { return s.request.Strategy == plan.Auto && s.Suits() }

func (s blocking) Hazards() []plan.Hazard {
	if s.isBrief() {
		return nil
	}
	var hazards plan.Hazards
	hazards.Add(plan.TableLock, mapped(s.altered(), (*table).String),
		"These tables can be neither read nor written until all of them have been rewritten, which takes "+
			figure.Roughly(s.Cost().Lock)+". A transaction that uses them may fail with a deadlock (1213), and passes "+
			"when it is run again.")
	hazards.Add(plan.ForeignKeysOff, mapped(s.widenedForeignKeys(), func(k foreignKey) string { return display(k.name) }),
		"These foreign keys are dropped and added again under the lock. If the server stops or the session is "+
			"killed in between, they are missing until up runs again.")
	return hazards
}

func (s blocking) widening(b *builder, step int) widening {
	w := widening{
		steps: func() []plan.Step { return []plan.Step{b.alterStep(step)} }, stepCount: 1, swaps: []int{step},
		checks:    []func(*script){b.rehearse},
		undoCheck: undoCheck{MaxDone: checkStepNumber, Blocking: true},
	}
	if s.isBrief() { // another shard may be larger
		w.counts = []string{strings.Join(mapped(s.altered(), boundedCount), "\n        + ")}
	}
	return w
}

// alteration is what a plain ALTER of the tables takes.
type alteration struct {
	Keys       []rekeying // to drop first, and to add again last
	Statements []string
	// Unlocked are those for tables of other engines, which have no foreign keys. Under enforce_gtid_consistency, the
	// server refuses to lock one together with an InnoDB table.
	Unlocked []string

	// The rest is for a step, and not for the end state.
	Step      int
	AsPlanned string   // the procedure that knows the part's tables
	Marker    string   // a row in this table means that they are half altered
	Narrows   bool     // it is the way back
	Tables    []string // for that
}

func (b *builder) alteration() (data alteration) {
	widenedKeys := b.widenedForeignKeys()
	for _, t := range b.altered() {
		keys := rekeying{Table: t.name, Quoted: quote(t.name)}
		for _, k := range widenedKeys {
			if k.child == t.name {
				keys.Added, keys.Drops = k.name, append(keys.Drops, dropKey(k.name))
				keys.Clauses = append(keys.Clauses, b.addKey(k, k.name, quote(k.parent)))
			}
		}
		if len(keys.Clauses) > 0 {
			keys.Drops = slices.Concat(keys.Drops, pinIndexes(t))
			data.Keys = append(data.Keys, keys)
		}
	}
	data.Statements, data.Unlocked = b.alterStatements(b.widenClauses)
	return data
}

func (b *builder) alterStatements(clauses func(*table) []string) (inInnoDB, others []string) {
	for _, t := range b.altered() {
		alter := "ALTER TABLE " + t.quoted() + " " + strings.Join(clauses(t), ", ")
		if t.isInnoDB() {
			inInnoDB = append(inInnoDB, alter)
		} else {
			others = append(others, alter)
		}
	}
	return inInnoDB, others
}

// alterMarker names the table that tells other migrations of a half-run ALTER, unless kept shadows are doing so.
func (b *builder) alterMarker() string {
	if b.widening.release != nil {
		return b.own("altering")
	}
	return b.own(progressTable)
}

func (b *builder) alterStep(step int) plan.Step {
	data := b.alteration()
	data.Step, data.AsPlanned, data.Marker = step, asPlanned, b.alterMarker()

	s := b.enterOneWay(step)
	if step > checkStepNumber+1 { // the tables of the part before are no longer as they were planned
		data.AsPlanned = fmt.Sprint(asPlanned, step)
		s.defineAsPlanned(data.AsPlanned, b.altered(), nil, true)
	}
	s.defineAlter(data)
	s.add("A row here means that the tables are half altered.",
		"CREATE TABLE IF NOT EXISTS "+data.Marker+" (number INT NOT NULL PRIMARY KEY) ENGINE = InnoDB")
	s.add("A new connection would have neither this variable nor the lock.",
		fmt.Sprintf("SELECT steps_done < %d INTO @snowkey_to_alter FROM %s", step, b.own(controlTable)))
	s.alter(data)
	described := plan.Step{
		Phase: plan.Swap, Summary: "Widen the columns with ALTER TABLE.",
		Locks: "reads and writes of the tables, until all are rewritten",
	}
	if b.Reversible() {
		for _, t := range b.altered() {
			s.call("", "note_kept", literal(t.name), fmt.Sprint(step))
		}
		s.finish(step)
		s.add("", "DROP TABLE IF EXISTS "+data.Marker)
		described.Down = b.narrowBack(data)
	} else {
		s.finishOneWay(step, data.Marker)
		described.Down = b.oneWay(swapIsOneWay)
	}
	described.Up = s.statements
	return described
}

func (s *script) defineAlter(data alteration) {
	s.define("", "alter", "", s.Render("alter", data))
	if len(data.Unlocked) > 0 {
		s.define("", "alter_unlocked", "", s.Render("alter_unlocked", data))
	}
}

// alter has all its DDL for InnoDB in one CALL, which the server finishes even if the client dies.
func (s *script) alter(data alteration, alsoLocked ...string) {
	locked := slices.DeleteFunc(s.altered(), func(t *table) bool { return !t.isInnoDB() })
	s.add("", lockTables(slices.Concat([]string{data.Marker}, alsoLocked, mapped(locked, (*table).quoted))...))
	s.call("", "alter")
	s.add("", "UNLOCK TABLES")
	if len(data.Unlocked) > 0 {
		s.call("", "alter_unlocked")
	}
	for _, t := range s.altered() {
		for _, statement := range t.histogramStatements(quote(t.name)) {
			s.add("", statement)
		}
	}
}
