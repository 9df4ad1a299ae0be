package mysql

import (
	"fmt"
	"slices"
	"strings"
)

// round is one pass of the online strategy, from new shadows to the end of the old tables.
type round struct {
	*builder
	first  bool
	tables []*table
	groups []shadowGroup

	Expand, Copy, Verify, Swap, Validate int       // the steps' numbers
	Shadows                              []*shadow // parents first
	StandIns                             []standIn
}

// shadowGroup is a [group] with its shadows.
type shadowGroup struct {
	shadows     []*shadow
	needsRepair bool
}

func (b *builder) newRound(index int) *round {
	expand := checkStepNumber + 1 + index*stepsInRound
	r := &round{
		builder: b, first: index == 0, tables: b.rounds[index],
		Expand: expand, Copy: expand + 1, Verify: expand + 2, Swap: expand + 3, Validate: expand + 4,
	}
	for _, g := range groupTables(r.tables) {
		copied := shadowGroup{needsRepair: g.needsRepair()}
		for _, t := range g.tables {
			s := b.newShadow(t, len(r.Shadows)+1)
			s.Cyclic = g.cyclic
			b.alter(s, r.first)
			r.Shadows, copied.shadows = append(r.Shadows, s), append(copied.shadows, s)
			for _, tr := range t.triggers {
				r.StandIns = append(r.StandIns, newStandIn(len(r.StandIns)+1, tr, t))
			}
		}
		r.groups = append(r.groups, copied)
	}
	b.link(r.Shadows)
	if b.database.server.cascadesOutsideInnoDB {
		findReferrers(r.Shadows)
	}
	return r
}

// ChildrenFirst returns the shadows in the order in which they are taken down.
func (r *round) ChildrenFirst() []*shadow {
	shadows := slices.Clone(r.Shadows)
	slices.Reverse(shadows)
	return shadows
}

// PointingOutside lists the numbers of the shadows that point at a table which is not copied.
func (r *round) PointingOutside() (numbers []string) {
	for _, s := range r.Shadows {
		if s.pointsOutside {
			numbers = append(numbers, fmt.Sprint(s.Number))
		}
	}
	return numbers
}

// HasLateIndexes reports whether any shadow can do without an index during the copy.
func (r *round) HasLateIndexes() bool {
	return slices.ContainsFunc(r.Shadows, func(s *shadow) bool { return len(s.Late) > 0 })
}

// Checkpoint lists the columns that hold the last key copied.
func (r *round) Checkpoint() (columns []string) {
	widest := slices.MaxFunc(r.Shadows, func(a, b *shadow) int { return a.CursorLength - b.CursorLength })
	for i := range widest.CursorLength {
		columns = append(columns, fmt.Sprint("key", i+1))
	}
	return columns
}

// TriggerCount is how many triggers of the migration's own exist once the copy is done.
func (r *round) TriggerCount() int {
	mirrors := len(mirroredEvents) * len(r.Shadows)
	if r.Reversible() {
		mirrors *= 2
	}
	return mirrors + len(r.StandIns)
}

// mirroredEvents is in the order of creation: no row may reach a shadow before its deletion would.
var mirroredEvents = []string{"DELETE", "UPDATE", "INSERT"}

const mirrorsComment = "Each table gets three triggers that repeat its writes on its shadow. Until the shadows are " +
	"complete, a write that conflicts with them is left to the copy or its repair. A trigger first brings the old row " +
	"over if it is not there yet, since a search in vain would lock the gap into which the copy writes. Where NEW may " +
	"not be what the row got, it reads the row: MariaDB fires it for a row that UPDATE IGNORE skipped, and a timestamp " +
	"in NEW is fresh even if nothing changed."

// mirrors come before the user's triggers, which may write rows that depend on the one being mirrored.
func (r *round) mirrors(s *shadow) []newTrigger {
	var mirrors []newTrigger
	for _, event := range mirroredEvents {
		mirror := newTrigger{table: s.Name, trigger: trigger{
			name: r.own(strings.ToLower(event), s.Number), timing: "AFTER", event: event,
			body: r.Render("mirror "+event, mirrored{s, r.Reversible(), false}), session: ownSession,
		}}
		if i := slices.IndexFunc(s.table.triggers, mirror.firesWith); i >= 0 {
			mirror.precedes = s.table.triggers[i].name
		}
		mirrors = append(mirrors, mirror)
	}
	return mirrors
}

// mirrored is a mirror trigger's table, as the templates need it. Back means the mirror from the wide table to the old.
type mirrored struct {
	*shadow
	Reversible, Back bool
}

// backMirrors are those on the shadow of a reversible plan. They are made before its stand-ins, and so come first too.
func (r *round) backMirrors(s *shadow) (mirrors []newTrigger) {
	if !r.Reversible() {
		return nil
	}
	for _, event := range mirroredEvents {
		mirrors = append(mirrors, newTrigger{table: s.Shadow, trigger: trigger{
			name: r.own("back_"+strings.ToLower(event), s.Number), timing: "AFTER", event: event,
			body: r.Render("mirror "+event, mirrored{s, true, true}), session: ownSession,
		}})
	}
	return mirrors
}

// shadowOf returns the quoted name of the shadow of one of the round's tables.
func (r *round) shadowOf(t *table) string {
	return r.Shadows[slices.IndexFunc(r.Shadows, func(s *shadow) bool { return s.table == t })].Shadow
}
