package sqltypes

import (
	"database/sql/driver"
	"fmt"
	"sync"
)

// AutoID is a query argument that makes its ID when it is first bound, and keeps it: a statement that
// database/sql retries on another connection, or a second statement, gets the same one. Make a new AutoID
// for each row. It is safe for concurrent use.
type AutoID[K ~int64] struct {
	mu   sync.Mutex
	next func() (int64, error)
	id   K
}

// Auto returns an argument that takes its ID from gen, usually an *idgen.Generator. If gen fails, so does
// the statement.
func Auto(gen interface{ Next() (int64, error) }) *AutoID[ID] { return AutoAs[ID](gen) }

// AutoAs is [Auto] for a typed ID.
func AutoAs[K ~int64](gen interface{ Next() (int64, error) }) *AutoID[K] {
	return &AutoID[K]{next: gen.Next}
}

// Value implements [driver.Valuer].
func (a *AutoID[K]) Value() (driver.Value, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next != nil {
		id, err := a.next()
		if err != nil {
			return nil, fmt.Errorf("make an ID: %w", err)
		}
		a.id, a.next = K(id), nil
	}
	return int64(a.id), nil
}

// ID returns the ID that was bound, or zero if none has been yet.
func (a *AutoID[K]) ID() K {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.id
}
