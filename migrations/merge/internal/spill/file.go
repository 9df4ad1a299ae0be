// Package spill sorts and looks up more pairs of integers than fit in memory, by way of temporary files.
package spill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// Pair orders by Key, and then by Value.
type Pair struct{ Key, Value int64 }

const pairBytes = 16

func decode(b []byte) Pair {
	return Pair{int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[8:]))}
}

// AppendTo appends the pair's 16 bytes.
func (p Pair) AppendTo(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(p.Key)), uint64(p.Value))
}

// File is a temporary file of pairs. One goroutine appends to it; any number may read what was flushed.
type File struct {
	file   *os.File
	writer *bufio.Writer
	pairs  int64
	listed bool // its name still exists
}

// Create makes a file in dir, or in the system's temporary directory if dir is empty.
func Create(dir string) (*File, error) {
	file, err := os.CreateTemp(dir, "snowkey-merge-")
	if err != nil {
		return nil, fmt.Errorf("make a temporary file: %w", err)
	}
	// Without a name, the file goes with the process, however that ends. Windows does not allow it.
	listed := os.Remove(file.Name()) != nil
	return &File{file: file, writer: bufio.NewWriterSize(file, 64<<10), listed: listed}, nil
}

// Close frees the file's space.
func (f *File) Close() {
	_ = f.file.Close() // nothing in it is wanted any more
	if f.listed {
		_ = os.Remove(f.file.Name())
	}
}

// append leaves its error to flush, as bufio does.
func (f *File) append(p Pair) {
	if f.writer.Available() < pairBytes {
		_ = f.writer.Flush()
	}
	_, _ = f.writer.Write(p.AppendTo(f.writer.AvailableBuffer()))
	f.pairs++
}

func (f *File) flush() error {
	if err := f.writer.Flush(); err != nil {
		return fmt.Errorf("write a temporary file: %w", err)
	}
	return nil
}

// cursor reads a stretch of a file in order.
type cursor struct {
	file     *File
	from, to int64 // the pairs not yet fetched
	buffer   []byte
	unread   []byte
}

func (f *File) cursor(from, to int64, bufferPairs int) *cursor {
	return &cursor{file: f, from: from, to: to, buffer: make([]byte, min(int64(bufferPairs), to-from)*pairBytes)}
}

// next returns io.EOF after the last pair.
func (c *cursor) next() (Pair, error) {
	if len(c.unread) == 0 {
		if c.from == c.to {
			return Pair{}, io.EOF
		}
		c.unread = c.buffer[:min(int64(len(c.buffer)), (c.to-c.from)*pairBytes)]
		if err := c.file.read(c.unread, c.from); err != nil {
			return Pair{}, err
		}
		c.from += int64(len(c.unread) / pairBytes)
	}
	p := decode(c.unread)
	c.unread = c.unread[pairBytes:]
	return p, nil
}

func (f *File) read(into []byte, from int64) error {
	if _, err := f.file.ReadAt(into, from*pairBytes); err != nil {
		// Not wrapped: a short file must not pass for the end of a cursor.
		return fmt.Errorf("read a temporary file: %s", err.Error())
	}
	return nil
}
