package planner

import (
	"fmt"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// writer writes some of a migration's steps: those of one part, or the check and the switch.
type writer struct {
	*Scope
	id, control string
	numbers     map[plan.Phase]int // of its steps

	// These are set for a part.
	widening widening
	lockTime time.Duration // as estimated
	next     *writer       // the part that follows, if any
	// reversible means that its swap can be undone, and narrows that this writer writes the undoing.
	reversible, narrows bool
	// earlierShadows and earlierIndexes count the numbers that the parts before it have put in names.
	earlierShadows, earlierIndexes int
}

// pendingStep is a step that has yet to be written, since it may need the numbers of those after it.
type pendingStep struct {
	phase plan.Phase
	write func() plan.Step
}

// migration writes the check and the switch, and has a writer for each part between them.
type migration struct {
	*writer
	design *Design
	parts  []*writer
}

func newMigration(d *Design, id string) *migration {
	newWriter := func(s *Scope) *writer {
		return &writer{Scope: s, id: id, control: Control(id), numbers: map[plan.Phase]int{}}
	}
	m := &migration{writer: newWriter(d.Scope), design: d}
	number := 1
	m.numbers[plan.Check] = number
	for i, chosen := range d.parts {
		w := newWriter(chosen.scope())
		w.reversible = d.request.Reversible
		w.widening, w.lockTime = chosen.widening(w), chosen.Cost().Lock
		for _, step := range w.widening.steps {
			number++
			w.numbers[step.phase] = number
		}
		if m.parts = append(m.parts, w); i > 0 {
			w.comeAfter(m.parts[i-1])
		}
	}
	if d.request.Reversible && len(m.parts) > 0 {
		number++
		m.numbers[plan.Finish] = number
	}
	if len(d.switchedTables()) > 0 {
		m.numbers[plan.Switch] = number + 1
	}
	return m
}

// comeAfter makes a part the next. In a reversible one each table and index has two numbers, of which its narrow self
// keeps the second after the swap.
func (w *writer) comeAfter(previous *writer) {
	previous.next = w
	if w.reversible {
		w.earlierShadows = previous.earlierShadows + 2*len(previous.expandLocks())
		w.earlierIndexes = previous.earlierIndexes + 2*len(previous.indexes)
	}
}

// nameNumber returns the number in the name of a shadow, which is at some position among so many of its kind.
func (w *writer) nameNumber(earlier, position, among int) int {
	if w.narrows {
		earlier += among
	}
	return earlier + position + 1
}

func (m *migration) steps() []plan.Step {
	pending := []pendingStep{{plan.Check, m.checkStep}}
	for _, w := range m.parts {
		pending = append(pending, w.widening.steps...)
	}
	if m.step(plan.Finish) > 0 {
		pending = append(pending, pendingStep{plan.Finish, m.finishStep})
	}
	if m.step(plan.Switch) > 0 {
		pending = append(pending, pendingStep{plan.Switch, m.switchStep})
	}
	var steps []plan.Step
	for _, p := range pending {
		step := p.write()
		if step.Phase = p.phase; !step.Transactional {
			step.Up, step.Down = m.inSession(step.Up), m.inSession(step.Down)
		}
		steps = append(steps, step)
	}
	return steps
}

// step returns the number of one of the writer's steps, or 0.
func (w *writer) step(phase plan.Phase) int { return w.numbers[phase] }

// undoFirstStep returns what the Down before a part must do for it. The part may be nil.
func (w *writer) undoFirstStep() []plan.Statement {
	if w == nil || w.widening.undoFirst == nil {
		return nil
	}
	return []plan.Statement{w.widening.undoFirst("In case the next step finished, and goose did not get to record it.")}
}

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
