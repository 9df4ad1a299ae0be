package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A chart is drawn at about the width of a phone, so that its text stays legible there.
const (
	chartWidth  = 330
	chartHeight = 200
	labelWidth  = 150
)

// rule is the colour of axes and grids: a grey that shows on a light page and on a dark one.
var rule = color.NRGBA{128, 140, 155, 130}

type chart struct {
	Title, Caption string
	Alt            string // its figures, for those who cannot see it
	SVG            template.HTML
	Legend         []swatch
}

type swatch struct{ Name, Colour string }

func newSwatch(name string, c color.NRGBA) swatch {
	return swatch{name, fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)}
}

type bar struct {
	name, label string
	value       float64
	colour      color.NRGBA
	legend      string // what the colour means, unless the name says so
}

type line struct {
	name   string
	points plotter.XYs
	colour color.NRGBA
}

// barChart draws horizontal bars from zero, each labelled with its value. The axis reaches at least full.
func barChart(title, caption string, bars []bar, full float64) (chart, error) {
	c, p := chart{Title: title, Caption: caption}, newPlot()
	var names []string
	var labels plotter.XYLabels
	for i, b := range bars {
		row := float64(len(bars) - 1 - i)
		drawn, err := plotter.NewBarChart(plotter.Values{b.value}, 18)
		if err != nil {
			return chart{}, err
		}
		drawn.Horizontal, drawn.XMin, drawn.Color, drawn.LineStyle.Width = true, row, b.colour, 0
		p.Add(drawn)
		names, full = append(names, shorten(b.name)), max(full, b.value)
		labels.XYs, labels.Labels = append(labels.XYs, plotter.XY{X: b.value, Y: row}), append(labels.Labels, b.label)
		if s := newSwatch(b.legend, b.colour); b.legend != "" && !slices.Contains(c.Legend, s) {
			c.Legend = append(c.Legend, s)
		}
		c.Alt += b.name + ": " + b.label + ". "
	}
	values, err := plotter.NewLabels(labels)
	if err != nil {
		return chart{}, err
	}
	for i := range values.TextStyle {
		values.TextStyle[i].Font, values.TextStyle[i].YAlign = sans(), text.YCenter
	}
	values.Offset = vg.Point{X: 5, Y: 1}
	p.Add(values)
	slices.Reverse(names)
	p.NominalY(names...)
	p.HideX()
	p.X.Min, p.X.Max, p.Y.Padding = 0, 1.04*full, 6
	c.SVG, err = toSVG(p, vg.Length(len(bars))*min(max(chartHeight/vg.Length(len(bars)), 26), 38))
	return c, err
}

// lineChart draws lines on axes that start at zero.
func lineChart(title, caption, xLabel string, lines []line) (chart, error) {
	c, p := chart{Title: title, Caption: caption}, newPlot()
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, rule
	p.Add(grid)
	for _, l := range lines {
		drawn, dots, err := plotter.NewLinePoints(l.points)
		if err != nil {
			return chart{}, err
		}
		drawn.Color, drawn.Width = l.colour, 1.6
		dots.Color, dots.Shape, dots.Radius = l.colour, draw.CircleGlyph{}, 1.6
		p.Add(drawn, dots)
		c.Legend = append(c.Legend, newSwatch(l.name, l.colour))
		c.Alt += fmt.Sprintf("%s: from %s to %s. ", l.name, compact(l.points[0].Y),
			compact(l.points[len(l.points)-1].Y))
	}
	p.X.Min, p.Y.Min, p.Y.Max, p.X.Label.Text = min(p.X.Min, 0), 0, 1.05*p.Y.Max, xLabel
	var err error
	c.SVG, err = toSVG(p, chartHeight-25)
	return c, err
}

func sans() font.Font { return font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12} }

func newPlot() *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(), sans()
		axis.Color, axis.Tick.Color, axis.Tick.Length, axis.Padding = rule, rule, 3, 0
		axis.Tick.Marker = plot.TickerFunc(compactTicks)
	}
	return p
}

// compactTicks are at most six round numbers from zero.
func compactTicks(_, high float64) []plot.Tick {
	step := 1.0
	for i := 0; high/step > 5.5; i++ {
		step *= []float64{2, 2.5, 2}[i%3]
	}
	var ticks []plot.Tick
	for value := 0.0; value <= high; value += step {
		ticks = append(ticks, plot.Tick{Value: value, Label: compact(value)})
	}
	return ticks
}

func compact(value float64) string {
	suffixes := []string{"", "k", "M", "G"}
	for len(suffixes) > 1 && value >= 999.5 {
		value, suffixes = value/1000, suffixes[1:]
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + suffixes[0]
}

// shorten keeps both ends of a long name, since that is where names differ, and keeps it on one line.
func shorten(name string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(name, unicode.IsControl), " "))
	face, label := font.DefaultCache.Lookup(sans(), sans().Size), string(runes)
	for keep := min(len(runes)/2, 15); keep > 0 && face.Width(label) > labelWidth; keep-- {
		label = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return label
}

func toSVG(p *plot.Plot, height vg.Length) (template.HTML, error) {
	canvas := vgsvg.New(chartWidth, height)
	p.Draw(draw.New(canvas))
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	// The library escapes every label. What precedes the element is only for a file of its own.
	_, element, _ := strings.Cut(out.String(), "<svg")
	return template.HTML("<svg" + element), nil
}
