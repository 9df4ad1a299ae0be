package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// The switch's Down renumbers under LOCK TABLES, in this order: one transaction gives small keys and rewrites every
// InnoDB table; the counters are lowered; the keys' triggers go. If it stops in between, the triggers that are left go
// on giving Snowflakes, and the next attempt renumbers those too. Other engines' tables follow the transaction (see
// [rewritePass]), from a list that stays until the end.
//
// Neither server can turn a trigger off. So each UPDATE trigger of the user's gives way to a stand-in for the duration,
// which is silent for the renumbering session alone.

// renumbering is the switch's Down, as sql/renumber.sql needs it.
type renumbering struct {
	Step          int
	ID, Map       string
	Holders       []holder
	StandIns      []standIn
	KnownTriggers []string // the literal names of the UPDATE triggers on the holders' tables
	KeyTriggers   []string
}

func (b *builder) newRenumbering() renumbering {
	r := renumbering{Step: b.lastStep, ID: b.id, Map: mapPrefix + b.id, Holders: b.holders()}
	for _, t := range b.renumbered() {
		for _, tr := range t.updateTriggers() {
			r.KnownTriggers = append(r.KnownTriggers, literal(tr.name))
			if b.canSilence(t) {
				in := newStandIn(len(r.StandIns)+1, tr, t)
				in.CanBeSilenced = true
				r.StandIns = append(r.StandIns, in)
			}
		}
	}
	for i, t := range b.keyTriggers() {
		if b.switched[i].leavesCounter() {
			r.KeyTriggers = append(r.KeyTriggers, t.name)
		}
	}
	return r
}

// undoSwitch needs no procedure of an earlier step, since the last step has dropped them all.
func (b *builder) undoSwitch() []plan.Statement {
	b.procedures = nil
	s := b.newScript()
	s.provideHelpers()
	s.share("", "step_back", "step INT")
	if r := b.newRenumbering(); len(r.Holders) > 0 {
		s.renumber(r)
	} else {
		s.call("", "step_back", fmt.Sprint(b.lastStep))
	}
	s.restoreReplacedTriggers()
	s.drop(b.procedures)
	s.add("", releaseLocks(b.id))
	return s.statements
}

func (s *script) renumber(r renumbering) {
	s.defineRenumbering(r)
	s.run("", "list_holders", r)
	s.run("", "survey", r)
	if len(r.StandIns) > 0 {
		s.probe(standInDefiners(r.StandIns))
	}
	s.call("From here only down can go on.", "step_back", fmt.Sprint(r.Step))
	s.call("", "index_holders", "TRUE")
	s.retireTriggers(r.StandIns)

	work := []string{s.own("gate"), s.own("holders"), s.own("snowflakes")}
	s.call("", "enter", fmt.Sprint(r.Step), "@@sql_mode")
	s.add("", "SELECT renumber, NULL INTO @snowkey_renumber, @snowkey_refusal FROM "+s.own(controlTable))
	s.add("", lockTables(slices.Concat(s.renumberingLocks(r.Holders), work, []string{r.Map})...))
	s.call("", "renumber")
	s.add("", "UNLOCK TABLES")
	if slices.ContainsFunc(r.Holders, func(h holder) bool { return h.Pass == afterLock }) {
		s.run("", "rewrite_unlocked", r)
	}

	s.restoreTriggers(r.StandIns)
	s.call("", "index_holders", "FALSE")
	s.run("", "conclude", r)
	s.add("", "DROP TABLE IF EXISTS "+strings.Join(work, ", "))
	s.add("", "DROP FUNCTION IF EXISTS "+s.own("small_key"))
}

// renumberingLocks lists the holders' tables, by their names and by the aliases through which they are rewritten.
func (s *scope) renumberingLocks(holders []holder) []string {
	var locked []*table
	var aliases []string
	for _, t := range s.renumbered() {
		first := slices.IndexFunc(holders, func(h holder) bool { return h.Table == t.name })
		if holders[first].Pass == afterLock {
			continue
		}
		locked = append(locked, s.lockedWith(t)...)
		aliases = append(aliases, fmt.Sprint(t.quoted(), " AS snowkey_", holders[first].Number))
	}
	locked = s.tablesWhere(func(t *table) bool { return slices.Contains(locked, t) })
	return append(mapped(locked, (*table).quoted), aliases...)
}

func (s *script) defineRenumbering(r renumbering) {
	s.provideExpectTrigger()
	s.share("", "describe_holders")
	s.share("", "next_small_key", "holder INT", "OUT next_key BIGINT UNSIGNED")
	s.provide("With the stock goose command, allow renumbering by UPDATE "+s.own(controlTable)+" SET renumber = TRUE.",
		"collect", "numbered BOOL", s.Render("collect",
			"has Snowflakes, which its counter would repeat; use "+option.Renumber))
	s.share("Refuses if a column outside the families holds one of the Snowflakes.", "no_other_holders")
	s.provide("", "index_holders", "wanted BOOL", s.Render("index_holders", r))
	s.add("", fmt.Sprintf("CREATE FUNCTION IF NOT EXISTS %s(snowkey_id DECIMAL(20), expected TEXT CHARACTER SET ascii)\n"+
		"RETURNS DECIMAL(20) READS SQL DATA SQL SECURITY INVOKER\n%s", s.own("small_key"), s.Render("small_key", nil)))
	s.share("", "rewrite", "of_pass INT")
	s.share("", "reset_counters")
	s.define("", "renumber", "", s.Render("renumber", r))
}

// restoreReplacedTriggers is for the keys that had Snowflakes already, and only changed their trigger.
func (s *script) restoreReplacedTriggers() {
	var restored []newTrigger
	var own []string
	for i, t := range s.keyTriggers() {
		if k := s.switched[i]; !k.leavesCounter() {
			replaced, _ := k.table.keyTrigger(k.column)
			restored = append(restored, newTrigger{trigger: replaced, table: t.table, precedes: k.table.triggerAfter(replaced)})
			own = append(own, t.name)
		}
	}
	if len(restored) > 0 {
		s.defineConfirm(restored)
	}
	for i, t := range restored {
		s.addTriggers(t.table, mapped(s.lockedWith(s.database.table(t.table)), (*table).quoted), func() {
			s.createTrigger("", t)
			s.add("", "DROP TRIGGER IF EXISTS "+own[i])
		})
	}
}
