package planner

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

func (w tableWriter) swapStep() plan.Step {
	mirror := w.up(plan.Swap)
	mirror.call("assert_unchanged")
	mirror.add("CALL %s_start_mirrors()", w.control)

	s := w.beginSwap()
	s.call("drain")
	w.exchange(s, w.tradePlaces, readyIndexes{withoutScans(w)})
	step := w.endOnlineSwap(s, "Have the triggers mirror each change, and wait for older transactions. Then put the "+
		"shadows in the tables' place, in one transaction that scans no table.")
	step.Up = slices.Concat([]plan.Statement{mirror.statement("")},
		w.awaitOldSnapshots("A snapshot from before the mirrors would find the shadows behind."), step.Up)
	if w.reversible {
		step.Down = w.swapBack()
	}
	return step
}

func (w tableWriter) tradePlaces(s *script) {
	w.replaceTables(s)
	w.dropScaffolding(s)
	if w.reversible {
		w.keep(s)
	}
}

// readyIndexes is the restoration of a shadow table, which has its indexes and their constraints already.
type readyIndexes struct{ withoutScans }

func (w readyIndexes) restoreIndex(s *script, index on[pgcatalog.Index]) {
	w.renameShadowIndex(s, index)
}

func (readyIndexes) hasAttachedIndexes() bool { return true }

func (w tableWriter) replaceTables(s *script) {
	s.section("Take the tables away, but not their sequences.")
	for _, r := range w.widenedRelations() {
		for _, c := range r.Columns {
			remakeSequence(s, r, c, "")
			for _, sequence := range c.OwnedSequences {
				s.add("ALTER SEQUENCE %s OWNED BY NONE", sequence)
			}
		}
	}
	if w.reversible {
		w.setAside(s)
	} else {
		s.add("DROP TABLE %s", strings.Join(tableNames(w.widenedTables()), ", "))
	}
	s.section("Give the shadows their places.")
	for _, r := range w.widenedRelations() {
		shadow := w.shadowOf(r.Name)
		s.add("ALTER TABLE %s SET SCHEMA %s", shadow, r.Schema)
		s.add("ALTER TABLE %s.%s RENAME TO %s", r.Schema, pgsql.LastName(shadow), pgsql.LastName(r.Name))
		s.own("TABLE", r.Name, r.Owner)
	}
	for _, t := range w.widenedTables() {
		for _, column := range t.widened {
			w.resizeSequences(s, t.Column(column))
		}
	}
	s.section("Their grants, defaults and sequences.")
	for _, r := range w.widenedRelations() {
		restoreTable(s, r)
	}
}

func (w tableWriter) dropScaffolding(s *script) {
	s.section("")
	w.dropShadows(s)
	for _, t := range w.widenedTables() {
		if t.hasKeylessLeaf() {
			s.add("ALTER TABLE %s DROP COLUMN IF EXISTS %s", t.Name, w.positionColumn())
		}
	}
}

// restoreTable gives a shadow what it could not have while the original existed, or under another owner.
func restoreTable(s *script, r *pgcatalog.Relation) {
	s.grant(r.Name, "NULL", r.ACL)
	if r.RowSecurity {
		s.add("ALTER TABLE %s ENABLE ROW LEVEL SECURITY", r.Name)
	}
	if r.ForcesRowSecurity {
		s.add("ALTER TABLE %s FORCE ROW LEVEL SECURITY", r.Name)
	}
	if r.IdentifiedBy != "" {
		s.add("ALTER TABLE %s REPLICA IDENTITY %s", r.Name, r.IdentifiedBy)
	}
	for _, c := range r.Columns {
		for _, sequence := range c.OwnedSequences {
			s.add("ALTER SEQUENCE %s OWNED BY %s.%s", sequence, r.Name, c.Name)
		}
		c.Settings, c.Comment = nil, "" // which it has had from the start
		restoreColumn(s, r, c)
		remakeSequence(s, r, c, c.Identity)
	}
}
