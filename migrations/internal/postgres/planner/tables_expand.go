package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// tableWriter writes the steps of the shadow-table strategy.
type tableWriter struct{ *writer }

// shadowOf returns the name of a relation's shadow. It is in schema snowkey, where no tool of the user's meets it.
func (w tableWriter) shadowOf(relation string) string {
	relations := w.expandLocks()
	return fmt.Sprintf("snowkey.%s_%d", tag(w.id), w.nameNumber(w.earlierShadows, slices.Index(relations, relation), len(relations)))
}

// positionColumn holds, in the shadow of a table with no key, where each row is in the original.
func (w tableWriter) positionColumn() string { return tag(w.id) + "_row" }

// keyIndex returns the index of the constraint by which a table's rows are followed, if it has one that will do.
func keyIndex(r *pgcatalog.Relation) (key pgcatalog.Index, found bool) {
	unfit := func(name string) bool { // the routines compare with pg_catalog's operators, and across widths
		c := r.Column(name)
		return !c.NotNull || strings.ContainsAny(c.Type, ".[")
	}
	for _, index := range r.Indexes {
		c := constraintOf(on[pgcatalog.Index]{r, index})
		if c.Name == "" || index.Exclusion || index.Deferrable || slices.ContainsFunc(index.KeyColumns, unfit) {
			continue
		}
		if !found || c.Type == pgcatalog.PrimaryKey {
			key, found = index, true
		}
	}
	return key, found
}

func (t *table) hasKeylessLeaf() bool {
	return slices.ContainsFunc(t.leaves(), func(leaf *pgcatalog.Relation) bool {
		_, found := keyIndex(leaf)
		return !found
	})
}

func (w tableWriter) expandStep() plan.Step {
	s := w.up(plan.Expand)
	s.call("assert_unchanged")
	s.call("note_operators")
	for _, t := range w.widenedTables() {
		for _, r := range t.tree {
			s.section("An empty shadow, with no index yet.")
			w.createShadow(s, t, r)
		}
	}
	s.section("Their logs.")
	w.enrolShadows(s)
	s.section("Only the triggers need a lock.")
	s.lock(w.expandLocks())
	s.call("start_logs")
	s.finish(w.step(plan.Expand))
	return plan.Step{
		Summary: "Make a shadow of " + figure.Counted(len(w.expandLocks()), "table") + " with bigint columns, and triggers that " +
			"log each change.",
		Locks: "ACCESS EXCLUSIVE on " + figure.Counted(len(w.expandLocks()), "table") + ", for a moment",
		Up:    []plan.Statement{s.statement("")},
		Down:  []plan.Statement{w.undoExpand("")},
	}
}

func (w tableWriter) enrolShadows(s *script) {
	for _, t := range w.widenedTables() {
		if t.hasKeylessLeaf() {
			s.add("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s tid", w.shadowOf(t.Name), w.positionColumn())
		}
		for _, leaf := range t.leaves() {
			key := "NULL"
			if index, found := keyIndex(leaf); found {
				key = pgsql.Array(index.KeyColumns)
			}
			s.call("enrol", pgsql.Literal(leaf.Name), pgsql.Literal(w.shadowOf(leaf.Name)), key)
		}
	}
}

func (w tableWriter) createShadow(s *script, t *table, r *pgcatalog.Relation) {
	shadow := w.shadowOf(r.Name)
	head := "CREATE TABLE"
	if r.Unlogged {
		head = "CREATE UNLOGGED TABLE"
	}
	s.add("%s %s (\n    %s\n)%s", head, shadow, strings.Join(tableElements(t, r), ",\n    "), w.tableClauses(r))
	s.grant(shadow, "NULL", "")
	if r.Partition {
		s.add("ALTER TABLE %s ATTACH PARTITION %s %s", w.shadowOf(r.Parent()), shadow, r.Bounds)
	}
	for _, c := range r.Columns {
		if c.Inherited && !r.Partition && notNullConstraint(r, c.Name).Name == "" { // where an heir may differ
			verb := map[bool]string{true: "SET", false: "DROP"}[c.NotNull]
			s.add("ALTER TABLE ONLY %s ALTER COLUMN %s %s NOT NULL", shadow, c.Name, verb)
		}
		for _, setting := range c.Settings {
			s.add("ALTER TABLE ONLY %s ALTER COLUMN %s %s", shadow, c.Name, setting)
		}
		s.comment("COLUMN "+shadow+"."+c.Name, c.Comment)
	}
	for _, c := range r.Constraints {
		if isRowCheck(c) && c.Validated {
			s.comment("CONSTRAINT "+c.Name+" ON "+shadow, c.Comment)
		}
	}
	s.comment("TABLE "+shadow, r.Comment)
}

// tableElements returns the columns and the valid checks that a table declares itself. A partition declares all.
func tableElements(t *table, r *pgcatalog.Relation) (elements []string) {
	for _, c := range r.Columns {
		if !c.Local && !r.Partition {
			continue
		}
		element := c.Name + " " + c.Type
		if slices.Contains(t.widened, c.Name) {
			element = c.Name + " " + t.wideType(c.Name)
		}
		if c.Collation != "" {
			element += " COLLATE " + c.Collation
		}
		if c.Generated {
			element += " GENERATED ALWAYS AS (" + c.Default + ") " + map[bool]string{true: "VIRTUAL", false: "STORED"}[c.Virtual]
		}
		if c.NotNull && notNullConstraint(r, c.Name).Name == "" {
			element += " NOT NULL"
		}
		elements = append(elements, element)
	}
	for _, c := range r.Constraints {
		if isRowCheck(c) && c.Validated && (c.Local || r.Partition) {
			elements = append(elements, "CONSTRAINT "+c.Name+" "+c.Definition)
		}
	}
	return elements
}

func (w tableWriter) tableClauses(r *pgcatalog.Relation) (clauses string) {
	add := func(format, value string) {
		if value != "" {
			clauses += fmt.Sprintf(format, value)
		}
	}
	var parents []string
	for _, parent := range r.Parents {
		if !r.Partition {
			parents = append(parents, w.shadowOf(parent))
		}
	}
	add(" INHERITS (%s)", strings.Join(parents, ", "))
	add(" PARTITION BY %s", r.PartitionKey)
	add(" USING %s", r.Method)
	add(" WITH (%s)", strings.Join(r.Options, ", "))
	add(" TABLESPACE %s", r.Tablespace)
	return clauses
}

func (w tableWriter) undoExpand(comment string) plan.Statement {
	s := w.down(plan.Expand)
	w.dropShadows(s)
	s.add("DELETE FROM %s_copy", w.control)
	return s.statement(comment)
}

func (w tableWriter) dropShadows(s *script) { s.call("drop_shadows", strconv.Itoa(w.earlierShadows+1)) }
