// Package figure writes measurements for people to read.
package figure

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Count returns a number with its thousands set apart, such as 1,234,567.
func Count(n int64) string { return humanize.Comma(n) }

// Counted returns a number of things, such as 1 table or 1,200 tables.
func Counted(n int, noun string) string {
	plural := map[string]string{"index": "indexes"}[noun] // as databases spell it; the library knows the others
	return Count(int64(n)) + " " + english.PluralWord(n, noun, plural)
}

// Rounded returns a number to three significant digits, such as 0.0123, 12.3 or 12,300.
func Rounded(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64) // it reads what it wrote
	if math.Abs(rounded) >= 1000 {
		return Count(int64(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Bytes returns a size such as 512 B or 21.4 MiB. It keeps the decimal that humanize drops from 10 up.
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; size /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// Duration returns a time such as 0.85 ms or 12.3 s.
func Duration(d time.Duration) string {
	if d < time.Second {
		return Rounded(d.Seconds()*1000) + " ms"
	}
	return Rounded(d.Seconds()) + " s"
}
