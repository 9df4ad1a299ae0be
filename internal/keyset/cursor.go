// Package keyset pages through rows by their IDs, over one source or several. It knows no SQL.
package keyset

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// ErrInvalidCursor is matched by the error for a cursor that this listing did not hand out.
var ErrInvalidCursor = errors.New("invalid cursor")

// MaxShards is the most shards that a cursor can tell apart.
const MaxShards = math.MaxUint16

// gap is a place between rows, which are ordered by ID and then by shard: the place just below where
// (id, shard) is or would be. The shard matters because migrated shards may hold the same old keys.
type gap struct {
	id    int64
	shard int
}

// cursor is a place to read from, and the way to read. Its stored form, in unpadded base64url, is:
//
//	| version, 1 | descending, 1 | id, 8 | shard, 2 | CRC-32 of the listing's name and those 12 bytes, 4 |
type cursor struct {
	gap
	descending bool
}

const (
	cursorVersion = 1
	payloadBytes  = 12
	cursorLength  = 22
)

func (c cursor) encode(listing string) string {
	data := []byte{cursorVersion, 0}
	if c.descending {
		data[1] = 1
	}
	data = binary.BigEndian.AppendUint64(data, uint64(c.id))
	data = binary.BigEndian.AppendUint16(data, uint16(c.shard))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(append([]byte(listing), data...)))
	return base64.RawURLEncoding.EncodeToString(data)
}

func decodeCursor(text, listing string) (cursor, error) {
	if len(text) != cursorLength {
		return cursor{}, fmt.Errorf("%w: it has %d bytes instead of %d; pass it back exactly as it was given",
			ErrInvalidCursor, len(text), cursorLength)
	}
	if data, err := base64.RawURLEncoding.DecodeString(text); err == nil && len(data) > payloadBytes {
		c := cursor{descending: data[1] == 1}
		c.id, c.shard = int64(binary.BigEndian.Uint64(data[2:])), int(binary.BigEndian.Uint16(data[10:]))
		// Encoding again checks the version, the flags and the sum at once.
		if c.encode(listing) == text {
			return c, nil
		}
	}
	return cursor{}, fmt.Errorf("%w: it was altered, or is from something other than the %s; start again without it",
		ErrInvalidCursor, listing)
}
