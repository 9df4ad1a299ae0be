package mysql

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// In a reversible swap a table and its shadow trade names, so the old table is the shadow from then on. Both have
// mirrors that write to the shadow's name, and stand-ins for the user's triggers. The gate, which the same RENAME
// exchanges, lets only those of the live table work. So the way back is the same RENAME, and ends where verify did.
//
// A write that the old table cannot take is not failed, but recorded as a lapse. With no lapse the two are equal; after
// one, down repairs the old tables until one snapshot shows no difference.

// Reversible reports whether the plan keeps a way back through its swaps.
func (s *scope) Reversible() bool { return s.request.Reversible && len(s.widened) > 0 }

// provideReversal creates what every reversible part needs.
func (s *script) provideReversal() {
	s.add("Each table as its swap left it.", s.Render("kept table", nil))
	s.share("", "step_back", "step INT")
	s.share("", "note_kept", "wanted "+nameParameter, "swap_step INT")
	s.share("", "expect_kept", "wanted "+nameParameter)
	s.share("Names a row whose value the narrow column cannot hold.", "check_fit", "of_table "+nameParameter,
		"of_column "+nameParameter, "lowest BIGINT", "highest BIGINT", "naming "+textParameter)
}

// goBack starts the Down of a swap, or of a step after one.
func (b *builder) goBack(step int) *script {
	s := b.newScript()
	s.provide("", "may_go_back", "step INT", b.Render("may_go_back", b.alterMarker()))
	s.call("", "may_go_back", fmt.Sprint(step))
	return s
}

// defineRefuseMisfits defines the procedure that holds the part's rows against their narrow columns.
func (s *script) defineRefuseMisfits(swap int) {
	s.define("", fmt.Sprint("refuse_misfits", swap), "unlocked BOOL", s.Render("refuse misfits", s.narrowColumns()))
}

// retiredStandIns are those on the old tables, where the user's triggers would fire for each mirrored write.
func (r *round) retiredStandIns() []standIn {
	standIns := slices.Clone(r.StandIns)
	for i := range standIns {
		standIns[i].Number += len(standIns)
	}
	return standIns
}

// GateRows lists the numbers of the gate's rows. See sql/expand.sql.
func (r *round) GateRows() []string {
	number := func(in standIn) string { return fmt.Sprint(in.Number) }
	rows := append([]string{"0"}, mapped(r.StandIns, number)...)
	if r.Reversible() {
		rows = slices.Concat([]string{"-1"}, rows, mapped(r.retiredStandIns(), number))
	}
	return rows
}

func (r *round) createBackMirrors(s *script) {
	s.share("Records a write that an old table could not take.", "lapse")
	for _, shadow := range r.Shadows {
		s.addTriggers(shadow.Shadow, mapped(r.lockedWith(shadow.table), r.shadowOf), func() {
			for _, mirror := range r.backMirrors(shadow) {
				s.createTrigger("", mirror)
			}
		})
	}
}

// undoCopy also undoes the retiring of the user's triggers, which is the first thing that verify does.
func (r *round) undoCopy() []plan.Statement {
	standIns := r.retiredStandIns()
	if !r.Reversible() || len(standIns) == 0 {
		return r.stepBack(r.Copy)
	}
	s := r.enter(r.Copy)
	s.provideExpectTrigger()
	for _, in := range standIns {
		s.call("", "expect_trigger", literal(in.Name()), fmt.Sprint(in.Number), literal(in.Digest()))
	}
	s.call("", "step_back", fmt.Sprint(r.Copy))
	s.restoreTriggers(standIns)
	return s.statements
}

func (r *round) defineOldKeys(s *script) {
	s.provide("", "change_keys", "wanted "+nameParameter+", loosens BOOL, pins "+textParameter+", additions "+textParameter,
		r.Render("change_keys", r.id))
	s.define("After a lapse, an old row could stop the application from deleting its parent in a table that was not "+
		"copied. So there the old tables keep only the foreign keys that repeat cascades.", "set_old_keys", "loosens BOOL",
		r.Render("set_old_keys", r))
	s.defineRefuseMisfits(r.Swap)
}

func (r *round) swapBack() []plan.Statement {
	s := r.goBack(r.Swap)
	s.define("", "catch_up", "", r.Render("catch_up", r))
	s.define("", "try_swap_back", "", r.Render("try_swap_back", r))
	s.run("", "swap_back", r)
	return s.statements
}

// keepStep is the validate step of a reversible plan, which leaves the usual work to finish.
func (r *round) keepStep() plan.Step {
	up := r.enter(r.Validate)
	up.run("", "keep", r)
	down := r.goBack(r.Validate)
	down.call("", "enter", fmt.Sprint(r.Validate), "@@sql_mode")
	down.call("Refuse now what the next Down would.", "unchanged")
	down.call("", fmt.Sprint("refuse_misfits", r.Swap), "TRUE")
	down.call("", "step_back", fmt.Sprint(r.Validate))
	return plan.Step{
		Phase: plan.Validate, Summary: "Confirm the swap. The old tables stay, with every write, until finish.",
		Locks: "none", Up: up.statements, Down: down.statements,
	}
}

func (b *builder) finishStep(step int) plan.Step {
	s := b.newScript()
	s.provideHelpers()
	s.run("From here there is no way back.", "begin_finish", step)
	tables := []string{b.own("kept"), b.alterMarker()}
	described := plan.Step{Phase: plan.Finish, Summary: "Give up the way back through the swap.", Locks: "none"}
	if b.widening.release != nil {
		tables = append(tables, b.widening.release(s, step)...)
		described.Summary, described.Locks = releaseSummary, briefLock
	}
	s.finishOneWay(step, tables...)
	described.Up = s.statements
	return described
}

func (s *scope) reversibleNotes() []string {
	switch {
	case !s.Reversible():
		return nil
	case len(s.rounds) == 0:
		return []string{"nothing is kept for the way back, which is a narrowing ALTER that blocks as long as the swap did"}
	}
	return []string{
		"until finish, the old tables keep " + figure.Bytes(s.keptBytes()) + " of disk, and each write to " +
			figure.Counted(len(s.rebuilt()), "table") + " is made twice, in the binary log too",
		"until finish, their foreign keys and triggers go by names that begin or end with the migration's ID",
	}
}
