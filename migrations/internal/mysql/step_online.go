package mysql

import (
	"fmt"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

func (r *round) steps() []plan.Step {
	expand, copying, verify, swap := r.expandStep(), r.copyStep(), r.verifyStep(), r.swapStep()
	expand.Down = r.undo()
	steps := []plan.Step{expand, copying, verify, swap, r.validateStep()}
	for i := range steps {
		if !r.first {
			steps[i].Summary = "Second pass, for the names of checks. " + steps[i].Summary
		}
	}
	return steps
}

func (r *round) expandStep() plan.Step {
	s := r.enter(r.Expand)
	if !r.Reversible() { // whose check has made it
		s.share("", "step_back", "step INT")
	}
	if !r.first {
		s.defineAsPlanned(asPlanned, r.tables, r.tables, false)
	}
	if r.HasLateIndexes() {
		s.share("Decides whether the shadows get their plain indexes after their rows, which is quicker.",
			"may_index_late", "OUT late BIGINT")
	}
	s.provide("Writes the statements that will copy and compare a table. Once this step has run, you can read them in "+
		r.own(statementsTable)+".", "describe", "wanted INT", r.Render("describe", exactTypes))
	s.share("", "make_shadows")
	s.run("", "expand", r)
	return plan.Step{
		Phase: plan.Expand, Summary: "Create an empty shadow of each table, with BIGINT keys.",
		Locks: "the parents of the tables for an instant", Up: s.statements,
	}
}

func (r *round) copyStep() plan.Step {
	s := r.enter(r.Copy)
	s.provideWalk()
	s.define("", "copy", tableRange+", may_drift BOOL", r.Render("copy", r))
	s.call("", "begin_measure")
	var triggers []newTrigger
	for _, shadow := range r.Shadows {
		triggers = append(triggers, r.mirrors(shadow)...)
		triggers = append(triggers, r.backMirrors(shadow)...)
	}
	for _, in := range r.StandIns {
		triggers = append(triggers, r.standInTrigger(in, r.shadowOf(in.table)))
	}
	s.defineConfirm(triggers)
	for _, g := range r.groups {
		r.copyGroup(s, g)
	}
	if r.HasLateIndexes() {
		s.share("Rests after a build has timed out on a lock, or gives up.", "build_failed",
			"began DATETIME(6)", "INOUT since DATETIME(6)", "INOUT lost BIGINT")
		s.share("", "build_index", "of_table INT", "wanted "+nameParameter, "clause "+textParameter)
		s.run("Build any indexes that expand left out.", "build_indexes", r)
	}
	s.define("Not called here. It rewrites every row that differs, should verify find one.", "repair", "",
		r.Render("repair", r))
	s.run("Give the shadows their exact foreign keys, and statistics.", "seal", r)
	if r.Reversible() {
		r.createBackMirrors(s)
	}
	for _, in := range r.StandIns {
		shadow := r.shadowOf(in.table)
		s.addTriggers(shadow, mapped(r.lockedWith(in.table), r.shadowOf), func() {
			s.createTrigger("A stand-in for "+display(in.Name())+". It does nothing until the swap.",
				r.standInTrigger(in, shadow))
		})
	}
	s.finish(r.Copy)
	return plan.Step{
		Phase: plan.Copy, Summary: "Mirror writes to each shadow with triggers, and copy its rows, parents first.",
		Locks: briefLock + "; the rows of one batch at a time", Up: s.statements, Down: r.undoCopy(),
	}
}

// tableRange is the parameters that name some shadows by their numbers.
const tableRange = "first_table INT, last_table INT"

// provideWalk creates the procedures that copy, repair and compare any table.
func (s *script) provideWalk() {
	const task, differences = "task VARCHAR(10) CHARACTER SET ascii", "INOUT differences BIGINT"
	const ofTask = "of_" + task
	s.share("Rests between batches, and sizes the next.", "pace", "began DATETIME(6)", "INOUT size BIGINT")
	s.share("Runs one of the statements that expand wrote for a table.", "perform",
		"wanted INT", "what VARCHAR(20) CHARACTER SET ascii")
	s.share("Copies, repairs or compares a table, in batches.", "walk",
		"wanted INT", "of_slice INT", task, "INOUT size BIGINT", differences)
	s.share("", "make_slices", "wanted INT", "original "+nameParameter, ofTask)
	s.share("Copies or verifies a table, taking over any slice that a helper has not finished.", "walk_slices",
		"wanted INT", ofTask)
	s.share("Not called here. snowkey migrate up calls it on its other connections.", helpProcedure)
	s.share("", "walk_tables", tableRange, task, differences)
	s.share("Cascades fire no triggers, and in some tables one can outrun the copy. This repairs them until one snapshot "+
		"shows no difference; from then on there can be none.", "settle", tableRange)
	s.share("", "begin_measure")
}

func (r *round) copyGroup(s *script, g shadowGroup) {
	for _, shadow := range g.shadows {
		s.addTriggers(shadow.Name, mapped(r.lockedWith(shadow.table), (*table).quoted), func() {
			for i, mirror := range r.mirrors(shadow) {
				comment := ""
				if shadow.Number == 1 && i == 0 {
					comment = mirrorsComment
				}
				s.createTrigger(comment, mirror)
			}
		})
	}
	first, last := g.shadows[0], g.shadows[len(g.shadows)-1]
	s.call("", "copy", fmt.Sprint(first.Number), fmt.Sprint(last.Number), fmt.Sprint(g.needsRepair))
}

func (r *round) verifyStep() plan.Step {
	s := r.enter(r.Verify)
	s.share("After the swap, a snapshot from before the end of the copy would miss rows. Wait until none is left.",
		"outwait_snapshots", "of_step INT")
	s.call("", "outwait_snapshots", fmt.Sprint(r.Verify))
	s.define("", "unchanged", "", r.Render("unchanged", r))
	locks := "none"
	if r.Reversible() && len(r.StandIns) > 0 {
		s.run("The user's triggers must leave the old tables, where they would fire for each mirrored write.", "intact", r)
		s.retireTriggers(r.retiredStandIns())
		locks = "each table that has triggers for an instant, after a wait of up to the lock timeout"
	}
	s.run("", "verify", r)
	return plan.Step{
		Phase: plan.Verify, Summary: "Compare every row with its copy in both directions, and look for orphans.",
		Locks: locks, Up: s.statements, Down: r.stepBack(r.Verify),
	}
}

func (r *round) swapStep() plan.Step {
	s := r.enter(r.Swap)
	s.share("", "carry_counter", "original "+nameParameter, "shadow "+nameParameter, "highest BIGINT UNSIGNED")
	down := r.oneWay(swapIsOneWay)
	if r.Reversible() {
		r.defineOldKeys(s)
		down = r.swapBack()
	}
	s.run("It verifies again, unless this session has just done so.", "swap", r)
	return plan.Step{
		Phase: plan.Swap, Summary: "Exchange all the tables for their shadows in one RENAME.",
		Locks: "all the tables for an instant, after a wait of up to the lock timeout for each", Up: s.statements, Down: down,
	}
}

const releaseSummary = "Drop the old tables, and give foreign keys and triggers their own names again."

func (r *round) validateStep() plan.Step {
	if r.Reversible() {
		return r.keepStep()
	}
	s := r.enterOneWay(r.Validate)
	s.finishOneWay(r.Validate, r.release(s, r.Validate)...)
	return plan.Step{
		Phase: plan.Validate, Summary: releaseSummary, Locks: briefLock, Up: s.statements, Down: r.oneWay(swapIsOneWay),
	}
}

// release drops the old tables at a step, and returns the work tables that can go once that is recorded.
func (r *round) release(s *script, step int) []string {
	s.run("", "release", struct {
		*round
		Release int
	}{r, step})
	s.restoreTriggers(r.StandIns)
	tables := []string{r.own("gate"), r.own(witnessTable, r.Swap), r.own(statementsTable), r.own(slicesTable)}
	if r.Reversible() {
		tables = append(tables, r.own("lapses"))
	}
	return append(tables, r.own(progressTable))
}

// stepBack is the Down of a step whose work may as well stay until the shadows go.
func (r *round) stepBack(step int) []plan.Statement {
	s := r.newScript()
	s.call("The shadows stay current until expand is undone.", "step_back", fmt.Sprint(step))
	return s.statements
}

func (r *round) undo() []plan.Statement {
	s := r.enter(r.Expand)
	s.run("", "undo", r)
	s.drop(r.procedures[r.lasting:])
	return s.statements
}
