package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// shadow is one table's rebuilding, as the templates need it. Columns and tables are quoted, except for Name and Index.
type shadow struct {
	table *table

	Number                int
	Name                  string
	Original, Shadow, Old string
	Cyclic                bool
	pointsOutside         bool

	// Index identifies the rows, and Key has its columns. Batches are cut by the first CursorLength of them.
	Index        string
	Key          []string
	CursorLength int
	Stored       []string
	Written      []string // the terms which say that the row o is the one in NEW, where that is in doubt

	Alterations      [][]string // the clauses of each ALTER TABLE that the empty shadow needs
	Late             []lateIndex
	LooseKeys        []string
	Tighten, Restore rekeying
	OldKeys          *oldKeys // nil if it has no foreign key
	CounterLimit     uint64   // see [scope.counterLimit]
	Referrers        []referrer
	Histograms       []string
}

func (b *builder) newShadow(t *table, number int) *shadow {
	walked, cursor := t.walkingKey()
	s := &shadow{
		table: t, Number: number, Name: t.name, Original: quote(t.name),
		Shadow: b.own("new", number) + "_" + slug(t.name), Old: b.own("old", number) + "_" + slug(t.name),
		Index: walked.name, CursorLength: len(cursor), Late: b.lateIndexes(t), CounterLimit: b.counterLimit(t),
	}
	if b.Reversible() { // it is the new table before the swap, and the old one after
		s.Shadow = b.own("alt", number) + "_" + slug(t.name)
	}
	for _, c := range t.columns {
		if c.expression == "" {
			s.Stored = append(s.Stored, quote(c.name))
		}
		if c.autoUpdated || b.database.product == dialect.MariaDB && c.expression == "" {
			s.Written = append(s.Written, c.wasWritten())
		}
	}
	for _, part := range walked.parts {
		s.Key = append(s.Key, quote(part.column))
	}
	s.Histograms = t.histogramStatements(s.Shadow)
	return s
}

func (t *table) histogramStatements(quotedTable string) []string {
	return mapped(t.histograms, func(h histogram) string {
		return fmt.Sprintf("ANALYZE TABLE %s UPDATE HISTOGRAM ON %s WITH %d BUCKETS",
			quotedTable, quote(h.column), h.buckets)
	})
}

// widenClauses returns the ALTER TABLE clauses that widen a table's columns.
func (b *builder) widenClauses(t *table) []string { return b.modifyClauses(t, column.widenedType) }

func (b *builder) modifyClauses(t *table, typeOf func(column) string) []string {
	return mapped(b.widened[t], func(name string) string {
		return strings.TrimSpace("MODIFY " + quote(name) + " " + typeOf(t.column(name)) + " " + t.definition.attributes[name])
	})
}

// pinIndexes returns clauses that make the table's indexes the user's own. The server would rebuild, rename and
// move one that it made for a foreign key, each time that the key is added.
func pinIndexes(t *table) []string {
	var clauses []string
	for _, x := range t.indexes {
		if len(t.foreignKeys) > 0 && !x.unique && x.btree {
			clauses = append(clauses, "RENAME INDEX "+quote(x.name)+" TO "+quote(x.name))
		}
	}
	return clauses
}

// alter plans what the empty shadow needs. In the first round its columns are widened.
func (b *builder) alter(s *shadow, firstRound bool) {
	t := s.table
	var drops, adds, widening []string
	if b.database.product == dialect.MySQL { // where CREATE TABLE LIKE numbers the checks afresh
		for i, c := range t.definition.checks {
			name := c.name
			if suffix, followsTable := strings.CutPrefix(name, t.name+checkInfix); followsTable {
				name = s.Shadow + checkInfix + suffix
			} else if firstRound {
				name = fmt.Sprintf("%s_%d", b.own("check", s.Number), i+1)
			}
			drops = append(drops, fmt.Sprintf("DROP CHECK %s%s%d", s.Shadow, checkInfix, i+1))
			adds = append(adds, "ADD CONSTRAINT "+quote(name)+" "+c.clause)
		}
	}
	if firstRound {
		widening = b.widenClauses(t)
	}
	s.Alterations = slices.DeleteFunc([][]string{append(pinIndexes(t), drops...), append(widening, adds...)},
		func(clauses []string) bool { return len(clauses) == 0 })
}

// Insert writes a trigger's row, OLD or NEW, to the shadow. It names the columns only if some must be passed over or
// would be.
func (s *shadow) Insert(row string) string {
	columns := ""
	if slices.ContainsFunc(s.table.columns, func(c column) bool { return c.expression != "" || c.invisible }) {
		columns = " (" + wrap(s.Stored, ", ") + ")"
	}
	return fmt.Sprintf("INSERT INTO %s%s VALUES (\n        %s)", s.Shadow, columns, each(row+".$", ", ", s.Stored))
}

// exactTypes are those whose equality tells any two values apart. Others are compared as bytes.
var exactTypes = []string{
	"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double", "bit", "date", "datetime",
	"timestamp", "time", "year", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob",
}

// Hashable reports whether a batch and its shadow can be compared by a hash join. Keys must be integers, which no
// collation makes equal to others, and rows small enough for a buffer.
func (s *shadow) Hashable() bool {
	return s.CursorLength == len(s.Key) && !slices.ContainsFunc(s.table.columns, func(c column) bool {
		return !c.inRow() || slices.Contains(s.Key, quote(c.name)) && !isIntegerType(c.dataType)
	})
}

// wasWritten compares the column in the row o and in NEW. Only MariaDB needs that for other types than times.
func (c column) wasWritten() string {
	form := "CAST(o.$ AS BINARY) <=> CAST(NEW.$ AS BINARY)"
	switch {
	case slices.Contains(exactTypes, c.dataType):
		form = "o.$ <=> NEW.$"
	case c.dataType == "enum": // the error value reads as '', and so may a member
		form = "o.$ + 0 <=> NEW.$ + 0"
	case strings.HasSuffix(c.dataType, "char"), strings.HasSuffix(c.dataType, "text"):
		form = "BINARY o.$ <=> NEW.$"
	}
	return strings.ReplaceAll(form, "$", quote(c.name))
}
