package planner

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// In a reversible swap a table and its shadow trade places: the one that leaves becomes the shadow of the one that
// arrives. So the way back uses the same log, comparison and mirrors as the way forward, and ends where verify did.
// sql/kept_tables.sql does the work.

// leaving returns the writer whose shadows have the names that the tables get when they leave.
func (w tableWriter) leaving() tableWriter {
	other := *w.writer
	other.narrows = !w.narrows
	return tableWriter{&other}
}

// setAside stands in for the dropping of the tables.
func (w tableWriter) setAside(s *script) {
	s.section("Nothing may depend on the tables by now, or it would go on reading them. A drop that is rolled back proves that.")
	s.add("BEGIN DROP TABLE %s; RAISE SQLSTATE 'SK000'; EXCEPTION WHEN SQLSTATE 'SK000' THEN END",
		strings.Join(tableNames(w.widenedTables()), ", "))
	leaving := w.leaving()
	for _, r := range w.widenedRelations() {
		var indexes, names []string
		for _, index := range w.indexes {
			if index.relation == r {
				indexes = append(indexes, indexName(index))
				names = append(names, leaving.shadowIndex(index))
			}
		}
		s.call("set_aside", pgsql.Literal(r.Name), pgsql.Literal(pgsql.LastName(leaving.shadowOf(r.Name))),
			"\n    "+pgsql.Array(indexes)+"::regclass[]", "\n    "+pgsql.Array(names)+"::name[]")
	}
}

// keep makes shadows of the tables that were set aside.
func (w tableWriter) keep(s *script) {
	s.section("The tables that left are the shadows now.")
	leaving := w.leaving()
	for _, r := range w.widenedRelations() {
		shadow := leaving.shadowOf(r.Name)
		s.add("ALTER TABLE %s.%s SET SCHEMA snowkey", r.Schema, pgsql.LastName(shadow))
		s.add("ALTER TABLE %s OWNER TO CURRENT_USER", shadow)
	}
	leaving.enrolShadows(s)
	s.call("keep", w.swapNumber())
}

// swapBack returns the Down of a reversible swap.
func (w tableWriter) swapBack() []plan.Statement {
	prepare := w.beginWayBack()
	prepare.call("wake", w.swapNumber())
	prepare.add("COMMIT")
	for _, procedure := range []string{"catch_up", "compare", "start_mirrors"} {
		prepare.add("CALL %s_%s()", w.control, procedure)
	}

	back := tableWriter{w.backwards()}
	s := back.beginSwapBack()
	s.call("drain")
	w.dropUnadoptedKeys(s)
	back.exchange(s, back.tradePlaces, readyIndexes{withoutScans(back)})
	return slices.Concat(
		[]plan.Statement{prepare.statement("Bring the old tables up to date, compare every row, and have the triggers mirror.")},
		w.awaitOldSnapshots("A snapshot from before the mirrors would find the old tables behind."),
		back.endSwapBack(s, back.validate))
}

// dropUnadoptedKeys copes with a validate step that has not run: a partitioned table may lack its foreign key, which
// then does not take those of its partitions along.
func (w tableWriter) dropUnadoptedKeys(s *script) {
	if len(w.waitingTables()) == 0 {
		return
	}
	for _, key := range slices.Backward(w.foreignKeys) {
		if w.waitsForPartitions(key) || key.it.Inherited {
			s.add("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s", key.relation.Name, key.it.Name)
		}
	}
}
