package report

import "math"

// mapCells keeps a map to twenty rows, so that maps of different indexes can sit side by side.
const mapCells = 480

type leafMap struct {
	Name, Caption string
	Cells         []cell
}

type cell struct{ Shade, Percent int }

// The shades are ten points apart, and centred on round numbers: new indexes sit at 90, and a page that has
// just split at 50.
func shadeLegend() []string {
	return []string{"under 45%", "50%", "60%", "70%", "80%", "90%", "over 95%"}
}

// cells draws each leaf or, of more than fit, leaves at even intervals. A mean of neighbours would paint
// half-empty pages among full ones as a uniform middle.
func cells[T uint8 | float64](fills []T) []cell {
	drawn := make([]cell, min(len(fills), mapCells))
	for i := range drawn {
		percent := int(math.Round(float64(fills[i*len(fills)/len(drawn)])))
		drawn[i] = cell{Shade: min(max((percent-35)/10, 0), len(shadeLegend())-1), Percent: percent}
	}
	return drawn
}
