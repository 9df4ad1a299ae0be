package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/snowkey-go/snowkey/idgen"
)

// maxRangeSize bounds the table of nodes, which a lease reads whole. It is all the nodes of the widest
// named layout.
const maxRangeSize = 1 << 16

// Range is the nodes that belong to one database. No two databases whose IDs may ever meet can share a
// node, so there is no default: [Install] refuses the zero value.
type Range struct {
	first, last int64
	stated      bool
}

// NodeRange returns the nodes from first to last, both included.
func NodeRange(first, last int64) Range { return Range{first, last, true} }

var rangePattern = regexp.MustCompile(`^\s*(\d+)\s*(?:-|–|\.\.)\s*(\d+)\s*$`)

// ParseRange reads a range written like 0-15.
func ParseRange(text string) (Range, error) {
	match := rangePattern.FindStringSubmatch(text)
	if match == nil {
		return Range{}, fmt.Errorf("%w %.40q: write the first and the last node, like 0-15", ErrBadRange, text)
	}
	first, firstErr := strconv.ParseInt(match[1], 10, 64)
	last, lastErr := strconv.ParseInt(match[2], 10, 64)
	if errors.Join(firstErr, lastErr) != nil {
		return Range{}, fmt.Errorf("%w %.40q: no layout has so high a node", ErrBadRange, text)
	}
	r := NodeRange(first, last)
	if err := r.check(); err != nil {
		return Range{}, err
	}
	return r, nil
}

// First returns the lowest node. On a server it belongs to the generator in the database.
func (r Range) First() int64 { return r.first }

// Last returns the highest node.
func (r Range) Last() int64 { return r.last }

// String returns the range as [ParseRange] reads it.
func (r Range) String() string {
	if !r.stated {
		return ""
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}

func (r Range) check() error {
	switch {
	case !r.stated:
		return fmt.Errorf("%w: there is no default, since each database needs nodes of its own; use NodeRange",
			ErrBadRange)
	case r.first < 0:
		return fmt.Errorf("%w %s: the lowest node is 0", ErrBadRange, r)
	case r.last < r.first:
		return fmt.Errorf("%w %s: write the lower node first", ErrBadRange, r)
	case r.last-r.first >= maxRangeSize:
		return fmt.Errorf("%w %s: a range has at most %d nodes", ErrBadRange, r, maxRangeSize)
	}
	return nil
}

func (r Range) checkFits(layout idgen.Layout) error {
	if r.last > layout.MaxNode() {
		return fmt.Errorf("%w %s: layout %s has nodes 0 to %d", ErrBadRange, r, layout, layout.MaxNode())
	}
	return nil
}
