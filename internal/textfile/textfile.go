// Package textfile reads text as editors, shells and spreadsheets save it.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// NewReader returns r's text as UTF-8 with no byte order mark. It converts UTF-16 that has a mark, which is
// what Windows PowerShell's > and a spreadsheet's "Unicode text" write.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// Looking further ahead than needed would stall a person who is typing.
	if first, _ := buffered.Peek(1); len(first) == 0 || first[0] < utf8.RuneSelf {
		return buffered
	}
	skip := func(mark string) bool {
		head, _ := buffered.Peek(len(mark)) // an error comes again with the first read
		found := string(head) == mark
		if found {
			_, _ = buffered.Discard(len(mark))
		}
		return found
	}
	switch {
	case skip("\xff\xfe"):
		return &utf16Reader{source: buffered, order: binary.LittleEndian}
	case skip("\xfe\xff"):
		return &utf16Reader{source: buffered, order: binary.BigEndian}
	}
	skip("\ufeff")
	return buffered
}

type utf16Reader struct {
	source  *bufio.Reader
	order   binary.ByteOrder
	decoded bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for u.decoded.Len() == 0 || u.decoded.Len() < len(p) && u.source.Buffered() >= 4 {
		r, err := u.unit()
		if err == nil && utf16.IsSurrogate(r) {
			var low rune
			low, err = u.unit()
			r = utf16.DecodeRune(r, low)
		}
		if err != nil {
			return 0, err
		}
		u.decoded.WriteRune(r)
	}
	return u.decoded.Read(p)
}

func (u *utf16Reader) unit() (rune, error) {
	var pair [2]byte
	_, err := io.ReadFull(u.source, pair[:])
	return rune(u.order.Uint16(pair[:])), err
}
