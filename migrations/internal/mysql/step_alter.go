package mysql

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// alterStep is the blocking strategy. All its DDL is in one CALL, which the server finishes even if the client dies.
func (b *builder) alterStep() plan.Step {
	const step = 2
	var data struct {
		Keys       []rekeying
		Statements []string
	}
	progress := b.own(progressTable)
	locks := []string{progress + " WRITE"}
	widenedKeys := b.widenedForeignKeys()
	for _, t := range b.altered() {
		keys := rekeying{Table: t.name, Quoted: quote(t.name)}
		for _, k := range widenedKeys {
			if k.child == t.name {
				keys.Added, keys.Drops = k.name, append(keys.Drops, dropKey(k.name))
				keys.Clauses = append(keys.Clauses, b.addKey(k, k.name, quote(k.parent)))
			}
		}
		if len(keys.Clauses) > 0 {
			keys.Drops = slices.Concat(keys.Drops, pinIndexes(t))
			data.Keys = append(data.Keys, keys)
		}
		locks = append(locks, keys.Quoted+" WRITE")
		data.Statements = append(data.Statements, "ALTER TABLE "+keys.Quoted+" "+strings.Join(b.widening(t), ", "))
	}

	s := b.enterOneWay(step)
	s.define("", "alter", "", b.render("alter", data))
	s.add("A row here means that the tables are half altered.",
		"CREATE TABLE IF NOT EXISTS "+progress+" (number INT NOT NULL PRIMARY KEY) ENGINE = InnoDB")
	s.add("A new connection would have neither this variable nor the lock.",
		"SELECT steps_done < 2 INTO @snowkey_to_alter FROM "+b.own(controlTable))
	s.add("", "LOCK TABLES "+strings.Join(locks, ", "))
	s.call("", "alter")
	s.add("", "UNLOCK TABLES")
	for _, t := range b.altered() {
		for _, statement := range t.histogramStatements(quote(t.name)) {
			s.add("", statement)
		}
	}
	s.finishOneWay(step, progress)
	return plan.Step{
		Phase: plan.Swap, Summary: "Widen the columns with ALTER TABLE.",
		Locks: "reads and writes of the tables, until all are rewritten", Up: s.statements, Down: b.oneWay(swapIsOneWay),
	}
}
