package plan

import "testing"

func TestDownToKeepsEverySwapOfThePhaseThatItNames(t *testing.T) {
	// An online part, and then one that blocks and has no validate.
	m := Manifest{Format: Format, Phases: []Phase{Check, Expand, Verify, Swap, Validate, Swap, Finish, Switch}}
	for _, c := range []struct {
		to         Phase
		done, want int
	}{
		{Validate, 5, 5}, {Validate, 6, 6}, {Validate, 8, 7}, {Swap, 8, 7}, {Verify, 6, 3}, {Verify, 8, 3}, {"", 6, 0},
	} {
		if got := m.DownTo(c.to, c.done); got != c.want {
			t.Errorf("with %d steps done, down to %q goes to step %d, want %d", c.done, c.to, got, c.want)
		}
	}
}
