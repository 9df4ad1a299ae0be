package spill

import (
	"cmp"
	"container/heap"
	"errors"
	"io"
	"slices"
)

// runPairs is how many pairs a sorter holds in memory: 1 MiB.
const runPairs = 1 << 16

// Sorter is an external merge sort.
type Sorter struct {
	dir      string
	runPairs int
	pending  []Pair
	file     *File // nil while everything fits in memory
}

// NewSorter returns a sorter that spills into dir. The caller closes it.
func NewSorter(dir string) *Sorter { return &Sorter{dir: dir, runPairs: runPairs} }

// Close frees the sorter's file.
func (s *Sorter) Close() {
	if s.file != nil {
		s.file.Close()
	}
}

func compare(a, b Pair) int {
	if a.Key != b.Key {
		return cmp.Compare(a.Key, b.Key)
	}
	return cmp.Compare(a.Value, b.Value)
}

// Add takes one more pair.
func (s *Sorter) Add(p Pair) error {
	s.pending = append(s.pending, p)
	if len(s.pending) < s.runPairs {
		return nil
	}
	return s.writeRun()
}

func (s *Sorter) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = Create(s.dir); err != nil {
			return err
		}
	}
	slices.SortFunc(s.pending, compare)
	for _, p := range s.pending {
		s.file.append(p)
	}
	s.pending = s.pending[:0]
	return s.file.flush()
}

// Drain visits the pairs in order. The sorter cannot be used again.
func (s *Sorter) Drain(visit func(Pair) error) error {
	if s.file == nil {
		slices.SortFunc(s.pending, compare)
		for _, p := range s.pending {
			if err := visit(p); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.writeRun(); err != nil {
		return err
	}
	s.pending = nil
	runs, err := s.openRuns()
	if err != nil {
		return err
	}
	for len(runs) > 0 {
		if err := visit(runs[0].head); err != nil {
			return err
		}
		switch runs[0].head, err = runs[0].next(); {
		case err == nil:
			heap.Fix(&runs, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		default:
			return err
		}
	}
	return nil
}

func (s *Sorter) openRuns() (runs runHeap, err error) {
	length := int64(s.runPairs)
	bufferPairs := max(64, s.runPairs/int(s.file.pairs/length+1)) // the runs share the memory of one
	for from := int64(0); from < s.file.pairs; from += length {
		r := run{cursor: s.file.cursor(from, min(from+length, s.file.pairs), bufferPairs)}
		if r.head, err = r.next(); err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	heap.Init(&runs)
	return runs, nil
}

type run struct {
	*cursor
	head Pair
}

type runHeap []run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compare(h[i].head, h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
