package mysql

import (
	"slices"
	"strings"

	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
)

// database is one database, as far as a plan depends on it.
type database struct {
	product  dialect.Engine
	tables   []*table
	programs []program
	// foreignChildren are the keys by which other databases' tables point into this one.
	foreignChildren []foreignKey
	// definerGrants holds those of the triggers' definers, where this account can tell them for sure.
	definerGrants map[string]grants
	server        server
	// finished and unfinished hold the IDs of the migrations that the database has met.
	finished, unfinished []string
}

type table struct {
	name, storageEngine string
	versioned           bool
	rows, bytes         int64
	dataBytes           int64 // without its secondary indexes
	columns             []column
	indexes             []index
	foreignKeys         []foreignKey
	triggers            []trigger // in firing order

	// The rest is read only for the tables that a plan touches.
	definition  definition
	fingerprint fingerprint
	histograms  []histogram
	// unprintable names the checks whose text the server cannot print faithfully.
	unprintable []string
	// highest holds the largest value of each key that is to get Snowflakes.
	highest map[string]uint64
	// hasZeroKey means that a row has 0 in such a key.
	hasZeroKey bool
}

type column struct {
	name, dataType, fullType string
	charset, collation       string
	nullable, autoIncrement  bool
	invisible, autoUpdated   bool
	expression               string // of a generated column
	stored                   bool   // likewise
	size                     columnSize
}

type index struct {
	name                       string
	unique, btree, hash, inUse bool
	parts                      []indexPart
}

type indexPart struct {
	column     string // empty for an expression
	prefix     int    // in characters; 0 for the whole column
	descending bool
}

type foreignKey struct {
	name, child, parent    string
	columns, parentColumns []string
	onDelete, onUpdate     string
	// database is that of the other end, if it is not this one.
	database string
}

type trigger struct {
	name, timing, event, definer, body string
	session                            session
	digest                             string // see "trigger digest" in sql/triggers.sql
	// staleCollation means that the database's collation has changed since the trigger was made.
	staleCollation bool
}

// program is a stored routine or an event.
type program struct {
	kind, name, body string
	hidden           bool // this account may not read the body
	narrowSignature  bool
}

type histogram struct {
	column  string
	buckets int
}

// fingerprint holds two hashes of a table's definition. The outline covers only the names of its columns,
// foreign keys and triggers, which a migration does not change.
type fingerprint struct{ outline, detail uint64 }

func (c *database) table(name string) *table {
	if i := slices.IndexFunc(c.tables, func(t *table) bool { return t.name == name }); i >= 0 {
		return c.tables[i]
	}
	return nil
}

// column ignores case, as the server does.
func (t *table) column(name string) column {
	if i := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		return t.columns[i]
	}
	return column{}
}

func (t *table) String() string { return display(t.name) }

func (t *table) columnName(column string) string {
	return catalog.ColumnName{Table: catalog.Name{Table: t.name}, Column: column}.String()
}

func display(name string) string { return catalog.Name{Table: name}.String() }

// wide reports whether the column can hold a Snowflake.
func (c column) wide() bool { return c.dataType == "bigint" }

// widenedType keeps the column's signedness, which the two ends of a foreign key must share, and so the application's
// next child table will expect. ZEROFILL keeps its width too.
func (c column) widenedType() string {
	switch {
	case strings.Contains(c.fullType, "zerofill"):
		return "BIGINT" + strings.ToUpper(strings.TrimPrefix(c.fullType, c.dataType))
	case strings.Contains(c.fullType, "unsigned"):
		return "BIGINT UNSIGNED"
	}
	return "BIGINT"
}

// isServersKey reports whether MySQL added the column by itself, to a table that was made with no primary key.
func (c column) isServersKey() bool { return c.name == "my_row_id" && c.invisible && c.autoIncrement }

// acts reports whether the key changes child rows, and does not only forbid changes.
func (k foreignKey) acts() bool { return acting(k.onDelete) || acting(k.onUpdate) }

func acting(rule string) bool { return rule == "CASCADE" || rule == "SET NULL" }

// keyTrigger returns the trigger that gives the column Snowflakes or demands them, whoever made it.
func (t *table) keyTrigger(column string) (trigger, bool) {
	for _, tr := range t.triggers {
		isKeyTrigger := tr.requiresID() || mentions(tr.body, "snowkey_next_id")
		if isKeyTrigger && tr.timing == "BEFORE" && tr.event == "INSERT" && mentions(tr.body, column) {
			return tr, true
		}
	}
	return trigger{}, false
}

func (t trigger) requiresID() bool { return strings.HasPrefix(t.name, requirePrefix) }

func (t *table) isInnoDB() bool { return strings.EqualFold(t.storageEngine, "InnoDB") }
