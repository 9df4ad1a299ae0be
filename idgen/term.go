package idgen

import "sync/atomic"

// A state word holds the last ID that a term issued, without its node:
//
//	| sealed | fence | tick | sequence |
//
// A word with either flag also has a full sequence, so the fast path needs no test for them.
const (
	// sealed marks a term that will issue no more.
	sealed uint64 = 1 << 63
	// fence marks a tick that is off limits rather than used up: a floor, or one set by Observe.
	fence uint64 = 1 << 62
)

// term is a generator's use of one node: all its life for a fixed node, or one unbroken lease.
type term struct {
	state atomic.Uint64
	// limit is the last tick that may be issued. It only rises, so a tick needs checking just once, as the
	// state enters it.
	limit atomic.Int64
	// successor takes over once the term is sealed. It is nil if the generator was closed.
	successor atomic.Pointer[term]

	node     int64
	nodeBits int64 // the node, shifted into place
}

// packing converts between state words and IDs for one layout.
type packing struct {
	sequenceBits, timeShift, nodeShift, sequenceShift int
	sequenceMask                                      uint64
	// Multiplying by these moves a word's tick and its sequence into place, faster than variable shifts do.
	tickScale, sequenceScale uint64
}

func newPacking(layout Layout) packing {
	p := packing{sequenceBits: layout.fields().sequenceBits, sequenceMask: uint64(layout.MaxSequence())}
	p.timeShift, p.nodeShift, p.sequenceShift = layout.Shifts()
	p.tickScale, p.sequenceScale = 1<<(p.timeShift-p.sequenceBits), 1<<p.sequenceShift
	return p
}

func (p *packing) word(tick int64, sequence uint64) uint64 {
	return uint64(tick)<<p.sequenceBits | sequence
}

// fenced returns the word after which the next ID is in a later tick.
func (p *packing) fenced(tick int64) uint64 { return p.word(tick, p.sequenceMask) | fence }

func (p *packing) tickOf(word uint64) int64 {
	return int64(word &^ (sealed | fence) >> p.sequenceBits)
}

// remaining returns how many IDs are left in the word's tick.
func (p *packing) remaining(word uint64) uint64 { return ^word & p.sequenceMask }

// id returns the ID of a word that has no flags.
func (p *packing) id(t *term, word uint64) int64 {
	return int64((word&^p.sequenceMask)*p.tickScale|(word&p.sequenceMask)*p.sequenceScale) | t.nodeBits
}

// newTerm returns a term that issues ticks above floor, up to and including limit.
func (p *packing) newTerm(node, floor, limit int64) *term {
	t := &term{node: node, nodeBits: node << p.nodeShift}
	t.state.Store(p.fenced(floor))
	t.limit.Store(limit)
	return t
}

// seal ends a term, and hands over to successor, which may be nil and must not yet be in use. The
// successor's floor is raised to the last tick issued, so that IDs keep increasing. A racing call either
// issued before the seal, and is counted in that tick, or finds the seal. Callers of seal take turns.
func (p *packing) seal(t, successor *term) {
	t.successor.Store(successor)
	for {
		word := t.state.Load()
		if successor != nil {
			successor.state.Store(max(successor.state.Load(), p.fenced(p.tickOf(word))))
		}
		if t.state.CompareAndSwap(word, word|sealed|p.sequenceMask) {
			return
		}
	}
}
