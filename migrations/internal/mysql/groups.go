package mysql

import "slices"

// group is tables that must be copied together, because their cascades form a cycle, or else one table.
// Groups are copied parents first, so a cascade from outside a group finds every row that it should.
type group struct {
	tables []*table
	// cyclic means that a row can be copied before its parent, and so miss a cascade.
	cyclic bool
	// drifts means that a cascade can move a row that is not copied yet to behind the copy's cursor.
	drifts bool
}

func (g group) needsRepair() bool { return g.cyclic || g.drifts }

// groupTables orders tables by the foreign keys that act. The others are left off the shadows until the copy
// is over, so they make no cycle.
func groupTables(tables []*table) []group {
	ancestors := map[*table]map[*table]bool{}
	for _, t := range tables {
		ancestors[t] = map[*table]bool{}
		addAncestors(ancestors[t], t, tables)
	}
	var groups []group
	placed := map[*table]bool{}
	for _, t := range tables {
		if placed[t] {
			continue
		}
		g := group{cyclic: ancestors[t][t]}
		for _, other := range tables {
			if other == t || ancestors[t][other] && ancestors[other][t] {
				g.tables, g.drifts, placed[other] = append(g.tables, other), g.drifts || other.cursorCascades(), true
			}
		}
		groups = append(groups, g)
	}
	// Counting itself, a table has more ancestors than any ancestor outside its group has.
	for _, t := range tables {
		ancestors[t][t] = true
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return len(ancestors[a.tables[0]]) - len(ancestors[b.tables[0]])
	})
	return groups
}

func addAncestors(found map[*table]bool, t *table, among []*table) {
	for _, k := range t.foreignKeys {
		i := slices.IndexFunc(among, func(parent *table) bool { return k.database == "" && parent.name == k.parent })
		if i >= 0 && k.acts() && !found[among[i]] {
			found[among[i]] = true
			addAncestors(found, among[i], among)
		}
	}
}

func (t *table) cursorCascades() bool {
	_, cursor := t.walkingKey()
	return slices.ContainsFunc(t.foreignKeys, func(k foreignKey) bool {
		return k.onUpdate == "CASCADE" &&
			slices.ContainsFunc(cursor, func(c column) bool { return slices.Contains(k.columns, c.name) })
	})
}

// orderedTypes are those whose comparisons agree with their order in an index, and whose values come back
// unchanged from a checkpoint's text. ENUM, SET, BIT and FLOAT fail one or the other.
var orderedTypes = []string{
	"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "char", "varchar", "binary", "varbinary",
	"date", "datetime", "timestamp", "time", "uuid", "inet4", "inet6",
}

// walkingKey returns the index that identifies the table's rows, and its leading columns, by which batches are
// cut. There are none if the table has no such index.
func (t *table) walkingKey() (best index, cursor []column) {
	for _, x := range t.indexes {
		mayRepeat := func(p indexPart) bool { return p.column == "" || t.column(p.column).nullable }
		if !x.unique || !x.btree || !x.inUse || slices.ContainsFunc(x.parts, mayRepeat) {
			continue
		}
		var leading []column
		for _, part := range x.parts {
			c := t.column(part.column)
			if part.prefix > 0 || part.descending != x.parts[0].descending || !slices.Contains(orderedTypes, c.dataType) {
				break
			}
			leading = append(leading, c)
		}
		if len(leading) > 0 && (cursor == nil || x.name == "PRIMARY") {
			best, cursor = x, leading
		}
	}
	return best, cursor
}
