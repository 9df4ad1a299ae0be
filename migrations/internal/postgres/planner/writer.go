package planner

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// writer writes the steps of one migration.
type writer struct {
	*Scope
	id, control string
	online      bool
	phases      []plan.Phase
}

func newWriter(s *Scope, id string, strategy plan.Strategy) *writer {
	w := &writer{Scope: s, id: id, control: Control(id), phases: []plan.Phase{plan.Check}}
	if len(s.widenedTables()) > 0 {
		if w.online = strategy == plan.Online; w.online {
			w.phases = append(w.phases, plan.Expand, plan.Copy, plan.Index, plan.Verify)
		}
		w.phases = append(w.phases, plan.Swap, plan.Validate)
	}
	if len(s.switchedTables()) > 0 {
		w.phases = append(w.phases, plan.Switch)
	}
	return w
}

func (w *writer) steps() []plan.Step {
	writers := map[plan.Phase]func() plan.Step{
		plan.Check: w.checkStep, plan.Expand: w.expandStep, plan.Copy: w.copyStep, plan.Index: w.indexStep,
		plan.Verify: w.verifyStep, plan.Swap: w.swapStep, plan.Validate: w.validateStep, plan.Switch: w.switchStep,
	}
	var steps []plan.Step
	for _, phase := range w.phases {
		step := writers[phase]()
		if step.Phase = phase; !step.Transactional {
			step.Up, step.Down = w.inSession(step.Up), w.inSession(step.Down)
		}
		steps = append(steps, step)
	}
	return steps
}

// step returns the number of a phase's step, or 0.
func (w *writer) step(phase plan.Phase) int { return slices.Index(w.phases, phase) + 1 }

func (w *writer) inSession(statements []plan.Statement) []plan.Statement {
	return slices.Concat([]plan.Statement{{SQL: "SELECT " + w.control + "_connect()"}}, statements,
		[]plan.Statement{{SQL: "SELECT " + w.control + "_disconnect()"}})
}

// up starts a block that does nothing once the phase is done.
func (w *writer) up(phase plan.Phase) *script {
	s := &script{control: w.control}
	s.add("IF NOT %s_pending(%d) THEN RETURN; END IF", w.control, w.step(phase))
	return s
}

// down starts a block that does nothing unless the phase is done, and marks it as not done.
func (w *writer) down(phase plan.Phase) *script {
	s := &script{control: w.control}
	s.add("IF NOT %s_undo(%d) THEN RETURN; END IF", w.control, w.step(phase))
	return s
}

// markUndone is the Down of a step that leaves nothing behind but what an earlier Down removes.
func (w *writer) markUndone(phase plan.Phase) []plan.Statement {
	return []plan.Statement{{SQL: fmt.Sprintf("SELECT %s_undo(%d)", w.control, w.step(phase))}}
}

func (w *writer) markDone(phase plan.Phase) plan.Statement {
	s := w.up(phase)
	s.finish(w.step(phase))
	return s.statement("")
}

// shadow returns the name of a widened column's shadow.
func (w *writer) shadow(t *table, column string) string {
	return shadowName(w.id, slices.Index(t.widened, column)+1, column)
}
