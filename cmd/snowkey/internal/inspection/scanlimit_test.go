package inspection

import (
	"math"
	"testing"
)

func TestScanLimit(t *testing.T) {
	for text, want := range map[string]ScanLimit{
		"128MiB": 128 << 20, " 1.5 gb ": 3 << 29, "4k": 4096, "1000": 1000, "0": 1, "None": math.MaxInt64,
		"99999999999T": math.MaxInt64, "": 0, "-1": 0, "1,000": 0, "5 rows": 0,
	} {
		var got ScanLimit
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzScanLimitIsPositiveOrRefused(f *testing.F) {
	f.Add("12.5MiB")
	f.Fuzz(func(t *testing.T, text string) {
		var limit ScanLimit
		if err := limit.UnmarshalText([]byte(text)); err == nil && limit < 1 {
			t.Errorf("%q gives %d", text, limit)
		}
	})
}
