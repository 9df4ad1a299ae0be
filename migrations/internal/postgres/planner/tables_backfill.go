package planner

import (
	"slices"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

const noLock = "ACCESS SHARE, as any query takes"

func (w tableWriter) copyStep() plan.Step {
	s := w.up(plan.Copy)
	s.call("assert_unchanged")
	s.add("CALL %s_copy_tables()", w.control)
	s.finish(w.step(plan.Copy))
	return plan.Step{
		Summary: "Copy the rows in key order, in batches that each commit with their checkpoint.",
		Locks:   noLock,
		Up:      []plan.Statement{s.statement("")},
		Down:    w.markUndone(plan.Copy),
	}
}

// indexStep builds the keys first, since a replay needs them. The other indexes need a replay: until then the shadow
// has rows from many moments, which may not be unique together.
func (w tableWriter) indexStep() plan.Step {
	s := w.up(plan.Index)
	var others []on[pgcatalog.Index]
	for _, index := range w.indexes {
		if key, _ := keyIndex(index.relation); key.Name == index.it.Name && !isPartitioned(index.relation) {
			w.buildIndex(s, index)
		} else {
			others = append(others, index)
		}
	}
	s.add("PERFORM %[1]s_index_positions(s) FROM %[1]s_shadows s", w.control)
	s.add("CALL %s_catch_up()", w.control)
	for _, index := range others {
		w.buildIndex(s, index)
	}
	for _, index := range slices.Backward(w.indexes) {
		parent := slices.IndexFunc(w.indexes, func(i on[pgcatalog.Index]) bool { return indexName(i) == index.it.Parent })
		if parent >= 0 {
			s.add("ALTER INDEX snowkey.%s ATTACH PARTITION snowkey.%s", w.shadowIndex(w.indexes[parent]), w.shadowIndex(index))
		}
	}
	for _, t := range w.widenedTables() {
		s.add("ANALYZE %s", w.shadowOf(t.Name))
	}
	s.finish(w.step(plan.Index))
	return plan.Step{
		Summary: "Build " + figure.Counted(len(w.indexes), "index") + " on the shadows, replay the logs, and gather statistics.",
		Locks:   noLock,
		Up:      []plan.Statement{s.statement("")},
		Down:    w.markUndone(plan.Index),
	}
}

func (w tableWriter) buildIndex(s *script, index on[pgcatalog.Index]) {
	name, shadow := w.shadowIndex(index), w.shadowOf(index.relation.Name)
	s.when("to_regclass("+pgsql.Literal("snowkey."+name)+") IS NULL", func(s *script) {
		s.add("CALL %s_before_index()", w.control)
		if c := constraintOf(index); c.Name != "" {
			s.add("ALTER TABLE ONLY %s ADD CONSTRAINT %s %s", shadow, name, constraintDefinition(c, index.it))
		} else {
			unique, method := indexParts(index.it)
			s.add("CREATE %sINDEX %s ON ONLY %s USING %s", unique, name, shadow, method)
		}
		for _, setting := range index.it.Settings {
			s.add("ALTER INDEX snowkey.%s %s", name, setting)
		}
	})
}

func (w tableWriter) verifyStep() plan.Step {
	s := w.up(plan.Verify)
	s.add("CALL %s_catch_up()", w.control)
	s.add("CALL %s_compare()", w.control)
	return plan.Step{
		Summary: "Compare every row with its shadow, in one snapshot, and prove that no row is an orphan.",
		Locks:   noLock,
		Up:      append([]plan.Statement{s.statement("")}, w.endVerify()...),
		Down:    w.markUndone(plan.Verify),
	}
}
