package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/internal/option"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

func (s *scope) hazards() []plan.Hazard {
	var hazards plan.Hazards
	var keys, counted, zeros []string
	for _, k := range s.switched {
		name := k.table.columnName(k.column)
		if keys = append(keys, name); k.leavesCounter() && k.table.column(k.column).autoIncrement {
			counted = append(counted, name)
		}
		if k.table.hasZeroKey {
			zeros = append(zeros, name)
		}
	}

	hazards.Add(plan.RetryableErrors, mapped(s.contended(), (*table).String), s.retryableErrors())
	hazards.Add(plan.EarlySnowflakes, counted, "No writer may supply a Snowflake before the switch. It would move the "+
		"AUTO_INCREMENT counter, which would then hand out the IDs that the writer's generator is about to.")
	hazards.Add(plan.ZeroKeys, zeros, "Each of these tables has a row whose key is 0. After the switch, an INSERT or REPLACE "+
		"that gives 0 counts as omitting the key, even under NO_AUTO_VALUE_ON_ZERO, since a trigger cannot tell the two "+
		"apart. So an upsert no longer finds that row. Change it with UPDATE, or leave its table out with "+option.Exclude+".")
	if s.request.RequireIDs {
		hazards.Add(plan.OmittedIDs, keys, "From the switch on, an insert that omits one of these keys fails, whether it comes "+
			"from the application, a trigger or a routine.")
	}
	if len(counted) > 0 {
		hazards.Add(plan.LastInsertID, slices.Concat(counted, s.programsWhere(usesLastInsertID)), "After the switch, SQL's "+
			"LAST_INSERT_ID() does not return the new key, and the IDs of a multi-row insert cannot be worked out from "+
			"the first. The driver's LastInsertId is right for INSERT ... VALUES of one row, and 0 for "+
			"INSERT ... SELECT.")
	}
	if !s.request.RequireIDs {
		hazards.Add(plan.GuessedBatchIDs, counted, "After a batch insert, GORM, bun and ent may guess that the rows got consecutive "+
			"IDs. After the switch they do not, so the application holds wrong IDs and attaches children to the wrong "+
			"parents, with no error. Before the switch, install the gormid plugin in GORM; in bun and ent, insert one row "+
			"at a time until the application can supply the IDs.")
	}
	if len(keys) > 0 {
		hazards.Add(plan.IntegerFunctions,
			slices.Concat(s.programsWhere(s.mayNarrow), s.narrowTargets(), s.narrowExpressions()),
			"These use a migrated table or key beside an integer type that cannot hold a Snowflake.")
		hazards.Add(plan.KeyRanges, s.keyRanges(), "These depend on the value of a key, and may reject a Snowflake or put "+
			"every new row in one partition.")
	}
	return append(hazards, plan.CommonHazards(s.selection, keys, s.request.Layout)...)
}

// contended returns the tables on which the migration can deadlock with the application.
func (s *scope) contended() []*table {
	return s.tablesWhere(func(t *table) bool {
		// LOCK TABLES takes the tables that triggers and cascades reach too, one by one.
		locksSeveral := s.hasKey(t) && keepsStaleStatements(s.database.product) && (len(t.triggers) > 0 || s.isParent(t))
		return locksSeveral || slices.Contains(s.rebuilt(), t)
	})
}

func (s *scope) isParent(t *table) bool { return len(s.withChildren([]*table{t})) > 1 }

func (s *scope) retryableErrors() string {
	deadlock := "1213"
	if s.database.product == dialect.MariaDB {
		deadlock += ", or 1467 on an AUTO_INCREMENT lock"
	}
	summary := "While these tables are migrated, a transaction that uses them may fail with a deadlock (" +
		deadlock + "), a lock timeout (1205), or a prepared statement that met several changes in a row (1615). " +
		"The application must roll it back and run it again."
	if s.database.server.isolatesSnapshots {
		summary += " So must one that is older than the copy and fails after the swap with 1020, since " +
			"innodb_snapshot_isolation is on."
	}
	var parents []string
	for _, t := range s.rebuilt() {
		for _, k := range t.foreignKeys {
			if k.database != "" || !slices.Contains(s.rebuilt(), s.database.table(k.parent)) {
				parents = append(parents, catalog.Name{Schema: k.database, Table: k.parent}.String())
			}
		}
	}
	if slices.Sort(parents); len(parents) > 0 {
		summary += " For a moment after the swap, the old tables still refer to " +
			strings.Join(slices.Compact(parents), ", ") + ": a delete there may fail with 1451, and pass when retried."
	}
	return summary
}

// programs returns the routines, events and triggers. A trigger's table counts as part of its body.
func (s *scope) programs() []program {
	programs := slices.Clone(s.database.programs)
	for _, t := range s.database.tables {
		for _, tr := range t.triggers {
			programs = append(programs, program{kind: "trigger", name: tr.name, body: quote(t.name) + " " + tr.body})
		}
	}
	return programs
}

