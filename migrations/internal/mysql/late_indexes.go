package mysql

import (
	"slices"
	"strings"
)

// lateIndex is one that a shadow can do without until its rows are there. Building it from sorted rows is far quicker
// than inserting them, above all once it outgrows memory. Whether it is left out is decided on each server, by
// sql/indexes.sql.
type lateIndex struct{ Name, Quoted, Clause string }

// lateIndexes takes only the table's last indexes, since one that is added again goes to the end.
func (b *builder) lateIndexes(t *table) []lateIndex {
	// Some servers cannot add an index online beside these, and SHOW CREATE TABLE lists some of them out of order.
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.expression != "" }) ||
		slices.ContainsFunc(t.indexes, func(x index) bool { return !x.btree || x.hasExpression() }) {
		return nil
	}
	var late []lateIndex
	for _, key := range slices.Backward(t.definition.plainKeys) {
		i := slices.IndexFunc(t.indexes, func(x index) bool { return x.name == key.name })
		// The server prints some characters of a comment as question marks.
		if i < 0 || b.mayBeNeeded(t, t.indexes[i]) || strings.Contains(key.clause, "?") {
			break
		}
		late = slices.Insert(late, 0, lateIndex{key.name, quote(key.name), key.clause})
	}
	return late
}

func (x index) hasExpression() bool {
	return slices.ContainsFunc(x.parts, func(p indexPart) bool { return p.column == "" })
}

// mayBeNeeded reports whether x may serve the counter, or either end of a foreign key that the shadows have during
// the copy.
func (b *builder) mayBeNeeded(t *table, x index) bool {
	leads := func(columns []string) bool { return strings.EqualFold(columns[0], x.parts[0].column) }
	return t.column(x.parts[0].column).autoIncrement || slices.ContainsFunc(b.rebuilt(), func(child *table) bool {
		return slices.ContainsFunc(child.foreignKeys, func(k foreignKey) bool {
			return k.acts() && (child == t && leads(k.columns) || k.parent == t.name && leads(k.parentColumns))
		})
	})
}
