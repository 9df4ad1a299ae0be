package planner

import (
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

func (w *writer) replaceStep() plan.Step {
	s := w.beginSwap()
	w.assertIndexes(s)
	w.assertVerified(s)
	w.exchange(s, w.eachTable(w.replaceColumns), adoptedIndexes{withoutScans{w}})
	return w.endOnlineSwap(s, "Put the shadows in the columns' place, in one transaction that scans no table.")
}

// adoptedIndexes is the restoration that uses the shadow columns' indexes.
type adoptedIndexes struct{ withoutScans }

func (w adoptedIndexes) restoreIndex(s *script, index on[pgcatalog.Index]) {
	adoptIndex(s, index, func() {
		if isPartitioned(index.relation) {
			s.add("%s", indexDefinition(index.it))
		} else {
			w.renameShadowIndex(s, index)
		}
	})
}

// assertVerified asks the catalog, and not the control table, for the proof that no value will be lost.
func (w *writer) assertVerified(s *script) {
	var leaves []string
	for _, t := range w.widenedTables() {
		for _, leaf := range t.leaves() {
			leaves = append(leaves, leaf.Name)
		}
	}
	if len(leaves) > 0 {
		s.add("PERFORM %s_refuse('the shadows of ' || name || ' are not proven; run down, and then up')\n"+
			"FROM unnest(%s) name\nWHERE NOT EXISTS (SELECT FROM pg_constraint\n"+
			"                  WHERE conrelid = name::regclass AND conname = '%s' AND convalidated)",
			w.control, pgsql.Array(leaves), w.agreeCheck())
	}
}

func (w *writer) replaceColumns(s *script, t *table) {
	s.section("Replace a table's columns with their shadows.")
	w.dropSync(s, t)
	for _, leaf := range t.leaves() {
		s.add("ALTER TABLE %s DROP CONSTRAINT %s", leaf.Name, w.agreeCheck())
	}
	for _, name := range t.widened {
		c, shadow := t.Column(name), w.shadow(t, name)
		remakeSequence(s, t.Relation, c, "")
		for _, sequence := range c.OwnedSequences {
			s.add("ALTER SEQUENCE %s OWNED BY %s.%s", sequence, t.Name, shadow)
		}
		w.resizeSequences(s, c)
		s.call("drop_column", pgsql.Literal(t.Name), nameLiteral(name))
		s.add("ALTER TABLE %s RENAME COLUMN %s TO %s", t.Name, shadow, name)
		w.restoreNotNull(s, t, name)
		for _, r := range t.tree {
			restoreColumn(s, r, r.Column(name))
		}
		remakeSequence(s, t.Relation, c, c.Identity)
	}
	for _, leaf := range t.leaves() {
		if w.filled(t, leaf) != "" {
			s.add("ALTER TABLE %s DROP CONSTRAINT %s", leaf.Name, w.filledCheck())
		}
		s.call("rename_index_columns", pgsql.Literal(leaf.Name))
	}
}
