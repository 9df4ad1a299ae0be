package mysql

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/snowkey-go/snowkey/internal/dialect"
)

// Names that the runner, or a later plan, finds in a database. They are part of the stored format.
const (
	// A migration's own objects are named snowkey_ID_NAME.
	versionTable  = "version"  // goose's; it stays
	controlTable  = "control"  // see sql/control.sql; it stays
	progressTable = "progress" // exists only while there are shadows or old tables
	witnessTable  = "swapped"  // and a step's number: the swap's RENAME gives a table this name

	// The switch's triggers stay, so they are not named as a migration's own objects are.
	assignPrefix  = "snowkey_assign_"
	requirePrefix = "snowkey_require_"
	// So does the table of old and new IDs that renumbering leaves, whose name ends with the migration's ID.
	mapPrefix = "snowkey_renumbered_"
)

// statementsTable holds what is run on each table, from expand until the old tables go. See sql/describe.sql.
const statementsTable = "statements"

// The runner's other connections find work in this table, and do it by this procedure. See sql/slices.sql.
const slicesTable, helpProcedure = "slices", "help"

// The server renames a constraint with its table if its name is the table's, an infix and a suffix.
const (
	checkInfix          = "_chk_"
	foreignKeyInfix     = "_ibfk_"
	maxSlug             = 18
	maxConstraintSuffix = 64 - len("snowkey_00000000_old9999_") - maxSlug - len(foreignKeyInfix)
)

// own returns the name of one of a migration's objects. It needs no quotes.
func own(id, name string, numbers ...int) string {
	name = "snowkey_" + id + "_" + name
	for _, n := range numbers {
		name += fmt.Sprint(n)
	}
	return name
}

var notPlain = regexp.MustCompile(`[^a-z0-9]+`)

// slug returns enough of a table's name for a person to know its shadow by.
func slug(name string) string {
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "_")
	return plain[:min(len(plain), maxSlug)]
}

// brief shortens a name for an error message, which the server limits to 128 characters.
func brief(name string) string {
	const limit = 32
	if runes := []rune(name); len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return name
}

func quote(parts ...string) string { return dialect.MySQL.Quote(parts...) }

func quoteAll(names []string) string {
	return strings.Join(mapped(names, func(name string) string { return quote(name) }), ", ")
}

func literal(text string) string { return dialect.MySQL.Literal(text) }
