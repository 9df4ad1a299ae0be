package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/sqltext"
)

// standIn is a copy of a user's trigger that fires only while its row of the gate says so. A trigger follows its table
// through a rename, cannot be turned off, and has a name that is unique in the database. So a stand-in takes its place
// wherever it would be missing or in the way.
type standIn struct {
	Number      int
	NameLiteral string // under the trigger's own sql_mode
	Body        string
	// CanBeSilenced means that it does not fire for the session that renumbers.
	CanBeSilenced bool
	original      trigger
	table         *table
}

func newStandIn(number int, tr trigger, t *table) standIn {
	name := syntax(tr.session.sqlMode).Literal(tr.name)
	return standIn{Number: number, NameLiteral: name, Body: strings.TrimSuffix(tr.body, ";"), original: tr, table: t}
}

// Name is that of the user's trigger.
func (in standIn) Name() string { return in.original.name }

// Settings is the signature of the user's trigger.
func (in standIn) Settings() string { return in.original.session.signature() }

// Digest is what the trigger's digest begins with, whether or not a migration has made it again.
func (in standIn) Digest() string {
	if in.original.isRespelled() {
		withoutBody, _, _ := strings.Cut(in.original.digest, " ")
		return withoutBody
	}
	return in.original.digest
}

// isRespelled reports whether a goose file can hold the body only in other words.
func (t trigger) isRespelled() bool {
	return strings.ReplaceAll(forGoose(t.body, t.session.sqlMode), sqltext.InvisibleComment, "") != t.body
}

func (t trigger) firesWith(other trigger) bool {
	return t.timing == other.timing && t.event == other.event
}

// triggerAfter returns the name of the trigger that fires next, if there is one.
func (t *table) triggerAfter(tr trigger) string {
	later := t.triggers[slices.Index(t.triggers, tr)+1:]
	if i := slices.IndexFunc(later, tr.firesWith); i >= 0 {
		return later[i].name
	}
	return ""
}

func standInDefiners(standIns []standIn) []string {
	accounts := mapped(standIns, func(in standIn) string { return in.original.definer })
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

func (b *builder) standInTrigger(in standIn, on string) newTrigger {
	t := newTrigger{trigger: in.original, table: on}
	t.name = b.own("stand_in", in.Number)
	t.body = b.Render("stand-in", in)
	return t
}

func (s *script) provideExpectTrigger() {
	s.share("Refuses a trigger that has changed, since these files would make it again as it was.", "expect_trigger",
		"wanted "+nameParameter, "stand_in INT", "planned TEXT CHARACTER SET ascii")
}

// retireTriggers puts stand-ins in the place of the user's triggers, on their own tables. The stand-ins come after the
// triggers, and the last trigger goes first. So the order of firing is the original one at every moment.
func (s *script) retireTriggers(standIns []standIn) {
	if len(standIns) == 0 {
		return
	}
	var triggers []newTrigger
	for _, in := range standIns {
		triggers = append(triggers, s.standInTrigger(in, in.table.name))
	}
	s.defineConfirm(triggers)
	for i, in := range standIns {
		s.addTriggers(in.table.name, mapped(s.lockedWith(in.table), (*table).quoted), func() {
			s.createTrigger("A stand-in for "+display(in.Name())+". It does nothing until that is dropped.", triggers[i])
		})
	}
	s.define("Drops a trigger, and lets its stand-in fire.", "retire", "stand_in INT", s.Render("retire", standIns))
	for _, in := range slices.Backward(standIns) {
		s.add("", s.lockWithGate(in.table))
		s.renewAround(in.table.name, func() { s.call("", "retire", fmt.Sprint(in.Number)) })
		s.add("", "UNLOCK TABLES")
	}
}

// restoreTriggers makes the user's triggers again, in the place of their stand-ins. Each goes before the next of its
// kind, which has been restored already. So the order of firing is the original one at every moment.
func (s *script) restoreTriggers(standIns []standIn) {
	if len(standIns) == 0 {
		return
	}
	var triggers []newTrigger
	for _, in := range standIns {
		triggers = append(triggers,
			newTrigger{trigger: in.original, table: in.table.name, precedes: in.table.triggerAfter(in.original)})
	}
	s.defineConfirm(triggers)
	s.share("Tells a stand-in that its trigger is on the way.", "hand_over", "stand_in INT")
	for i, in := range slices.Backward(standIns) {
		s.add("Put "+display(in.Name())+" back. Its stand-in stops firing once it exists, lock or no lock.",
			s.lockWithGate(in.table))
		s.call("", "hand_over", fmt.Sprint(in.Number))
		s.renewAround(in.table.name, func() {
			s.createTrigger("", triggers[i])
			s.add("", "DROP TRIGGER IF EXISTS "+s.own("stand_in", in.Number))
		})
		s.add("", "UNLOCK TABLES")
	}
}

func (b *builder) lockWithGate(t *table) string {
	return lockTables(append(mapped(b.lockedWith(t), (*table).quoted), b.own("gate"))...)
}
