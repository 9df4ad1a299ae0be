package planner

import (
	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// switchStep keeps each key's sequence, so that it can be undone and so that callers of nextval go on working.
func (m *migration) switchStep() plan.Step {
	up, down := m.up(plan.Switch), m.down(plan.Switch)
	var locks, keys []string
	m.assertGenerator(up)
	for _, t := range m.switchedTables() {
		locks, keys = append(locks, t.switchLocks()...), append(keys, sqltext.Unquote(t.key))
		up.call("assert_below_snowflakes", pgsql.Literal(t.Name), nameLiteral(t.key))
	}
	m.assertNoNewReferences(up)
	up.call("assert_wide_references", pgsql.Array(tableNames(m.switchedTables()))+"::regclass[]", pgsql.Array(keys)+"::name[]")
	m.noteHolders(up)
	up.add("COMMIT")
	up.lockTrees(locks)
	down.lockTrees(locks)
	if len(m.parts) == 0 {
		up.call("assert_unchanged")
	}
	summary := "Give new rows Snowflakes"
	if m.request.RequireIDs {
		summary = "Make the application supply every ID"
	}
	m.switchKeys(up)
	for _, t := range m.switchedTables() {
		key := t.Column(t.key)
		setDefault(down, t, key.Default)
		remakeSequence(down, t.Relation, key, key.Identity)
	}
	down.add("DELETE FROM %s_numbers", m.control)
	down.add("UPDATE %s SET undoing = false, unrenumbered = NOT renumber, renumber = false", m.control)
	up.add("UPDATE %s SET unrenumbered = false", m.control)
	up.finish(m.step(plan.Switch))
	return plan.Step{
		Summary: summary + " in " + figure.Counted(len(m.switchedTables()), "table") + ". The old sequences stay, unused.",
		Locks:   "ACCESS EXCLUSIVE on " + figure.Counted(len(locks), "relation") + " and any partitions, for a moment",
		Up:      []plan.Statement{up.statement("")},
		Down:    []plan.Statement{m.renumber(), down.statement("New rows count again, from where the sequences stopped.")},
	}
}

func (s *Scope) switchKeys(up *script) {
	newDefault := "snowkey.next_id()"
	if s.request.RequireIDs {
		newDefault = ""
	}
	for _, t := range s.switchedTables() {
		remakeSequence(up, t.Relation, t.Column(t.key), "")
		setDefault(up, t, newDefault)
	}
}

// setDefault reaches a table's partitions, but not its heirs, which are switched by themselves if at all.
func setDefault(s *script, t *table, expression string) {
	target := t.Name
	if len(t.heirs()) > 0 {
		target = "ONLY " + target
	}
	if expression == "" {
		s.add("ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", target, t.key)
	} else {
		s.add("ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s", target, t.key, expression)
	}
}
