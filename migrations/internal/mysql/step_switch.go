package mysql

import (
	"fmt"

	"github.com/snowkey-go/snowkey/internal/keygraph/infer"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

func (s *script) defineReadyToSwitch() {
	data := struct {
		NeedsGenerator, MixesEngines bool
		Keys                         []namedColumn
	}{NeedsGenerator: !s.request.RequireIDs, MixesEngines: len(s.drawingOutsideInnoDB()) > 0}
	for _, k := range s.switched {
		data.Keys = append(data.Keys, namedColumn{k.table.name, k.column})
	}
	s.share("", "check_key", "key_table "+nameParameter, "key_column "+nameParameter)
	s.define("Refuses unless every new ID will be above every old one.", "ready_to_switch", "",
		s.Render("ready_to_switch", data))
}

// keyTriggers come after the user's own, so that those see what they saw before, and none can clear the key.
// AUTO_INCREMENT stays on the column, since the driver's LastInsertId depends on it.
func (b *builder) keyTriggers() []newTrigger {
	prefix, body := assignPrefix, "assign"
	if b.request.RequireIDs {
		prefix, body = requirePrefix, "require"
	}
	var triggers []newTrigger
	for i, k := range b.switched {
		triggers = append(triggers, newTrigger{table: k.table.name, trigger: trigger{
			name: fmt.Sprintf("%s%s_%d_%s", prefix, b.id, i+1, slug(k.table.name)), timing: "BEFORE", event: "INSERT",
			body: b.Render(body, namedColumn{k.table.name, k.column}), session: ownSession,
		}})
	}
	return triggers
}

func (b *builder) switchStep() plan.Step {
	s := b.enterOneWay(b.lastStep)
	s.defineReadyToSwitch()
	s.call("", "ready_to_switch")
	s.run("Refuses a reference that is new since the plan. The list has the columns that are known to be none.",
		"no_new_references", infer.NewWatch(b.selection))
	triggers := b.keyTriggers()
	s.defineConfirm(triggers)
	s.share("Records where a key's counter stands, for down.", "note_counter",
		"key_number INT", "key_table "+nameParameter, "key_column "+nameParameter)
	for i, t := range triggers {
		if k := b.switched[i]; k.leavesCounter() {
			s.call("", "note_counter", fmt.Sprint(i+1), literal(k.table.name), literal(k.column))
		}
		s.addTriggers(t.table, mapped(b.lockedWith(b.switched[i].table), (*table).quoted), func() {
			s.createTrigger("", t)
			if replaced := b.switched[i].replaces; replaced != "" {
				s.add("", "DROP TRIGGER IF EXISTS "+quote(replaced))
			}
		})
	}
	s.finishOneWay(b.lastStep)

	summary := "Give a Snowflake to each new row that comes without a key."
	if b.request.RequireIDs {
		summary = "Reject each new row that comes without a key."
	}
	return plan.Step{
		Phase: plan.Switch, Summary: summary, Locks: briefLock, Up: s.statements,
		Down: b.undoSwitch(),
	}
}

const briefLock = "each table for an instant, after a wait of up to the lock timeout"
