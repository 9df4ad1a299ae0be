package mysql

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

const stepsInRound = 5

// shadowTables is the online strategy. It copies each table to a shadow that triggers keep current, and swaps the two.
type shadowTables struct{ *scope }

func (shadowTables) Strategy() plan.Strategy { return plan.ShadowTable }
func (s shadowTables) ownScope() *scope      { return s.scope }
func (shadowTables) Suits() bool             { return true }

// passes returns the tables that get a shadow, in each pass over them. There may be two.
// On MySQL a check's name is unique in the database, and renaming one means copying its table. A
// shadow's checks must go by other names while the original exists, so a second pass gives them their own again.
func (s *scope) passes() [][]*table {
	first := s.withChildren(s.altered())
	renamed := slices.DeleteFunc(slices.Clone(first), func(t *table) bool { return len(s.namedChecks(t)) == 0 })
	if len(renamed) == 0 {
		return [][]*table{first}
	}
	return [][]*table{first, s.withChildren(renamed)}
}

func (s shadowTables) Hazards() []plan.Hazard {
	var hazards plan.Hazards
	if len(s.rounds) > 1 {
		hazards.Add(plan.SecondCopy, mapped(s.rounds[1], (*table).String), "MySQL cannot give a check its name back "+
			"without copying its table, so these tables are copied and swapped a second time, online.")
	}
	return hazards
}

// widening takes no first step, since an online part always comes first.
func (s shadowTables) widening(b *builder, _ int) widening {
	w := widening{stepCount: stepsInRound * len(s.rounds)}
	var rounds []*round
	for i := range s.rounds {
		r := b.newRound(i)
		rounds, w.swaps = append(rounds, r), append(w.swaps, r.Swap)
	}
	w.undoCheck = undoCheck{MaxDone: rounds[0].Expand}
	if s.Reversible() {
		w.release = rounds[0].release
	}
	w.steps = func() (steps []plan.Step) {
		for _, r := range rounds {
			steps = append(steps, r.steps()...)
		}
		return steps
	}
	return w
}

func (s shadowTables) Refusals() refusal.Problems {
	var problems refusal.Problems
	if s.database.server.cascadesFireTriggers && s.copiesForeignKeys() {
		problems.Add("enable_cascade_triggers", "is ON, under which each cascade would reach the shadows twice",
			"set it to OFF for the migration, or "+useBlocking)
	}
	for _, t := range s.rebuilt() {
		s.checkShadow(t, &problems)
		if checks := s.namedChecks(t); s.Reversible() && len(checks) > 0 {
			problems.Add("check "+display(checks[0].name)+" of "+t.String(),
				"can get its name back only by a second copy, which must wait until the old table is gone",
				"leave out "+option.Reversible+", or "+useBlocking)
		}
		problems = append(problems, triggerRefusals(t.triggers)...)
	}
	return problems
}

func (s *scope) checkShadow(t *table, problems *refusal.Problems) {
	if !t.isInnoDB() {
		problems.Add(t.String(), "uses the "+t.storageEngine+" engine, so its rows and their copies cannot commit together",
			"convert it to InnoDB, or "+useBlocking)
		return
	}
	if _, cursor := t.walkingKey(); cursor == nil {
		problems.Add(t.String(), "has no primary key, or unique key of NOT NULL columns, that begins with a whole "+
			"number, string or time", "add one, or "+useBlocking)
	}
	for _, x := range t.indexes {
		if x.hash && len(t.foreignKeys) > 0 {
			problems.Add("index "+display(x.name)+" of "+t.String(),
				"is a hashed UNIQUE, beside which MariaDB cannot add a foreign key online", useBlocking)
		}
	}
	for _, clause := range t.definition.unknown {
		problems.Add(t.String(), "has "+clause+", which the online strategy does not carry over", useBlocking)
	}
	for _, name := range t.unprintable {
		problems.Add("check "+display(name), "holds characters that the server cannot print",
			"write them as a hexadecimal literal, or "+useBlocking)
	}
	for _, k := range t.foreignKeys {
		if k.database == "" && s.database.table(k.parent) == nil {
			problems.Add("foreign key "+display(k.name), "points at "+display(k.parent)+", which does not exist", "drop it")
		}
		checkSuffix(k.name, t.name+foreignKeyInfix, problems)
	}
	for _, c := range t.definition.checks {
		checkSuffix(c.name, t.name+checkInfix, problems)
	}
}

// checkSuffix refuses a constraint that the server renames with its table, if the new name would be too long.
func checkSuffix(name, prefix string, problems *refusal.Problems) {
	if suffix, ok := strings.CutPrefix(name, prefix); ok && len(suffix) > maxConstraintSuffix {
		problems.Add("constraint "+display(name), "has a name that would grow too long when its table is renamed",
			"give it a name that does not begin with "+prefix+", or "+useBlocking)
	}
}

// triggerRefusals names the triggers that could not be made again.
func triggerRefusals(triggers []trigger) (problems refusal.Problems) {
	for _, tr := range triggers {
		object := "trigger " + display(tr.name)
		switch {
		case syntax(tr.session.sqlMode).HasMode("ORACLE"):
			problems.Add(object, "was written for sql_mode ORACLE", "rewrite it, or "+useBlocking)
		case tr.staleCollation:
			problems.Add(object, "was made under another collation of the database, which a new trigger cannot have",
				"create it again, or "+useBlocking)
		case tr.body == "" || plan.CheckParsable(forGoose(tr.body, tr.session.sqlMode)) != nil:
			problems.Add(object, "has a body that a goose file cannot hold", "take the line breaks out of the names in it, or "+useBlocking)
		}
	}
	return problems
}
