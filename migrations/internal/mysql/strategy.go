package mysql

import (
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// checkStepNumber is the number of the step with which every migration begins.
const checkStepNumber = 1

// strategy is one way to widen columns on MySQL and MariaDB.
type strategy interface {
	plan.Method
	// ownScope returns the scope of the tables that it widens.
	ownScope() *scope
	widening(b *builder, firstStep int) widening
}

// widening is what a strategy adds to the check and the switch, which every migration has.
type widening struct {
	steps     func() []plan.Step // the steps between those two
	stepCount int
	swaps     []int // the numbers of the steps that cannot be undone

	counts    []string          // an expression for the rows of each brief lock, which the check holds against briefRows
	checks    []func(s *script) // its further statements
	undoCheck undoCheck
	// release, in a reversible plan, drops the old storage at a step, and returns the tables to drop after it. Only the
	// first part can have one.
	release func(s *script, step int) []string
}

// then returns the widening that does one, and then another.
func (w widening) then(next widening) widening {
	first := w.steps
	w.steps = func() []plan.Step { return append(first(), next.steps()...) }
	w.stepCount += next.stepCount
	w.swaps = append(w.swaps, next.swaps...)
	w.counts = append(w.counts, next.counts...)
	w.checks = append(w.checks, next.checks...)
	return w
}

// undoCheck is what the check's Down clears away, since the step after it may be half run.
type undoCheck struct {
	MaxDone  int
	Blocking bool
	Keys     []string
}

func nothingToWiden(b *builder) widening {
	keys := mapped(b.keyTriggers(), func(t newTrigger) string { return t.name })
	return widening{
		steps:     func() []plan.Step { return nil },
		undoCheck: undoCheck{MaxDone: checkStepNumber, Keys: keys},
	}
}
