package ordersql

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keyset"
)

// kind is how a column's values travel on MySQL and MariaDB, which would compare a number with text as floats.
// PostgreSQL reads text as the type of the column beside it, and SQLite's values say their own types.
type kind int

const (
	text kind = iota
	exactNumber
	float
	date
	timeOfDay
	binary
)

// KeepsOneOffset is a query for MySQL and MariaDB. It is false if the session's time zone has summer time. Its FROM
// keeps vtgate from working it out by itself, which Vitess 24 cannot do.
const KeepsOneOffset = `SELECT UNIX_TIMESTAMP(MAKEDATE(YEAR(NOW()), 182)) - UNIX_TIMESTAMP(MAKEDATE(YEAR(NOW()), 1))
	= 181 * 86400 FROM (SELECT 1) AS one`

// NeedsTypes reports whether [Order.LearnTypes] must be called.
func (o *Order) NeedsTypes() bool {
	return o.engine.Capabilities().ComparesLoosely && len(o.columns) > 0
}

// LearnTypes takes the types that the server gave for [Order.Columns]. keepsOneOffset runs [KeepsOneOffset].
func (o *Order) LearnTypes(can *dialect.Capabilities, types []*sql.ColumnType, keepsOneOffset func() (bool, error)) error {
	for i := range o.columns {
		c := &o.columns[i]
		switch name := strings.TrimPrefix(types[i].DatabaseTypeName(), "UNSIGNED "); name {
		case "CHAR", "VARCHAR", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT":
			c.kind = text
		case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "DECIMAL", "YEAR":
			c.kind = exactNumber
		case "ENUM", "SET", "BIT": // they sort as numbers, and would compare as text
			c.kind, c.sql = exactNumber, "CAST("+c.sql+" AS UNSIGNED)"
		case "FLOAT", "DOUBLE":
			c.kind = float
			if name == "FLOAT" && can.Keyspaces { // vtgate would merge the shards' rows by the six digits that it prints
				c.sql = "CAST(" + c.sql + " AS DOUBLE)"
			}
		case "DATE", "DATETIME":
			c.kind = date
		case "TIMESTAMP":
			oneOffset, err := keepsOneOffset()
			if err != nil {
				return err
			}
			c.kind = date
			if !oneOffset { // an hour comes twice each autumn, so local times are out of order
				c.kind, c.sql = exactNumber, "UNIX_TIMESTAMP("+c.sql+")"
			}
		case "TIME":
			c.kind = timeOfDay
		case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
			c.kind = binary
		default:
			return fmt.Errorf("%w: %s has the type %s, which has no order to page by; sort by a generated column",
				keyset.ErrInvalidQuery, c.sql, name)
		}
	}
	return nil
}

// asText returns the expression that gives a column's value for a cursor.
func (o *Order) asText(c column) string {
	switch {
	case o.engine == dialect.Postgres:
		return "CAST(" + c.sql + " AS text)"
	case o.engine == dialect.SQLite:
		return "nullif(quote(" + c.sql + "), 'NULL')"
	case c.kind == float: // a FLOAT prints only six digits
		return "CAST(CAST(" + c.sql + " AS DOUBLE) AS CHAR)"
	case c.kind == binary:
		return "HEX(" + c.sql + ")"
	}
	return "CAST(" + c.sql + " AS CHAR)"
}

// parameter binds a value that asText gave, and returns the expression that stands for it.
func (o *Order) parameter(c column, value keyset.Value, bind Bind) string {
	switch {
	case !value.Valid:
		return "NULL"
	case o.engine == dialect.SQLite:
		return bind(fromSQLiteLiteral(value.String))
	}
	marker := bind(value.String)
	switch c.kind {
	case exactNumber:
		const maxScale = 38
		_, fraction, _ := strings.Cut(value.String, ".")
		return fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", marker, min(len(fraction), maxScale))
	case float:
		return "CAST(" + marker + " AS DOUBLE)"
	case timeOfDay: // MySQL would take a bare parameter for a time of day, and wrap it at 24 hours
		return "CAST(CONCAT(" + marker + ") AS TIME(6))"
	case binary:
		return "UNHEX(" + marker + ")"
	case text, date:
	}
	return marker
}

// fromSQLiteLiteral reads the result of quote(), so that it can be bound and need not be pasted.
func fromSQLiteLiteral(literal string) any {
	if inner, isText := strings.CutPrefix(literal, "'"); isText {
		return strings.ReplaceAll(strings.TrimSuffix(inner, "'"), "''", "'")
	}
	if inner, isBlob := strings.CutPrefix(literal, "X'"); isBlob {
		blob, _ := hex.DecodeString(strings.TrimSuffix(inner, "'")) // only a forged cursor has other digits
		return blob
	}
	if whole, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return whole
	}
	number, _ := strconv.ParseFloat(literal, 64) // infinity is written 9.0e+999, which reads as it with an error
	return number
}
