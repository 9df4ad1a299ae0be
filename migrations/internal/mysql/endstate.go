package mysql

import (
	"fmt"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// endState returns the statements that do all that a migration of so many steps does. No procedure may create a
// trigger, so those come after it, under the names that the switch gives them.
func (s *scope) endState(id string, steps int) []plan.Statement {
	b := s.newBuilder(id)
	data := struct {
		alteration
		Steps, MaxBytes                int
		NeedsGenerator, MixesEngines   bool
		Columns, Tables                []string
		HalfRun, TooLarge, NoGenerator string
	}{
		alteration: b.alteration(), Steps: steps, MaxBytes: plan.EndStateBytes,
		NeedsGenerator: len(s.switched) > 0 && !s.request.RequireIDs, MixesEngines: len(s.drawingOutsideInnoDB()) > 0,
		HalfRun: plan.EndStateHalfRun, TooLarge: plan.EndStateTooLarge, NoGenerator: plan.EndStateNoGenerator,
	}
	for _, t := range s.altered() {
		data.Tables = append(data.Tables, literal(t.name))
		for _, column := range s.widened[t] {
			data.Columns = append(data.Columns, fmt.Sprintf("(%s, %s)", literal(t.name), literal(column)))
		}
	}

	out := &script{builder: b}
	out.add("Procedures and triggers keep the settings of their creation.", b.Render("save session", nil))
	out.use(ownSession)
	out.run("", "end_state", data)
	out.drop(b.procedures)
	for i, t := range b.keyTriggers() {
		out.add("", t.definition())
		if replaced := s.switched[i].replaces; replaced != "" {
			out.add("", "DROP TRIGGER IF EXISTS "+quote(replaced))
		}
	}
	out.add("", b.Render("restore session", nil))
	return out.statements
}
