package portal

import (
	"fmt"
	"math"
	"strings"
	"time"

	"dxp/internal/monitor"
)

// A chart is drawn in a box of this size, which the page stretches. Its labels are outside it.
const chartWidth, chartHeight = 600, 100

// chart is throughput over time.
type chart struct {
	Title string
	Lines []line
	Scale []string // from the top down
	Times []string
	Tips  []tip
}

type line struct{ Tone, Name, Total, Path, Area string }

// tip is the strip of one step, which tells its numbers to a pointer.
type tip struct {
	X, Width float64
	Text     string
}

type series struct {
	tone, name string
	of         func(monitor.Point) int64
}

// charts returns the messages and the bytes of a queue, or of all, over the span that the query names.
func (v *visit) charts(queue string) []chart {
	span, step, per := time.Hour, time.Minute, v.t("minute")
	if v.Value("span") == "day" {
		span, step, per = 24*time.Hour, 20*time.Minute, v.span(20*time.Minute)
	}
	points := v.Monitor.Throughput(monitor.Chart{Queue: queue, Span: span, Step: step})
	if len(points) < 2 {
		return nil
	}
	return []chart{
		drawChart(v.t("Messages per %s", per), points, 1000, func(n int64) string { return count(n) },
			series{"info", v.t("In"), func(p monitor.Point) int64 { return p.In }},
			series{"good", v.t("Out"), func(p monitor.Point) int64 { return p.Out }},
			series{"bad", v.t("Failed"), func(p monitor.Point) int64 { return p.Failed }}),
		drawChart(v.t("Bytes per %s", per), points, 1024, size,
			series{"info", v.t("In"), func(p monitor.Point) int64 { return p.InBytes }},
			series{"good", v.t("Out"), func(p monitor.Point) int64 { return p.OutBytes }}),
	}
}

func drawChart(title string, points []monitor.Point, unit int64, write func(int64) string, all ...series) chart {
	var most int64
	for _, p := range points {
		for _, s := range all {
			most = max(most, s.of(p))
		}
	}
	top, last := roundUp(most, unit), len(points)-1
	c := chart{Title: title, Scale: []string{write(top), write(top / 2), "0"}}
	step := float64(chartWidth) / float64(last)
	for i, p := range points {
		text := clock(p.At)
		for _, s := range all {
			text += "\n" + s.name + " " + write(s.of(p))
		}
		c.Tips = append(c.Tips, tip{math.Round((float64(i) - 0.5) * step), math.Ceil(step), text})
	}
	for quarter := range 5 {
		c.Times = append(c.Times, clock(points[(last*quarter+2)/4].At))
	}
	for _, s := range all {
		var path strings.Builder
		var total int64
		for i, p := range points {
			total += s.of(p)
			fmt.Fprintf(&path, " %.1f,%.1f", float64(i)*step, chartHeight*(1-float64(s.of(p))/float64(top)))
		}
		l := line{Tone: s.tone, Name: s.name, Total: write(total)}
		if total > 0 {
			l.Path, l.Area = "M"+path.String(), fmt.Sprintf("M0,%d%s V%[1]dz", chartHeight, path.String())
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

// roundUp returns the top of a scale: a round number of units whose half is round too.
func roundUp(n, unit int64) int64 {
	for base := int64(1); ; base *= unit {
		for _, round := range []int64{2, 4, 6, 10, 20, 40, 60, 100, 200, 400, 600, unit} {
			if n <= round*base {
				return round * base
			}
		}
	}
}

func clock(t time.Time) string { return t.Local().Format("15:04") }
