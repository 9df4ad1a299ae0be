package matrix

import (
	"testing"

	"github.com/snowkey-go/snowkey/sqltypes"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next(t *testing.T) sqltypes.ID {
	t.Helper()
	var n note
	must(t, n.assignID())
	return n.ID
}

func (n *note) assignID() error {
	if n.ID != 0 {
		return nil
	}
	id, err := gen.Next()
	n.ID = sqltypes.ID(id)
	return err
}

func refer(id sqltypes.ID) sqltypes.NullID { return sqltypes.NullID{ID: id, Valid: true} }

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = each(from[i])
	}
	return to
}