// programsWhere names the programs that pass a test or cannot be read.
func (s *scope) programsWhere(test func(program) bool) []string {
	var names []string
	for _, p := range s.programs() {
		if name := p.kind + " " + display(p.name); p.hidden {
			names = append(names, name+" (this account may not read it)")
		} else if test(p) {
			names = append(names, name)
		}
	}
	return names
}

// usesLastInsertID looks inside strings too, since they may be prepared.
func usesLastInsertID(p program) bool {
	body := strings.ToLower(p.body)
	return strings.Contains(body, "last_insert_id") || strings.Contains(body, "@@identity")
}

func (s *scope) usesFamily(p program) bool {
	return slices.ContainsFunc(s.selection.Families, func(f keygraph.Family) bool {
		return slices.ContainsFunc(f.Members, func(m catalog.ColumnName) bool { return mentions(p.body, m.Table.Table) })
	})
}

func (s *scope) mayNarrow(p program) bool {
	isNarrowType := func(t sqltext.Token) bool { return t.Kind == sqltext.Word && isIntegerType(t.Text) && !t.Is("bigint") }
	return (p.narrowSignature || slices.ContainsFunc(syntax("").Code(p.body), isNarrowType)) && s.usesFamily(p)
}

// narrowTargets names the narrow columns to which a program may copy a key, as an audit trigger does.
func (s *scope) narrowTargets() []string {
	var names []string
	for _, p := range s.programs() {
		if !s.usesFamily(p) {
			continue
		}
		for _, t := range s.writtenBy(p) {
			for _, c := range t.columns {
				if isIntegerType(c.dataType) && c.dataType != "bigint" && !c.autoIncrement && !s.widens(t, c.name) {
					names = append(names, fmt.Sprintf("column %s, which %s %s may write (if it holds a key, add %s)",
						t.columnName(c.name), p.kind, display(p.name), option.PlanRefs))
				}
			}
		}
	}
	return names
}

func (s *scope) writtenBy(p program) []*table {
	tokens := syntax("").Code(p.body)
	return s.tablesWhere(func(t *table) bool {
		for i := 1; i < len(tokens); i++ {
			follows := slices.ContainsFunc([]string{"INTO", "INSERT", "REPLACE", "UPDATE", "IGNORE", "."}, tokens[i-1].Is)
			if follows && strings.EqualFold(tokens[i].Name(), t.name) {
				return true
			}
		}
		return false
	})
}

func (s *scope) narrowExpressions() []string {
	var names []string
	for _, member := range s.selection.Members() {
		t := s.database.table(member.Table.Table)
		for _, c := range t.columns {
			name := "generated column " + t.columnName(c.name)
			if c.dataType != "bigint" && mentions(c.expression, member.Column) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (s *scope) keyRanges() []string {
	var names []string
	for _, member := range s.selection.Members() {
		t := s.database.table(member.Table.Table)
		for _, c := range t.definition.checks {
			if mentions(c.clause, member.Column) {
				names = append(names, fmt.Sprintf("check %s on %s", display(c.name), t))
			}
		}
		if slices.Contains(t.definition.unknown, "PARTITION BY") {
			names = append(names, "the partitions of "+t.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *scope) notes() []string {
	var notes []string
	for _, skipped := range s.selection.Skipped {
		notes = append(notes, skipped.Error())
	}
	for _, t := range s.rebuilt() {
		if len(s.widened[t]) == 0 {
			notes = append(notes, t.String()+" has nothing to widen, but is copied too since it points at a table that is")
		}
		for _, tr := range t.triggers {
			if tr.isRespelled() {
				notes = append(notes, "trigger "+display(tr.name)+" keeps its meaning, but some line breaks in its body "+
					"are respelled so that goose can read them")
			}
		}
	}
	for _, t := range s.renumbered() {
		if !s.canSilence(t) {
			notes = append(notes, "the UPDATE triggers of "+t.String()+" cannot be replaced for a while, so renumbering would fire them")
		}
	}
	if len(s.rounds) == 0 && len(s.altered()) > 1 {
		notes = append(notes, "the tables are locked one by one, so a transaction that uses several may have to be "+
			"run again after a deadlock")
	}
	if len(s.rounds) > 0 {
		notes = append(notes, "run no DDL or TRUNCATE on these tables until the migration is complete or undone")
		awaited := "verify waits only for those that have no other default database"
		if !s.database.server.grants["PROCESS"] {
			awaited = "without PROCESS, this account cannot wait for them"
		}
		notes = append(notes, "end dumps and other snapshots that are older than the copy before the swap, or they may "+
			"miss rows; "+awaited)
	}
	if server := s.database.server; len(s.switched) > 0 {
		notes = append(notes, "the switch's triggers run as the account that runs the migration; keep that account")
		if !server.installed || !server.hasGenerator && !s.request.RequireIDs {
			notes = append(notes, "run snowkey init --nodes A-B on each database before up")
		}
	}
	return notes
}

func mapped[T any](items []T, convert func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = convert(item)
	}
	return texts
}
