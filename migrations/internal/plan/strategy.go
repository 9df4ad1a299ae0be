package plan

import (
	"slices"
	"time"

	"github.com/snowkey-go/snowkey/internal/figure"
	"github.com/snowkey-go/snowkey/internal/refusal"
)

// Strategy is the way in which columns are widened.
type Strategy string

// The strategies. Auto and Online leave a choice to the planner, so no part has either.
const (
	Auto          Strategy = "auto"
	Online        Strategy = "online"
	Blocking      Strategy = "blocking"
	ShadowTable   Strategy = "shadow-table"
	ShadowColumns Strategy = "shadow-columns"
)

// Admits reports whether a request for s may be met by another strategy.
func (s Strategy) Admits(other Strategy) bool {
	return s == other || s == Auto || s == Online && other != Blocking
}

// Cost is what a method is expected to take.
type Cost struct {
	Lock      time.Duration // for which its swap blocks the application
	Time      time.Duration // in all
	DiskBytes int64         // the extra space at the peak, without logs
	KeptBytes int64         // what of that stays after the swap, until the step Finish
	LogBytes  int64         // of WAL, or of binary log
}

// Method is one engine's way of carrying out a strategy, on the tables of one part. It speaks only of what is its own:
// the engine adds the checks, hazards and steps that every migration has.
type Method interface {
	Strategy() Strategy
	// Suits reports whether it should be chosen when the user leaves the choice to the planner.
	Suits() bool
	Refusals() refusal.Problems
	Hazards() []Hazard
	Cost() Cost
}

// Choose returns the best of the methods that the request admits, of which there must be one. That is the first that
// suits and works or, failing that, the first that works or, failing that, the first that suits.
func Choose[M Method](asked Strategy, methods ...M) M {
	admitted := slices.DeleteFunc(methods, func(m M) bool { return !asked.Admits(m.Strategy()) })
	works := func(m M) bool { return len(m.Refusals()) == 0 }
	for _, good := range []func(M) bool{func(m M) bool { return m.Suits() && works(m) }, works, M.Suits} {
		if i := slices.IndexFunc(admitted, good); i >= 0 {
			return admitted[i]
		}
	}
	return admitted[0]
}

// Hazards is a list under construction.
type Hazards []Hazard

// Add records where a hazard arises, if anywhere.
func (h *Hazards) Add(code HazardCode, objects []string, summary string) {
	if len(objects) == 0 {
		return
	}
	i := slices.IndexFunc(*h, func(known Hazard) bool { return known.Code == code && known.Summary == summary })
	if i < 0 {
		*h = append(*h, Hazard{Code: code, Summary: summary, Objects: objects})
		return
	}
	(*h)[i].Objects = slices.Concat((*h)[i].Objects, objects)
}

// AddLongSwap records that an online swap is expected to take longer than was asked.
func (h *Hazards) AddLongSwap(tables []string, lock time.Duration) {
	h.Add(TableLock, tables, "These tables must swap together, which blocks them for "+figure.Roughly(lock)+
		". That is longer than was asked.")
}

// Include adds the hazards of another list.
func (h *Hazards) Include(others []Hazard) {
	for _, other := range others {
		h.Add(other.Code, other.Objects, other.Summary)
	}
}
