package mysql

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// plan is a pure function of the scope, whose tables' details must have been read.
func (s *scope) plan() (*plan.Plan, error) {
	if s.request.Strategy == plan.ShadowColumns {
		return nil, refusal.Problem{
			Object: s.database.product.Product(), Cause: "cannot change a column that a foreign key uses, so it has no " +
				"strategy of shadow columns", Remedy: "use " + option.ShadowTable,
		}
	}
	parts := s.split()
	p := &plan.Plan{Engine: s.database.product, Notes: append(s.notes(), s.reversibleNotes()...)}
	if len(s.changed()) == 0 {
		return p, nil
	}
	problems, hazards := s.refusals(), plan.Hazards(s.hazards())
	for _, part := range parts {
		problems.Collect(part.Refusals().Err())
		hazards.Include(part.Hazards())
		described := plan.Part{Strategy: part.Strategy(), Cost: part.Cost()}
		for _, t := range part.ownScope().altered() {
			described.Tables = append(described.Tables, catalog.Name{Table: t.name})
		}
		p.Parts = append(p.Parts, described)
		if part.Strategy() != plan.Blocking && described.Lock > s.request.MaxSwap {
			hazards.AddLongSwap(mapped(part.ownScope().rebuilt(), (*table).String), described.Lock)
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	steps := func(id string) []plan.Step { return s.steps(id, parts) }
	p.ID = plan.Identify(steps, s.database.finished)
	p.Steps = steps(p.ID)
	p.EndState = s.endState(p.ID, len(p.Steps))
	p.Hazards = hazards
	for _, t := range s.changed() {
		described := plan.Table{Name: catalog.Name{Table: t.name}, Rows: t.rows, Bytes: t.bytes}
		for _, c := range t.columns {
			if widen, switched := s.widens(t, c.name), s.switches(t, c.name); widen || switched {
				described.Columns = append(described.Columns,
					plan.Column{Name: c.name, Type: c.fullType, Widen: widen, Switch: switched})
			}
		}
		p.Tables = append(p.Tables, described)
	}
	return p, nil
}

// builder writes the steps for a scope: that of a whole migration, or of one part.
type builder struct {
	*scope
	*files
}

// files is what the builders of one migration share.
type files struct {
	sqltext.Templates
	id string

	widening widening
	lastStep int
	// procedures lists those that exist after the steps so far. The first step's come first, and last until the end.
	procedures []string
	lasting    int
	// ofFirstPart lists any that may exist before the first swap.
	ofFirstPart []string
}

func (s *scope) newBuilder(id string) *builder {
	return &builder{s, &files{Templates: newTemplates(s.database, id), id: id}}
}

func (s *scope) steps(id string, parts []strategy) []plan.Step {
	b := s.newBuilder(id)
	b.widening = nothingToWiden(b)
	for i, part := range parts {
		next := part.widening(&builder{part.ownScope(), b.files}, checkStepNumber+b.widening.stepCount+1)
		if i > 0 {
			next = b.widening.then(next)
		}
		b.widening = next
	}
	b.lastStep = checkStepNumber + b.widening.stepCount
	finish := b.lastStep + 1
	if s.Reversible() {
		b.lastStep++
	}
	if len(s.switched) > 0 {
		b.lastStep++
	}

	steps := []plan.Step{b.checkStep()}
	b.lasting = len(b.procedures)
	steps = append(steps, b.widening.steps()...)
	if s.Reversible() {
		steps = append(steps, b.finishStep(finish))
	}
	if len(s.switched) > 0 {
		steps = append(steps, b.switchStep())
	}
	steps[0].Down = b.undoCheck()
	return steps
}

func (b *builder) own(name string, numbers ...int) string { return own(b.id, name, numbers...) }

// provideHelpers creates the procedures with which every step begins, waits and ends.
func (s *script) provideHelpers() {
	// Repeating a step out of turn is harmless only before the first that is one way.
	repeatable := s.lastStep
	if len(s.widening.swaps) > 0 {
		repeatable = s.widening.swaps[0] - 1
	}
	s.provideLock()
	s.share("Changes a setting that only some versions have.", "try_setting", "assignment TEXT CHARACTER SET ascii")
	s.provide("Sets the session up for a step, and refuses one that is out of turn.", "enter",
		"step INT, creation_mode TEXT", s.Render("enter", struct {
			Swaps      []int
			Repeatable int
		}{s.widening.swaps, repeatable}))
	s.share("", "finish", "step INT")
	s.share("", "execute", "statement_text "+textParameter)
	s.provide("", "refuse", "object "+textParameter+", reason "+textParameter, s.Render("refuse_object", nil))
	if keepsStaleStatements(s.database.product) {
		s.share("Makes the server prepare the statements on a table again, which a new trigger may not (MDEV-26048).",
			"renew", "wanted "+nameParameter)
		s.share("Stops on a connection that has lost its locks.", "require_locks")
	}
	if len(s.widening.swaps) > 0 {
		s.share("", "has_key", "child "+nameParameter, "wanted "+nameParameter, "OUT found BIGINT")
	}
	if len(s.rounds) > 0 {
		s.share("Rests after a lock timeout, or gives up.", "back_off", "snowkey_since DATETIME(6)")
		s.share("Drops the foreign keys of the shadows or old tables whose names go on as the pattern says.", "drop_keys",
			"pattern TEXT CHARACTER SET utf8mb3 COLLATE utf8mb3_bin")
	}
}

func (s *script) provideLock() {
	s.share("Takes the runner's lock, which lasts as long as the connection.", "lock")
}

// enterOneWay starts a script for a step that may be the last. That one drops the helpers, and must have
// them back if it is repeated.
func (b *builder) enterOneWay(step int) *script {
	if step < b.lastStep {
		return b.enter(step)
	}
	s := b.newScript()
	s.provideHelpers()
	s.call("", "enter", fmt.Sprint(step), "@@sql_mode")
	return s
}

// finishOneWay records the step and drops what has served. If it is killed in between, goose repeats it.
func (s *script) finishOneWay(step int, tables ...string) {
	if s.ofFirstPart == nil {
		s.ofFirstPart = slices.Clone(s.procedures)
	}
	s.finish(step)
	for _, name := range tables {
		s.add("", "DROP TABLE IF EXISTS "+name)
	}
	if step < s.lastStep {
		s.drop(s.procedures[s.lasting:])
		s.procedures = s.procedures[:s.lasting]
		return
	}
	s.drop(s.procedures)
	s.add("", releaseLocks(s.id))
}

func (b *builder) oneWay(message string) []plan.Statement {
	s := &script{builder: b}
	s.refuse(message)
	return s.statements
}

const swapIsOneWay = "the swap has been made, and is one way; up runs any step that is left"
