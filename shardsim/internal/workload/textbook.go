package workload

import "github.com/snowkey-go/snowkey/idgen"

// Textbook is the Snowflake generator of tutorials: the clock, the node, and a sequence that restarts
// whenever the millisecond differs from the last one. It trusts the clock never to step back.
type Textbook struct {
	Clock *Clock
	last  idgen.Parts
}

// Next returns an ID in the default layout, on node 0.
func (t *Textbook) Next() (int64, error) {
	var layout idgen.Layout
	if t.last.Sequence == layout.MaxSequence() {
		t.Clock.Sleep(layout.Unit())
	}
	if now := t.Clock.Now().Truncate(layout.Unit()); now.Equal(t.last.Time) {
		t.last.Sequence++
	} else {
		t.last = idgen.Parts{Time: now}
	}
	return layout.Encode(t.last)
}

// Close does nothing. It is there for the likeness to the real generator.
func (*Textbook) Close() error { return nil }
