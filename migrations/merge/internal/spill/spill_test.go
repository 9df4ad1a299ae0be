package spill

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSortingAgreesWithSortingInMemory(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for _, size := range []int{0, 1, 99, 100, 101, 200, 12345} {
		sorter := &Sorter{dir: dir, runPairs: 100}
		var want, got []Pair
		for range size {
			want = append(want, Pair{random.Int64N(50) - 25, int64(random.Uint64())})
			check(t, sorter.Add(want[len(want)-1]))
		}
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("a killed process would leave %s behind", entries[0].Name())
		}
		check(t, sorter.Drain(func(p Pair) error { got = append(got, p); return nil }))
		sorter.Close()
		if slices.SortFunc(want, compare); !slices.Equal(got, want) {
			t.Errorf("%d pairs came out wrong", size)
		}
	}
}

func TestAnIndexFindsItsKeysAndNoOthers(t *testing.T) {
	file, err := Create(t.TempDir())
	check(t, err)
	defer file.Close()
	random, cache := rand.New(rand.NewPCG(3, 4)), new(Cache)
	// The indexes share a file and a cache, and the last has outgrown its fences.
	for _, size := range []int64{0, 1, blockPairs, blockPairs + 1, maxFences*blockPairs + 777} {
		sorter := NewSorter(t.TempDir())
		for i := range size {
			check(t, sorter.Add(Pair{2 * i, i + size}))
		}
		index, err := file.Index(sorter, func(Pair) {})
		check(t, err)
		sorter.Close()
		keys := []int64{-1, 0, 2*blockPairs - 1, 2 * blockPairs, 2*size - 2, 2*size - 1, 2 * size}
		for range 20000 {
			keys = append(keys, random.Int64N(2*size+9))
		}
		for _, key := range keys {
			value, found, err := cache.Find(index, key)
			check(t, err)
			if found != (key >= 0 && key%2 == 0 && key < 2*size) || found && value != key/2+size {
				t.Fatalf("among %d pairs, key %d gave %d, %t", size, key, value, found)
			}
		}
		next := size / 2
		check(t, index.Scan(next, func(p Pair) error {
			if p.Key == 2*next {
				next++
			}
			return nil
		}))
		if next != size || len(index.fences) > maxFences {
			t.Errorf("among %d pairs, the scan reached %d, and there are %d fences", size, next, len(index.fences))
		}
	}
}
