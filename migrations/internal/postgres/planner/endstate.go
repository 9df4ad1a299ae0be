package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// temporaryRoutines is the prefix of the routines that an end state makes for itself, and drops again.
const temporaryRoutines = "pg_temp.snowkey"

// endState returns one block that does all that a migration of so many steps does.
func (d *Design) endState(id string, steps int) []plan.Statement {
	work := &script{control: temporaryRoutines, portable: true}
	for _, part := range d.endStateParts() {
		part.writeEndState(work, id)
	}
	work.section("Switch the keys.")
	d.switchKeys(work)

	s := &script{}
	d.guardEndState(s, id, steps)
	routines := d.routinesCalledBy(work, id)
	for _, routine := range routines {
		s.lines = slices.Concat(s.lines, []string{""}, strings.Split(routine.SQL+";", "\n"))
	}
	s.lines = append(s.lines, work.lines...)
	for _, drop := range uninstall(routines) {
		s.add("%s", drop.SQL)
	}
	return []plan.Statement{s.statement("")}
}

func (d *Design) guardEndState(s *script, id string, steps int) {
	stop := func(message string) func(*script) {
		return func(s *script) { s.add("RAISE EXCEPTION %s", pgsql.Literal("snowkey: "+message)) }
	}
	leave := func(s *script) { s.add("RETURN") }
	s.when(d.isAtEndState(), leave)
	s.when("to_regclass('"+Control(id)+"') IS NOT NULL", func(s *script) {
		s.when(fmt.Sprintf("(SELECT step FROM %s) < %d", Control(id), steps), stop(plan.EndStateHalfRun))
		leave(s)
	})
	if len(d.switchedTables()) > 0 && !d.request.RequireIDs {
		s.when("to_regprocedure('snowkey.next_id()') IS NULL", stop(plan.EndStateNoGenerator))
	}
}

// isAtEndState returns a condition that needs no privilege.
func (d *Design) isAtEndState() string {
	var columns []string
	for _, t := range d.tables {
		for _, name := range t.changed() {
			columns = append(columns, fmt.Sprintf("(%s, %s, %t)", pgsql.Literal(t.Name), nameLiteral(name), name == t.key))
		}
	}
	switched := "pg_get_expr(adbin, adrelid) ~ '^(snowkey[.])?next_id'"
	if d.request.RequireIDs {
		switched = "adbin IS NULL AND attidentity = ''"
	}
	return "NOT EXISTS (\n    SELECT FROM (VALUES\n        " + strings.Join(columns, ",\n        ") +
		"\n    ) wanted (relation, name, is_key)\n" +
		"    LEFT JOIN pg_attribute ON attrelid = to_regclass(relation) AND attname = name\n" +
		"    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum\n" +
		"    WHERE (attlen = 8 OR atttypid = 'bigint[]'::regtype) IS NOT TRUE OR is_key AND (" + switched + ") IS NOT TRUE\n)"
}

// endStateParts divides the widened tables by the shortest way that works for each. Whatever an online strategy can
// move, one of these can.
func (d *Design) endStateParts() (parts []*Scope) {
	var plain, rewritten, replaced []*table
	for _, unit := range d.units() {
		switch inPlace := (blocking{method{d.scope(unit, false), d.survey}}); {
		case len(inPlace.Refusals()) > 0:
			replaced = append(replaced, unit...)
		case inPlace.touchesPartitions():
			rewritten = append(rewritten, unit...)
		default:
			plain = append(plain, unit...)
		}
	}
	parts = []*Scope{
		d.scope(d.inOrder(plain), false).leftToAlter(),
		d.scope(d.inOrder(rewritten), false),
		d.scope(d.inOrder(replaced), true),
	}
	return slices.DeleteFunc(parts, func(s *Scope) bool { return len(s.tables) == 0 })
}

func (s *Scope) touchesPartitions() bool {
	return slices.ContainsFunc(s.swapLocks(), func(name string) bool { return isPartitioned(s.relation(name)) })
}

// leftToAlter takes out of the scope what ALTER TABLE carries over by itself.
func (s *Scope) leftToAlter() *Scope {
	s.indexes, s.checks, s.foreignKeys = nil, nil, nil
	s.triggers = slices.DeleteFunc(s.triggers, func(trigger on[pgcatalog.Trigger]) bool {
		t := s.homes[trigger.relation.Name]
		return t != nil && !slices.ContainsFunc(t.Dependents, func(d pgcatalog.Dependent) bool {
			return d.Catalog == "pg_trigger" && d.Part == trigger.it.Name && t.uses(d.Columns)
		})
	})
	return s
}

func (s *Scope) writeEndState(out *script, id string) {
	w := &writer{Scope: s, id: id, control: temporaryRoutines}
	out.section("The tables are locked while they are rewritten.")
	out.when(largerThan(s.expandLocks(), plan.EndStateBytes), func(s *script) {
		s.add("RAISE EXCEPTION %s", pgsql.Literal("snowkey: "+plan.EndStateTooLarge))
	})

	relations, routines := s.remadeNames()
	if len(relations)+len(routines) > 0 {
		out.call("note_access", pgsql.Array(relations)+"::regclass[]", pgsql.Array(routines)+"::regprocedure[]")
	}
	w.dropDependents(out)
	if s.replaces {
		tableWriter{w}.replaceAtOnce(out)
	} else {
		w.eachTable(w.rewriteColumns)(out)
	}
	w.restoreDependents(out, underLock{})
	out.section("")
	for _, view := range s.materializedViews() {
		out.add("REFRESH MATERIALIZED VIEW %s", view.Name)
	}
	if len(relations)+len(routines) > 0 {
		out.call("restore_access")
	}
}

// remadeNames returns what is dropped and made again, and so loses its owner and grants.
func (s *Scope) remadeNames() (relations, routines []string) {
	if s.replaces {
		relations = s.expandLocks()
	}
	for _, r := range s.remade {
		if isRoutine(r) {
			routines = append(routines, r.Name)
		} else {
			relations = append(relations, r.Name)
		}
	}
	return relations, routines
}

// replaceAtOnce copies the tables to their shadows in the swap's own transaction.
func (w tableWriter) replaceAtOnce(s *script) {
	s.section("These columns cannot change in place, so their tables are made again.")
	s.add("LOCK TABLE %s", strings.Join(tableNames(w.widenedTables()), ", "))
	s.add("SET LOCAL row_security = off")
	for _, t := range w.widenedTables() {
		for _, r := range t.tree {
			w.createShadow(s, t, r)
		}
		for _, leaf := range t.leaves() {
			var stored []string
			for _, c := range leaf.Columns {
				if !c.Generated {
					stored = append(stored, c.Name)
				}
			}
			s.add("INSERT INTO %s (%s) SELECT %[2]s FROM ONLY %s", w.shadowOf(leaf.Name), strings.Join(stored, ", "), leaf.Name)
		}
	}
	s.add("SET LOCAL row_security TO DEFAULT")
	w.replaceTables(s)
}

// routinesCalledBy returns the routines that a script needs, each after those that it calls.
func (d *Design) routinesCalledBy(s *script, id string) (needed []plan.Statement) {
	m := newMigration(d, id)
	m.control = temporaryRoutines
	callers := strings.Join(s.lines, "\n")
	for _, routine := range slices.Backward(m.statementsIn("schema.sql", "end_state.sql")) {
		if name := routineStart.FindStringSubmatch(routine.SQL)[2]; strings.Contains(callers, name+"(") {
			needed = slices.Insert(needed, 0, routine)
			callers += routine.SQL
		}
	}
	return needed
}
