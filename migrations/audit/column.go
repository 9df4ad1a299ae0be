package audit

import (
	"fmt"
	"math"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/inventory"
)

// class is what a column's type means for an ID.
type class int

const (
	otherClass class = iota
	integerClass
	floatClass
	textClass
	binaryClass // including the UUID types
)

func classOf(engine dialect.Engine, column *inventory.Column) class {
	if engine == dialect.SQLite {
		return sqliteClass(column.Type)
	}
	switch column.Type {
	case "int2", "int4", "int8", "tinyint", "smallint", "mediumint", "int", "bigint":
		return integerClass
	case "numeric", "decimal":
		if column.Scale == 0 {
			return integerClass
		}
	case "float4", "float8", "float", "double":
		return floatClass
	case "text", "varchar", "bpchar", "citext", "char", "tinytext", "mediumtext", "longtext":
		return textClass
	case "uuid", "bytea", "binary", "varbinary":
		return binaryClass
	}
	return otherClass
}

// sqliteClass follows SQLite's rules of affinity. A column of no particular type may hold a UUID.
func sqliteClass(declared string) class {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("int"):
		return integerClass
	case has("char") || has("clob") || has("text"):
		return textClass
	case has("real") || has("floa") || has("doub"): //nolint:misspell // as SQLite has it
		return floatClass
	}
	return binaryClass
}

// capacity is the highest value of an integer column.
func capacity(engine dialect.Engine, column *inventory.Column) uint64 {
	if engine == dialect.SQLite {
		return math.MaxInt64
	}
	bits := 64
	switch column.Type {
	case "tinyint":
		bits = 8
	case "int2", "smallint":
		bits = 16
	case "mediumint":
		bits = 24
	case "int4", "int":
		bits = 32
	case "numeric", "decimal":
		if column.Precision == 0 || column.Precision > 19 {
			return math.MaxUint64
		}
		return uint64(math.Pow10(int(column.Precision))) - 1
	}
	if !strings.Contains(column.Declared, "unsigned") {
		bits--
	}
	return math.MaxUint64 >> (64 - bits)
}

// exactUpTo is the highest integer below which a floating-point column rounds none.
func exactUpTo(engine dialect.Engine, column *inventory.Column) float64 {
	if engine != dialect.SQLite && (column.Type == "float4" || column.Type == "float") {
		return 1 << 24
	}
	return 1 << 53
}

// bytesMark begins a value that is bytes in hexadecimal rather than text.
const bytesMark = "x'"

// valueSQL gives a column of the table t as text, in a type and collation that any two columns share.
// Past 100 characters nothing is an ID.
func valueSQL(engine dialect.Engine, column *inventory.Column) string {
	name, binary := "t."+engine.Quote(column.Name), classOf(engine, column) == binaryClass
	mark := engine.Literal(bytesMark)
	switch {
	case engine == dialect.SQLite:
		return fmt.Sprintf("substr(iif(typeof(%s) = 'blob', %s || lower(hex(%[1]s)), %[1]s), 1, 100)", name, mark)
	case engine == dialect.Postgres && column.Type == "uuid":
		name = fmt.Sprintf("%s || replace(%s::text, '-', '')", mark, name)
	case engine == dialect.Postgres && binary:
		name = fmt.Sprintf("%s || encode(%s, 'hex')", mark, name)
	case column.Type == "uuid":
		name = fmt.Sprintf("CONCAT(%s, REPLACE(%s, '-', ''))", mark, name)
	case binary:
		name = fmt.Sprintf("CONCAT(%s, LOWER(HEX(%s)))", mark, name)
	}
	if engine == dialect.Postgres {
		return "left((" + name + `)::text, 100) COLLATE "C"`
	}
	return "CAST(LEFT(" + name + ", 100) AS CHAR)"
}

// selectValues reads up to limit values of a column, in the order of the table's key if it has one.
func selectValues(engine dialect.Engine, from place, where string, descending bool, limit int64) string {
	query := "SELECT " + valueSQL(engine, from.column) + " AS v FROM " + from.table.From + " AS t"
	if where != "" {
		query += " WHERE " + where
	}
	if len(from.table.Key) > 0 {
		if query += " ORDER BY t." + engine.Quote(from.table.Key[0].Name); descending {
			query += " DESC"
		}
	}
	return fmt.Sprintf("%s LIMIT %d", query, limit)
}

// bothEnds reads a column from the rows with the lowest and the highest primary keys, or from any rows if
// there is no key. The two ends of a small table overlap.
func bothEnds(engine dialect.Engine, from place, each int64) string {
	end := func(descending bool) string {
		return "SELECT v FROM (" + selectValues(engine, from, "", descending, each) + ") AS sample WHERE v IS NOT NULL"
	}
	if len(from.table.Key) == 0 {
		return end(false)
	}
	return end(false) + " UNION ALL " + end(true)
}
