package mysql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// narrowColumn is a widened column with the values that it could hold before.
type narrowColumn struct {
	Table, Column   string
	Lowest, Highest int64
	InInnoDB        bool
	Naming          string // the arguments of a CONCAT that names a row
}

func (s *scope) narrowColumns() (columns []narrowColumn) {
	for _, t := range s.altered() {
		for _, name := range s.widened[t] {
			lowest, highest := t.column(name).limits()
			columns = append(columns, narrowColumn{t.name, name, lowest, highest, t.isInnoDB(), t.rowNaming(name)})
		}
	}
	return columns
}

// limits is for an integer column that is not wide.
func (c column) limits() (lowest, highest int64) {
	values := int64(1) << (8 * fixedBytes[c.dataType])
	if strings.Contains(c.fullType, "unsigned") {
		return 0, values - 1
	}
	return -values / 2, values/2 - 1
}

// rowNaming names a row by its key or, if the table has none, by one column.
func (t *table) rowNaming(otherwise string) string {
	names := []string{otherwise}
	if x, cursor := t.walkingKey(); cursor != nil {
		names = mapped(x.parts, func(p indexPart) string { return p.column })
	}
	return strings.Join(mapped(names, func(name string) string {
		value := "CONVERT(" + quote(name) + " USING utf8mb4)"
		if dataType := t.column(name).dataType; strings.HasSuffix(dataType, "binary") || strings.HasSuffix(dataType, "blob") {
			value = "HEX(" + quote(name) + ")"
		}
		return literal(name+"=") + ", " + value
	}), ", ', ', ")
}

// counterLimit is the highest that the table's counter could be before the swap, or 0 if it has none.
func (s *scope) counterLimit(t *table) uint64 {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.autoIncrement })
	if i < 0 {
		return 0
	}
	if !s.widens(t, t.columns[i].name) {
		return math.MaxUint64
	}
	_, highest := t.columns[i].limits()
	return uint64(highest)
}

// narrowBack is the Down of a blocking swap in a reversible plan.
func (b *builder) narrowBack(data alteration) []plan.Statement {
	data.Narrows = true
	data.Statements, data.Unlocked = b.alterStatements(func(t *table) []string {
		return b.modifyClauses(t, func(c column) string { return c.fullType })
	})
	for _, t := range b.altered() {
		data.Tables = append(data.Tables, t.name)
		if limit := b.counterLimit(t); limit > 0 {
			lower := fmt.Sprintf("CALL %s(%s, %d)", b.own("lower_counter"), literal(t.name), limit)
			if t.isInnoDB() {
				data.Statements = slices.Insert(data.Statements, 0, lower)
			} else {
				data.Unlocked = slices.Insert(data.Unlocked, 0, lower)
			}
		}
	}

	s := b.goBack(data.Step)
	s.defineRefuseMisfits(data.Step)
	s.define("", "may_narrow", "resumed BOOL, unlocked BOOL", b.Render("may narrow", data))
	s.share("", "lower_counter", "wanted "+nameParameter, "highest BIGINT UNSIGNED")
	s.define("", "end_narrowing", "", b.Render("end_narrowing", data))
	s.defineAlter(data)
	s.run("A first look, with no lock.", "begin_narrowing", data)
	s.alter(data, b.own("kept"))
	s.call("", "end_narrowing")
	return s.statements
}
