package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/keygraph"
	"github.com/snowkey-go/snowkey/internal/refusal"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
)

// Scope is some columns that change, and everything that must be made again because they do.
type Scope struct {
	*source
	// replaces means that the tables are replaced whole, and so lose what depends on any part of them.
	replaces bool

	tables      []*table
	homes       map[string]*table     // by the name of each relation in their trees
	remade      []*pgcatalog.Relation // views and functions, each after those that it uses
	indexes     []on[pgcatalog.Index] // of tables, each before its partitions'
	foreignKeys []on[pgcatalog.Constraint]
	checks      []on[pgcatalog.Constraint]
	statistics  []on[pgcatalog.Statistics]
	policies    []on[pgcatalog.Policy]
	rules       []on[pgcatalog.Rule]
	triggers    []on[pgcatalog.Trigger]
	referenced  []string // the tables that those foreign keys point to
	problems    refusal.Problems
	// finished has each view and function that remake has met, and says whether it is done with it.
	finished map[string]bool
}

// source is what every scope of one plan draws on.
type source struct {
	request   plan.Request
	selection keygraph.Selection
	sqlNames  map[catalog.Name]string
	facts     pgcatalog.Facts
	consulted map[string]bool // the relations that any scope has asked for
	// amended stands in for the facts of the relations whose widened columns have domains.
	amended map[string]*pgcatalog.Relation
}

// on is something with the relation that it is on.
type on[T any] struct {
	relation *pgcatalog.Relation
	it       T
}

// NewScope follows the selection through the facts. Call it with none, and again with the facts that it is
// [Scope.Missing], until there are no more.
func NewScope(request plan.Request, sqlNames map[catalog.Name]string, facts pgcatalog.Facts) *Scope {
	from := &source{request, request.Selection, sqlNames, facts, map[string]bool{}, map[string]*pgcatalog.Relation{}}
	for _, t := range from.changingTables() {
		for _, r := range t.tree {
			if len(t.domainColumns()) > 0 {
				from.amended[r.Name] = t.withDomainRules(r)
			}
		}
	}
	tables := from.changingTables()
	from.scope(tables, true) // which consults whatever any strategy will
	return from.scope(tables, false)
}

func (from *source) scope(tables []*table, replaces bool) *Scope {
	s := &Scope{source: from, replaces: replaces, tables: tables, homes: map[string]*table{}, finished: map[string]bool{}}
	for _, t := range tables {
		for _, r := range t.tree {
			s.homes[r.Name] = t
		}
		for _, name := range slices.Concat(s.sequences(t), t.Parents) {
			s.relation(name)
		}
	}
	for _, t := range s.widenedTables() {
		for _, r := range t.tree {
			s.collect(t, r)
		}
	}
	slices.Reverse(s.remade)
	s.collectForeignKeys()
	return s
}

// Relations returns all that the scope consulted.
func (from *source) Relations() []string { return slices.Sorted(maps.Keys(from.consulted)) }

// Missing returns those of them whose facts it lacked.
func (from *source) Missing() []string {
	return slices.DeleteFunc(from.Relations(), func(name string) bool { return from.facts.Relations[name] != nil })
}

// relation returns a relation's facts, which are empty if they have not been read yet.
func (from *source) relation(name string) *pgcatalog.Relation {
	from.consulted[name] = true
	if r := cmp.Or(from.amended[name], from.facts.Relations[name]); r != nil {
		return r
	}
	return &pgcatalog.Relation{Name: name}
}

// loses reports whether an object on the columns of a table must be made again.
func (s *Scope) loses(t *table, columns []string) bool {
	return s.replaces && len(t.widened) > 0 || t.uses(columns)
}

// sequences returns those that fill, or belong to, the columns that change, and any others that a replaced table owns.
func (s *Scope) sequences(t *table) []string {
	var names []string
	for _, name := range t.changed() {
		names = appendNew(names, columnSequences(t.Column(name))...)
	}
	for _, r := range t.tree {
		for _, c := range r.Columns {
			if s.loses(t, nil) {
				names = appendNew(names, c.OwnedSequences...)
			}
		}
	}
	return names
}

func columnSequences(c pgcatalog.Column) []string {
	return appendNew(slices.Clone(c.OwnedSequences), c.DefaultSequences...)
}

func (s *Scope) widenedTables() []*table {
	return slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return len(t.widened) == 0 })
}

func (s *Scope) switchedTables() []*table {
	return slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return t.key == "" })
}

// views returns those that are made again, each after those that it reads.
func (s *Scope) views() []*pgcatalog.Relation {
	return slices.DeleteFunc(slices.Clone(s.remade), isRoutine)
}

func isRoutine(r *pgcatalog.Relation) bool { return r.Kind == pgcatalog.Routine }

// tableOf returns the changing table that a relation is, or is a partition of. It is empty for any other.
func (s *Scope) tableOf(relation string) *table { return cmp.Or(s.homes[relation], &table{}) }

// appendNew appends the items that are neither in the list nor zero.
func appendNew[T comparable](list []T, items ...T) []T {
	var zero T
	for _, item := range items {
		if item != zero && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
