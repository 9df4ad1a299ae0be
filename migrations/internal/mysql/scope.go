package mysql

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// A plain ALTER of this much takes a few tenths of a second.
const (
	briefRows  = 20_000
	briefBytes = 16 << 20
)

// scope is what a request comes to in one catalog.
type scope struct {
	database  *database
	request   plan.Request
	selection keygraph.Selection

	widened  map[*table][]string // in column order
	switched []key
	// rounds holds the tables that each pass of the chosen strategy gives a shadow.
	rounds [][]*table
}

// key is a column that gets a trigger at the switch.
type key struct {
	table  *table
	column string
	family keygraph.Family
	// replaces is the trigger of the other mode, which an earlier migration left.
	replaces string
}

func newScope(c *database, request plan.Request) (*scope, error) {
	selection := request.Selection
	for _, member := range selection.Members() {
		if c.table(member.Table.Table) == nil {
			return nil, refusal.Problem{Object: "the schema", Cause: "changed while it was being read", Remedy: "plan again"}
		}
	}
	if err := c.passOverServersKeys(&selection); err != nil {
		return nil, err
	}
	s := &scope{database: c, request: request, selection: selection, widened: map[*table][]string{}}
	members := selection.Members()
	for _, t := range c.tables {
		for _, col := range t.columns {
			if !col.wide() && slices.Contains(members, catalog.ColumnName{Table: catalog.Name{Table: t.name}, Column: col.name}) {
				s.widened[t] = append(s.widened[t], col.name)
			}
		}
	}
	for _, family := range selection.Families {
		if family.WidenOnly {
			continue
		}
		k := key{table: c.table(family.Key.Table.Table), column: family.Key.Column, family: family}
		existing, exists := k.table.keyTrigger(k.column)
		if k.replaces = existing.name; !request.WidenOnly && (!exists || existing.requiresID() != request.RequireIDs) {
			s.switched = append(s.switched, k)
		}
	}
	return s, nil
}

// passOverServersKeys refuses a table that was named and whose key is the server's own, and says so of the others.
func (c *database) passOverServersKeys(selection *keygraph.Selection) error {
	problem := func(t *table) refusal.Problem {
		return refusal.Problem{
			Object: t.String(), Cause: "has no counter but my_row_id, the invisible key that the server gave it",
			Remedy: "give it a key of your own first: ALTER TABLE " + t.quoted() + " DROP my_row_id, ADD PRIMARY KEY (...)",
		}
	}
	var problems refusal.Problems
	for _, family := range selection.Families {
		if t := c.table(family.Key.Table.Table); t.column(family.Key.Column).isServersKey() {
			problems = append(problems, problem(t))
		}
	}
	for _, t := range c.tables {
		i := slices.IndexFunc(selection.Skipped, func(p refusal.Problem) bool { return p.Object == t.String() })
		if i >= 0 && slices.ContainsFunc(t.columns, column.isServersKey) {
			selection.Skipped[i] = problem(t)
		}
	}
	return problems.Err()
}

// namedChecks returns the checks whose names a shadow cannot share, and that a rename does not carry over.
func (s *scope) namedChecks(t *table) []check {
	return slices.DeleteFunc(slices.Clone(t.definition.checks), func(c check) bool {
		return s.database.product == dialect.MariaDB || strings.HasPrefix(c.name, t.name+checkInfix)
	})
}

func (s *scope) widens(t *table, column string) bool { return slices.Contains(s.widened[t], column) }

func (s *scope) switches(t *table, column string) bool {
	return slices.ContainsFunc(s.switched, func(k key) bool { return k.table == t && k.column == column })
}

func (s *scope) hasKey(t *table) bool {
	return slices.ContainsFunc(s.switched, func(k key) bool { return k.table == t })
}

func (s *scope) tablesWhere(keep func(*table) bool) []*table {
	return slices.DeleteFunc(slices.Clone(s.database.tables), func(t *table) bool { return !keep(t) })
}

// altered returns the tables that have a column to widen.
func (s *scope) altered() []*table {
	return s.tablesWhere(func(t *table) bool { return len(s.widened[t]) > 0 })
}

// rebuilt returns the tables that get a shadow.
func (s *scope) rebuilt() []*table {
	if len(s.rounds) == 0 {
		return nil
	}
	return s.rounds[0]
}

// drawingOutsideInnoDB returns the tables of other engines that will draw IDs from the generator.
func (s *scope) drawingOutsideInnoDB() []*table {
	return s.tablesWhere(func(t *table) bool { return s.hasKey(t) && !s.request.RequireIDs && !t.isInnoDB() })
}

// copiesForeignKeys reports whether any shadow has a foreign key to another, or to itself.
func (s *scope) copiesForeignKeys() bool {
	rebuilt := s.rebuilt()
	return slices.ContainsFunc(rebuilt, func(t *table) bool {
		return slices.ContainsFunc(t.foreignKeys, func(k foreignKey) bool {
			return k.database == "" && slices.Contains(rebuilt, s.database.table(k.parent))
		})
	})
}

// changed returns the tables that the decided plan changes.
func (s *scope) changed() []*table {
	return s.tablesWhere(func(t *table) bool {
		return len(s.widened[t]) > 0 || s.hasKey(t) || slices.Contains(s.rebuilt(), t)
	})
}

// touched returns the tables that either strategy might change.
func (s *scope) touched() []*table {
	shadowed := s.withChildren(s.altered())
	return s.tablesWhere(func(t *table) bool { return s.hasKey(t) || slices.Contains(shadowed, t) })
}

// withChildren adds every table that points at one of the tables, directly or not. A foreign key follows its
// parent through a rename, so only a child that is exchanged in the same statement is never without one.
func (s *scope) withChildren(tables []*table) []*table {
	in := map[string]bool{}
	for _, t := range tables {
		in[t.name] = true
	}
	for grew := true; grew; {
		grew = false
		for _, t := range s.database.tables {
			pointsIn := func(k foreignKey) bool { return k.database == "" && in[k.parent] }
			if !in[t.name] && slices.ContainsFunc(t.foreignKeys, pointsIn) {
				in[t.name], grew = true, true
			}
		}
	}
	return s.tablesWhere(func(t *table) bool { return in[t.name] })
}

// widenedForeignKeys returns the keys that a plain ALTER would have to drop first.
func (s *scope) widenedForeignKeys() []foreignKey {
	var keys []foreignKey
	for _, t := range s.altered() {
		for _, k := range t.foreignKeys {
			if slices.ContainsFunc(k.columns, func(c string) bool { return s.widens(t, c) }) {
				keys = append(keys, k)
			}
		}
	}
	return keys
}
