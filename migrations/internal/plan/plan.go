// Package plan is a migration as data, and its form as goose files. It knows no engine's SQL.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/internal/catalog"
	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/internal/keygraph"
)

// Request is what the user asked for.
type Request struct {
	Selection keygraph.Selection
	Strategy  Strategy
	WidenOnly bool
	// Reversible keeps the old storage current after each swap, until the step Finish.
	Reversible bool
	// MaxSwap is the longest that one swap should block the application.
	MaxSwap time.Duration
	// RequireIDs makes the switch leave no generator behind, so that omitting a key is an error.
	RequireIDs bool
	// Layout is the database's, or nil if it has none yet. It changes what hazards say, and never a file.
	Layout *idgen.Layout
}

// Phase names a step. A plan begins with Check. Those from Expand to Validate come round once for
// each of its parts. Only a reversible plan has Finish.
type Phase string

// The phases, in order.
const (
	Check    Phase = "check"
	Expand   Phase = "expand"
	Copy     Phase = "copy"
	Index    Phase = "index"
	Verify   Phase = "verify"
	Swap     Phase = "swap"
	Validate Phase = "validate"
	Finish   Phase = "finish"
	Switch   Phase = "switch"
)

// Plan is a migration. One with no steps has nothing to do.
type Plan struct {
	ID     string // eight hexadecimal digits: see Identify
	Engine dialect.Engine
	Parts  []Part
	Tables []Table
	Steps  []Step
	// EndState takes a small database from the planned schema to the migrated one. See [EndStateName].
	EndState []Statement
	Hazards  []Hazard
	Notes    []string
}

// Part is some tables that one strategy widens, and that swap together.
type Part struct {
	Strategy Strategy
	Tables   []catalog.Name
	Cost
}

// Table is a table that the plan changes.
type Table struct {
	Name        catalog.Name
	Rows, Bytes int64 // estimates
	Columns     []Column
}

// Column is a column that the plan changes.
type Column struct {
	Name, Type    string
	Widen, Switch bool
}

// Step is one goose file. Every statement must be safe to repeat. goose runs Down only for a file that
// finished, so Down must also undo whatever part of the next step has run.
type Step struct {
	Phase   Phase
	Summary string
	Locks   string // what the application may have to wait for
	// Transactional makes goose run the file and record it in one transaction.
	Transactional bool
	Up, Down      []Statement
}

// Statement is what goose sends in one call. SQL has no closing semicolon.
type Statement struct{ Comment, SQL string }

// Hazard is a risk that the planner cannot remove, and that the user must accept.
type Hazard struct {
	Code    HazardCode
	Summary string
	Objects []string
}

// HazardCode is the name by which a hazard is accepted. Codes are never renamed or removed.
type HazardCode string

// The hazards of every engine.
const (
	ColumnOrder          HazardCode = "column-order"
	CachedStatements     HazardCode = "cached-statements"
	RetryableErrors      HazardCode = "retryable-errors"
	IntegerFunctions     HazardCode = "integer-functions"
	SequenceReaders      HazardCode = "sequence-readers"
	Publications         HazardCode = "publications"
	NarrowClients        HazardCode = "narrow-clients"
	UndeclaredReferences HazardCode = "undeclared-references"
	MaterializedViews    HazardCode = "materialized-views"
	PartitionChanges     HazardCode = "partition-changes"
	KeyRanges            HazardCode = "key-ranges"
	TableLock            HazardCode = "table-lock"
	LastInsertID         HazardCode = "last-insert-id"
	GuessedBatchIDs      HazardCode = "guessed-batch-ids"
	EarlySnowflakes      HazardCode = "early-snowflakes"
	SecondCopy           HazardCode = "second-copy"
	ForeignKeysOff       HazardCode = "foreign-keys-off"
	OmittedIDs           HazardCode = "omitted-ids"
	ZeroKeys             HazardCode = "zero-keys"
)

// HazardCodes lists every code.
func HazardCodes() []HazardCode {
	return []HazardCode{
		ColumnOrder, CachedStatements, RetryableErrors, IntegerFunctions, SequenceReaders, Publications, NarrowClients,
		UndeclaredReferences, MaterializedViews, KeyRanges, TableLock, LastInsertID, EarlySnowflakes,
		PartitionChanges, SecondCopy, ForeignKeysOff, OmittedIDs, GuessedBatchIDs, ZeroKeys,
	}
}

// CommonHazards returns the hazards that do not depend on the engine. switched lists the keys that will
// get Snowflakes.
func CommonHazards(selection keygraph.Selection, switched []string, layout *idgen.Layout) []Hazard {
	var hazards []Hazard
	if len(switched) > 0 {
		hazards = append(hazards, Hazard{NarrowClients, narrowClients(layout), switched})
	}
	if len(selection.Unsure) > 0 {
		hazards = append(hazards, unsureReferences(selection))
	}
	return hazards
}

// narrowClients says what is true of the layout's IDs, and what the choice is.
func narrowClients(layout *idgen.Layout) string {
	const (
		in32Bits = "New IDs do not fit in 32 bits, so clients, caches and other databases that hold them so will fail. "
		rounded  = "JavaScript's numbers round them with no error, so a front end that reads IDs as numbers will act on " +
			"the wrong rows. Either send IDs as strings, or "
	)
	switch {
	case layout == nil:
		return in32Bits + "No layout was found in the database. In the default one, " + rounded +
			"choose IDs that JavaScript holds exactly, with snowkey init --layout js."
	case layout.FitsJavaScript():
		return in32Bits + "JavaScript's numbers hold them exactly, since the database's layout is " + layout.String() + "."
	}
	return in32Bits + "In the database's layout, " + layout.String() + ", " + rounded +
		"run snowkey init --layout js, which is possible until the database has made its first ID."
}

// Identify names a migration after its own statements, so that planning twice gives the same files. It
// passes over the IDs in taken, which belong to migrations that the database has met before.
func Identify(steps func(id string) []Step, taken []string) string {
	hash := sha256.New()
	for _, step := range steps("00000000") {
		for _, statement := range step.Up {
			fmt.Fprintln(hash, statement.SQL)
		}
	}
	for {
		if id := hex.EncodeToString(hash.Sum(nil)[:4]); !slices.Contains(taken, id) {
			return id
		}
		fmt.Fprintln(hash)
	}
}
