// Package store holds the client that ent generates, and the hook that gives its rows their IDs.
package store

import (
	"context"

	"github.com/snowkey-go/snowkey/examples/ent/schema"
	"github.com/snowkey-go/snowkey/idgen"
)

// AssignIDs gives each new note an ID, unless it has one. A hook can fail, which a field's DefaultFunc cannot.
func AssignIDs(gen *idgen.Generator) Hook {
	return func(next Mutator) Mutator {
		return MutateFunc(func(ctx context.Context, m Mutation) (Value, error) {
			if note, ok := m.(*NoteMutation); ok && m.Op().Is(OpCreate) {
				if _, given := note.ID(); !given {
					id, err := gen.Next()
					if err != nil {
						return nil, err
					}
					note.SetID(schema.NoteID(id))
				}
			}
			return next.Mutate(ctx, m)
		})
	}
}
