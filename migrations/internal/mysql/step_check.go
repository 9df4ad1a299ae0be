package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// namedColumn is a column as the templates need it. Neither name is quoted.
type namedColumn struct{ Table, Column string }

func (b *builder) checkStep() plan.Step {
	s := b.newScript()
	s.provideLock()
	s.call("", "lock")
	if b.database.product == dialect.MariaDB {
		s.add("With this on, the server overlooks the IF NOT EXISTS below.", "SET SESSION sql_if_exists = 0")
	}
	s.add("Where the migration stands, and how hard it may press. It stays as a record.", b.Render("control table", nil))
	s.provideHelpers()
	s.define("Hashes a table's definition, whose text depends on this procedure's sql_mode.", "fingerprint",
		"wanted "+nameParameter+", OUT outline_hash BIGINT, OUT detail_hash BIGINT, OUT bare_hash BIGINT", b.Render("fingerprint", nil))
	s.share("", "expect_table", "wanted "+nameParameter, "planned BIGINT")
	s.defineAsPlanned(asPlanned, b.changed(), b.rebuilt(), true)
	if b.Reversible() {
		s.provideReversal()
	}

	data := struct {
		Counts   []string
		MaxRows  int
		Switches bool
		// NeedsInnoDBCascades means that the mirrors were written for a server on which InnoDB applies foreign keys.
		NeedsInnoDBCascades bool
	}{
		Counts: b.widening.counts, MaxRows: briefRows, Switches: len(b.switched) > 0,
		NeedsInnoDBCascades: b.database.product == dialect.MySQL && !b.database.server.cascadesOutsideInnoDB &&
			b.copiesForeignKeys(),
	}
	if data.Switches {
		s.defineReadyToSwitch()
	}
	s.run("", "check", data)
	s.probe(definers(b.rebuilt()))
	for _, check := range b.widening.checks {
		check(s)
	}
	s.finish(checkStepNumber)
	return plan.Step{
		Phase: plan.Check, Summary: "Check that the schema is the planned one, and that this account may change it.",
		Locks: "none", Up: s.statements,
	}
}

const asPlanned = "as_planned"

// defineAsPlanned defines the procedure that refuses a changed schema. A table that has been swapped already
// can be held only to its outline. Nothing but the tables may point at the rebuilt ones or a widened column.
func (s *script) defineAsPlanned(name string, tables, rebuilt []*table, inDetail bool) {
	type expectation struct {
		Name string
		Hash uint64
	}
	var data struct {
		Tables                           []expectation
		Parents, ParentColumns, Children []string
	}
	for _, t := range tables {
		e := expectation{t.name, t.fingerprint.outline}
		if inDetail {
			e.Hash = t.fingerprint.detail
		}
		data.Tables = append(data.Tables, e)
		data.Children = append(data.Children, literal(t.name))
		if slices.Contains(rebuilt, t) {
			data.Parents = append(data.Parents, literal(t.name))
			continue
		}
		for _, column := range s.widened[t] {
			data.ParentColumns = append(data.ParentColumns, "("+literal(t.name)+", "+literal(column)+")")
		}
	}
	s.define("Refuses a schema that has changed.", name, "before_swap BOOL", s.Render("as planned", data))
}

// probe tries, on a table of its own, each privilege that would otherwise be missed half-way: the account's, and
// those with which the stand-ins for users' triggers will run.
func (s *script) probe(definers []string) {
	accounts := append([]string{"CURRENT_USER"}, mapped(definers, quoteAccount)...)
	table, control := s.own("probe"), s.own(controlTable)
	s.add("Try the privileges on an empty table. The definer of a trigger needs SELECT, UPDATE and TRIGGER on the "+
		"whole database.", "DROP TABLE IF EXISTS "+table)
	s.add("", fmt.Sprintf("CREATE TABLE %s (id TINYINT PRIMARY KEY) ENGINE = InnoDB", table))
	if len(s.rounds) > 0 || len(s.switched) > 0 {
		for i, definer := range accounts {
			s.add("", fmt.Sprintf("CREATE DEFINER = %s TRIGGER %s BEFORE INSERT ON %s FOR EACH ROW\n"+
				"SET NEW.id = (SELECT id FROM %s WHERE id = NEW.id)", definer, s.own("probe", i+1), table, control))
		}
	}
	s.add("", "INSERT INTO "+table+" VALUES (1)")
	s.add("", "DELETE FROM "+table+" WHERE id = 1")
	s.add("", "ALTER TABLE "+table+" ADD FOREIGN KEY (id) REFERENCES "+control+" (id)")
	s.add("", "LOCK TABLES "+table+" WRITE")
	s.add("", "UNLOCK TABLES")
	s.add("", "DROP TABLE "+table)
}

// rehearse widens an empty copy of each table, and gives the copies the foreign keys that the real ALTER drops. That
// must not be the first to fail: by then the keys are gone.
func (b *builder) rehearse(s *script) {
	tables := b.altered()
	var copies []string
	for i := range tables {
		copies = append(copies, b.own("probe", i+1))
	}
	drop := func() {
		s.add("", "SET SESSION foreign_key_checks = 0")
		s.add("", "DROP TABLE IF EXISTS "+strings.Join(copies, ", "))
		s.add("", "SET SESSION foreign_key_checks = 1")
	}
	drop()
	for i, t := range tables {
		s.add("Try the ALTER on an empty copy.", "CREATE TABLE "+copies[i]+" LIKE "+quote(t.name))
		s.add("", "ALTER TABLE "+copies[i]+" "+strings.Join(s.widenClauses(t), ", "))
	}
	copyOf := func(name string) string { return copies[slices.Index(tables, s.database.table(name))] }
	for i, k := range b.widenedForeignKeys() {
		s.add("Make sure that "+display(k.name)+" can be added again.",
			"ALTER TABLE "+copyOf(k.child)+" "+s.addKey(k, s.own("probe_key", i+1), copyOf(k.parent)))
	}
	drop()
}

// undoCheck is the first step's Down. It undoes a half-run second step too, and leaves nothing behind.
func (b *builder) undoCheck() []plan.Statement {
	b.procedures = b.ofFirstPart
	s := b.newScript()
	s.provideLock()
	s.run("", "retreat", b.widening.undoCheck)
	s.drop(b.procedures)
	s.add("", "DROP TABLE IF EXISTS "+b.own(controlTable))
	s.add("", releaseLocks(b.id))
	return s.statements
}
