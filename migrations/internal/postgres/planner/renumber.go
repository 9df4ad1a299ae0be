package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// noteHolders records what renumbering will need to know of the families. sql/renumber.sql finds the columns that have
// foreign keys for itself, so it follows those that are added later too.
func (m *migration) noteHolders(s *script) {
	var rows []string
	for _, t := range m.switchedTables() {
		if sequences := t.Column(t.key).DefaultSequences; len(sequences) > 0 || t.Column(t.key).Identity != "" {
			sequence := slices.Concat(sequences, t.Column(t.key).OwnedSequences)[0]
			rows = append(rows, fmt.Sprintf("(%s, %s, %s)", pgsql.Literal(t.Name), nameLiteral(t.key), pgsql.Literal(sequence)))
		}
	}
	if len(rows) == 0 {
		return
	}
	for _, member := range m.selection.Members() {
		references := m.selection.Graph().From(m.selection.Column(member))
		unenforced := func(r keygraph.Reference) bool {
			return !r.ForeignKey && r.Parent != nil && m.selection.Column(r.Parent.FullName()) != nil
		}
		if slices.ContainsFunc(references, unenforced) {
			rows = append(rows, fmt.Sprintf("(%s, %s, NULL)", pgsql.Literal(m.sqlNames[member.Table]), pgsql.Literal(member.Column)))
		}
	}
	s.section("What down needs in order to renumber: each key's sequence, and the references that have no foreign key.")
	s.add("INSERT INTO %s_holders VALUES\n    %s\nON CONFLICT DO NOTHING", m.control, strings.Join(rows, ",\n    "))
	s.call("note_counters")
}

// renumber is the first statement of the switch's Down.
func (m *migration) renumber() plan.Statement {
	s := &script{control: m.control}
	s.add("IF %s_finished() < %d THEN RETURN; END IF", m.control, m.step(plan.Switch))
	s.call("settle_counters")
	s.when("(SELECT renumber FROM "+m.control+")", func(s *script) { s.add("CALL %s_renumber()", m.control) })
	return s.statement("To give small keys to the rows that got Snowflakes, first: UPDATE " + m.control +
		" SET renumber = true. That blocks writes to their families, and leaves a map in " + renumbered(m.id) + ".")
}
