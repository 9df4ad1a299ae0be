package mysql

import (
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/internal/dialect"
	"github.com/snowkey-go/snowkey/migrations/internal/plan"
)

// What work takes, as docs/figures.md measures it. A plan's estimates are these times the amounts.
const (
	renamePerTable = 17 * time.Millisecond
	alterPerTable  = 36 * time.Millisecond
	shadowPerTable = 230 * time.Millisecond
)

// rowCost is what a row takes, for each of its indexes.
type rowCost struct{ alter, shadow time.Duration }

var rowCosts = map[dialect.Engine]rowCost{
	dialect.MySQL:   {alter: 5800 * time.Nanosecond, shadow: 9 * time.Microsecond},
	dialect.MariaDB: {alter: 1600 * time.Nanosecond, shadow: 4400 * time.Nanosecond},
}

// widenedBytes is a table's size once it is widened. A key grows by up to 7 bytes in the row, and again in each index.
func (s *scope) widenedBytes(t *table) int64 {
	return t.bytes + t.rows*7*int64(len(s.widened[t])*len(t.indexes))
}

func (t *table) indexedRows() time.Duration {
	return time.Duration(t.rows * int64(max(len(t.indexes), 1)))
}

// Cost has the disk by which all the tables grow, and a copy of only the largest, since they are rewritten one at a time.
// ALTER logs no rows.
func (s blocking) Cost() (cost plan.Cost) {
	var largest int64
	for _, t := range s.altered() {
		cost.Lock += alterPerTable + t.indexedRows()*rowCosts[s.database.product].alter
		cost.DiskBytes += s.widenedBytes(t) - t.bytes
		largest = max(largest, t.bytes)
	}
	cost.DiskBytes += largest * 3 / 2
	cost.Time = cost.Lock + time.Duration(len(s.altered()))*2*alterPerTable // the check rehearses each
	return cost
}

// Cost has each row in the binary log once for each pass, without its indexes.
func (s shadowTables) Cost() (cost plan.Cost) {
	for _, t := range s.rebuilt() {
		cost.Lock += renamePerTable
		cost.DiskBytes += s.widenedBytes(t)
	}
	for _, t := range slices.Concat(s.rounds...) {
		cost.Time += shadowPerTable + t.indexedRows()*rowCosts[s.database.product].shadow
		cost.LogBytes += t.dataBytes * 2 / 3
	}
	if s.Reversible() {
		cost.KeptBytes = s.keptBytes()
		cost.Time += time.Duration(len(s.rebuilt())) * shadowPerTable / 2 // for the mirrors that lead back
	}
	return cost
}

// keptBytes is the size of the old tables.
func (s *scope) keptBytes() (bytes int64) {
	for _, t := range s.rebuilt() {
		bytes += t.bytes
	}
	return bytes
}
