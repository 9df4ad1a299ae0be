package vitess

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/snowkey-go/snowkey/idgen"
)

// Shard is a range of keyspace IDs.
type Shard struct {
	Name string

	first, last uint64
}

// ParseShard reads a name such as 40-80, whose bounds are the first bytes of keyspace IDs. A name with no dash, such as
// 0, is that of an unsharded keyspace's only shard.
func ParseShard(name string) (Shard, error) {
	start, end, isRange := strings.Cut(name, "-")
	if !isRange {
		return Shard{Name: name, last: math.MaxUint64}, nil
	}
	first, startErr := parseBound(start)
	limit, endErr := parseBound(end)
	if err := errors.Join(startErr, endErr); err != nil {
		return Shard{}, fmt.Errorf("read the key range of shard %q: %w", name, err)
	}
	// An open end is zero, and wraps round to the highest.
	return Shard{Name: name, first: first, last: limit - 1}, nil
}

func parseBound(text string) (uint64, error) {
	prefix, err := hex.DecodeString(text)
	if err != nil {
		return 0, err
	}
	var bound [8]byte
	if copy(bound[:], prefix) < len(prefix) {
		return 0, errors.New("a bound has more than 8 bytes")
	}
	return binary.BigEndian.Uint64(bound[:]), nil
}

func (s Shard) isWhole() bool { return s.first == 0 && s.last == math.MaxUint64 }

// Holds reports whether reverse_bits sends a key to the shard.
func (s Shard) Holds(key int64) bool {
	id := bits.Reverse64(uint64(key))
	return s.first <= id && id <= s.last
}

// DividesBucket reports whether the shard has only a part of some bucket, and so can part a child from its parent.
func (s Shard) DividesBucket(layout idgen.Layout) bool {
	withinBucket := ^bits.Reverse64(uint64(layout.MaxBucket()))
	return s.first&withinBucket != 0 || s.last&withinBucket != withinBucket
}

// HoldsSQL returns [Shard.Holds] as a condition on a quoted column.
func (s Shard) HoldsSQL(column string) string {
	// The range is cut into blocks that each share their highest bits, which are a key's lowest.
	var terms []string
	for next := s.first; ; {
		free := uint64(1)<<bits.TrailingZeros64(next) - 1
		for next|free > s.last {
			free >>= 1
		}
		terms = append(terms, fmt.Sprintf("(%s & %d) = %d", column, bits.Reverse64(^free), bits.Reverse64(next)))
		if next|free == s.last {
			return "(" + strings.Join(terms, " OR ") + ")"
		}
		next = (next | free) + 1
	}
}
