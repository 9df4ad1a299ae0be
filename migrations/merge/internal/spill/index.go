package spill

import (
	"errors"
	"io"
	"slices"
	"sort"
)

const (
	blockPairs  = 128
	cacheBlocks = 1024 // 2 MiB
	// maxFences bounds an index's memory. Up to a million pairs, a lookup reads one block; each doubling adds one.
	maxFences = 8192
)

// Index is a sorted stretch of a [File], in which a key's value can be found.
type Index struct {
	file      *File
	from, len int64
	fences    []int64 // the first key of every stride'th block
	stride    int64
}

// Index drains the sorter into the file. It shows each pair to visit on the way.
func (f *File) Index(sorted *Sorter, visit func(Pair)) (*Index, error) {
	x := &Index{file: f, from: f.pairs, stride: 1}
	err := sorted.Drain(func(p Pair) error {
		if x.len%(x.stride*blockPairs) == 0 {
			if len(x.fences) == maxFences {
				x.thinFences()
			}
			x.fences = append(x.fences, p.Key)
		}
		x.len++
		f.append(p)
		visit(p)
		return nil
	})
	return x, errors.Join(err, f.flush())
}

func (x *Index) thinFences() {
	for i := range maxFences / 2 {
		x.fences[i] = x.fences[2*i]
	}
	x.fences, x.stride = x.fences[:maxFences/2], 2*x.stride
}

// Len returns the number of pairs.
func (x *Index) Len() int64 { return x.len }

// Scan visits the pairs in order, after skipping some.
func (x *Index) Scan(skip int64, visit func(Pair) error) error {
	c := x.file.cursor(x.from+skip, x.from+x.len, 4096)
	for {
		p, err := c.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(p)
		}
		if err != nil {
			return err
		}
	}
}

// Cache keeps the blocks that one goroutine has read. Its zero value is ready.
type Cache struct{ slots [cacheBlocks]slot }

type slot struct {
	index *Index
	block int64
	bytes []byte
}

// Find returns the value of a key.
func (c *Cache) Find(x *Index, key int64) (value int64, found bool, err error) {
	fence, exact := slices.BinarySearch(x.fences, key)
	if !exact {
		fence--
	}
	if fence < 0 {
		return 0, false, nil
	}
	low := int64(fence) * x.stride
	high := min(low+x.stride, (x.len+blockPairs-1)/blockPairs)
	for low < high {
		middle := (low + high) / 2
		block, err := c.block(x, middle)
		if err != nil {
			return 0, false, err
		}
		pairs := len(block) / pairBytes
		i := sort.Search(pairs, func(i int) bool { return decode(block[i*pairBytes:]).Key >= key })
		if i == pairs {
			low = middle + 1
			continue
		}
		if p := decode(block[i*pairBytes:]); p.Key == key || i > 0 {
			return p.Value, p.Key == key, nil
		}
		high = middle
	}
	return 0, false, nil
}

func (c *Cache) block(x *Index, block int64) ([]byte, error) {
	s := &c.slots[(x.from/blockPairs+block)%cacheBlocks]
	if s.index == x && s.block == block {
		return s.bytes, nil
	}
	if s.bytes == nil {
		s.bytes = make([]byte, blockPairs*pairBytes)
	}
	s.index, s.bytes = nil, s.bytes[:min(blockPairs, x.len-block*blockPairs)*pairBytes]
	if err := x.file.read(s.bytes, x.from+block*blockPairs); err != nil {
		return nil, err
	}
	s.index, s.block = x, block
	return s.bytes, nil
}
