package mysql

import (
	"fmt"
	"slices"

	"github.com/snowkey-go/snowkey/internal/catalog"
)

// holder is a column that renumbering rewrites. Keys are known by their place in [scope.switched], from 1.
type holder struct {
	Number        int
	Table, Column string
	OwnKey        int // the key that it is, or 0
	Pass          rewritePass
	Keys          []string // those that it holds; none if it may hold any
}

// rewritePass says when a table is rewritten.
type rewritePass int

const (
	inTransaction rewritePass = iota + 1
	// Under enforce_gtid_consistency no table of another engine can be locked beside InnoDB's, so it is locked only if
	// it has a counter or a key, which must not move meanwhile.
	underLock
	afterLock
)

// leavesCounter reports whether the key gets its first Snowflakes at this switch, and not only another trigger.
func (k key) leavesCounter() bool { return k.replaces == "" }

// holders lists each column of the families whose keys leave their counters.
func (s *scope) holders() []holder {
	var holders []holder
	places := map[catalog.ColumnName]int{}
	families := 0
	for i, k := range s.switched {
		if !k.leavesCounter() {
			continue
		}
		families++
		for _, member := range k.family.Members {
			if _, known := places[member]; !known {
				places[member] = len(holders)
				holders = append(holders, holder{Number: len(holders) + 1, Table: member.Table.Table, Column: member.Column})
			}
			h := &holders[places[member]]
			h.Keys = append(h.Keys, fmt.Sprint(i+1))
			if member == k.family.Key {
				h.OwnKey = i + 1
			}
		}
	}
	for i, h := range holders {
		if len(h.Keys) == families && h.OwnKey == 0 {
			holders[i].Keys = nil
		}
		holders[i].Pass = s.rewritePass(s.database.table(h.Table), places)
	}
	return holders
}

func (s *scope) rewritePass(t *table, holders map[catalog.ColumnName]int) rewritePass {
	countsAndHolds := func(c column) bool {
		_, holds := holders[catalog.ColumnName{Table: catalog.Name{Table: t.name}, Column: c.name}]
		return holds && c.autoIncrement
	}
	switch {
	case t.isInnoDB():
		return inTransaction
	case s.hasKey(t) || slices.ContainsFunc(t.columns, countsAndHolds):
		return underLock
	}
	return afterLock
}

// renumbered returns the tables that have a holder.
func (s *scope) renumbered() []*table {
	names := map[string]bool{}
	for _, h := range s.holders() {
		names[h.Table] = true
	}
	return s.tablesWhere(func(t *table) bool { return names[t.name] })
}

// updateTriggers returns those of the table's triggers that renumbering would fire.
func (t *table) updateTriggers() []trigger {
	return slices.DeleteFunc(slices.Clone(t.triggers), func(tr trigger) bool { return tr.event != "UPDATE" })
}

// canSilence reports whether every one of them can give way to a stand-in, under a lock on the table and the gate.
func (s *scope) canSilence(t *table) bool {
	triggers := t.updateTriggers()
	canLock := t.isInnoDB() || !s.database.server.keepsEnginesApart
	return len(triggers) == 0 || canLock && len(triggerRefusals(triggers)) == 0
}
