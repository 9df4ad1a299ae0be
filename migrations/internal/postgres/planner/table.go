package planner

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/sqltext"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgcatalog"
	"github.com/snowkey-go/snowkey/migrations/internal/postgres/pgsql"
)

// table is a table with a column that changes. Each table of an inheritance hierarchy is one by itself.
type table struct {
	*pgcatalog.Relation
	tree    []*pgcatalog.Relation // itself and its partitions, each before its own
	widened []string              // quoted
	key     string                // quoted; empty unless it is switched
}

func (t *table) name() catalog.Name {
	return catalog.Name{Schema: sqltext.Unquote(t.Schema), Table: sqltext.Unquote(pgsql.LastName(t.Name))}
}

// leaves returns the relations that hold the table's rows.
func (t *table) leaves() []*pgcatalog.Relation {
	return slices.DeleteFunc(slices.Clone(t.tree), isPartitioned)
}

// heirs returns the tables that inherit from it, which partitions do not count as.
func (t *table) heirs() []string {
	if isPartitioned(t.Relation) {
		return nil
	}
	return t.Children
}

// changed returns the columns that are widened or switched.
func (t *table) changed() []string { return appendNew(slices.Clone(t.widened), t.key) }

func isPartitioned(r *pgcatalog.Relation) bool { return r.Kind == pgcatalog.PartitionedTable }

func (t *table) uses(columns []string) bool {
	return slices.ContainsFunc(columns, func(c string) bool { return slices.Contains(t.widened, c) })
}

// wideType returns the type that a widened column gets.
func (t *table) wideType(column string) string {
	if t.isArray(column) {
		return "bigint[]"
	}
	return "bigint"
}

func (t *table) isArray(column string) bool { return strings.HasSuffix(t.Column(column).Type, "[]") }

// tableFinder turns the selection's columns into tables.
type tableFinder struct {
	*source
	tables []*table
	byName map[string]*table
}

// changingTables returns the tables that have a column to widen or to switch, each after those that it inherits from.
func (from *source) changingTables() []*table {
	f := &tableFinder{source: from, byName: map[string]*table{}}
	finalSource := catalog.Snowflake
	if from.request.RequireIDs {
		finalSource = catalog.NoSource
	}
	keys := map[catalog.ColumnName]bool{}
	for _, family := range from.selection.Families {
		keys[family.Key] = !family.WidenOnly && !from.request.WidenOnly
	}
	for _, member := range from.selection.Members() {
		column := from.selection.Column(member)
		switches := keys[member] && column.Source != finalSource
		if !column.Narrow() && !switches {
			continue
		}
		t := f.table(from.sqlNames[member.Table])
		for _, c := range t.Columns {
			if sqltext.Unquote(c.Name) == member.Column && column.Narrow() {
				f.widen(t, c.Name)
			}
			if sqltext.Unquote(c.Name) == member.Column && switches {
				f.switchKey(t, c.Name)
			}
		}
	}
	for _, t := range f.tables {
		t.sortWidened()
	}
	slices.SortStableFunc(f.tables, func(a, b *table) int { return from.ancestry(a.Relation) - from.ancestry(b.Relation) })
	return f.tables
}

func (f *tableFinder) table(name string) *table {
	if t := f.byName[name]; t != nil {
		return t
	}
	t := &table{Relation: f.relation(name)}
	for _, part := range f.treeNames(name) {
		t.tree = append(t.tree, f.relation(part))
	}
	slices.SortStableFunc(t.tree, func(a, b *pgcatalog.Relation) int { return f.ancestry(a) - f.ancestry(b) })
	f.byName[name] = t
	f.tables = append(f.tables, t)
	return t
}

// widen takes in every table that shares the column by inheritance, since they must agree on its type.
func (f *tableFinder) widen(t *table, column string) {
	if slices.Contains(t.widened, column) {
		return
	}
	t.widened = append(t.widened, column)
	for _, name := range slices.Concat(t.Parents, t.heirs()) {
		if f.relation(name).Column(column).Name != "" {
			f.widen(f.table(name), column)
		}
	}
}

// switchKey takes in the heirs that are filled in the same way.
func (f *tableFinder) switchKey(t *table, column string) {
	t.key = column
	for _, name := range t.heirs() {
		if c := f.relation(name).Column(column); c.Default != "" && c.Default == t.Column(column).Default {
			f.switchKey(f.table(name), column)
		}
	}
}

// sortWidened keeps the widened columns in their order among themselves.
func (t *table) sortWidened() {
	position := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c pgcatalog.Column) bool { return c.Name == name })
	}
	slices.SortFunc(t.widened, func(a, b string) int { return position(a) - position(b) })
}

// treeNames returns a table and its partitions.
func (from *source) treeNames(name string) []string {
	names := []string{name}
	if r := from.relation(name); isPartitioned(r) {
		for _, child := range r.Children {
			names = append(names, from.treeNames(child)...)
		}
	}
	return names
}

// ancestry is the number of tables above a relation, by partitioning or by inheritance.
func (from *source) ancestry(r *pgcatalog.Relation) (depth int) {
	for _, parent := range r.Parents {
		depth = max(depth, 1+from.ancestry(from.relation(parent)))
	}
	return depth
}
