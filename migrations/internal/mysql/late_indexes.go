package mysql

import (
	"slices"
	"strings"
)

// lateIndexes are those that a shadow can do without until its rows are there. Building one from sorted rows is far
// quicker than inserting them, above all once it outgrows memory. Whether they are left out is decided on each
// server, by sql/indexes.sql.
type lateIndexes struct {
	First       string // the name of one
	Drops, Adds []string
}

// planLateIndexes takes only the table's last indexes, since one that is added again goes to the end.
func (b *builder) planLateIndexes(t *table) lateIndexes {
	// Some servers cannot add an index online beside these, and SHOW CREATE TABLE lists some of them out of order.
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.expression != "" }) ||
		slices.ContainsFunc(t.indexes, func(x index) bool { return !x.btree || x.hasExpression() }) {
		return lateIndexes{}
	}
	var late lateIndexes
	for _, key := range slices.Backward(t.definition.plainKeys) {
		i := slices.IndexFunc(t.indexes, func(x index) bool { return x.name == key.name })
		// The server prints some characters of a comment as question marks.
		if i < 0 || b.mayServeCascade(t, t.indexes[i]) || strings.Contains(key.clause, "?") {
			break
		}
		late.First = key.name
		late.Drops = append(late.Drops, "DROP INDEX "+quote(key.name))
		late.Adds = slices.Insert(late.Adds, 0, "ADD "+key.clause)
	}
	return late
}

func (x index) hasExpression() bool {
	return slices.ContainsFunc(x.parts, func(p indexPart) bool { return p.column == "" })
}

// mayServeCascade reports whether either end of a foreign key that the shadows have during the copy may need x.
func (b *builder) mayServeCascade(t *table, x index) bool {
	leads := func(columns []string) bool { return strings.EqualFold(columns[0], x.parts[0].column) }
	return slices.ContainsFunc(b.rebuilt(), func(child *table) bool {
		return slices.ContainsFunc(child.foreignKeys, func(k foreignKey) bool {
			return k.acts() && (child == t && leads(k.columns) || k.parent == t.name && leads(k.parentColumns))
		})
	})
}
