package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// figure is one measurement. Its name includes the unit.
type figure struct {
	name  string
	value float64
	// speed is set on the figure that contenders are ranked by, so that more is better.
	speed float64
}

func (f figure) String() string { return f.name + " " + number(f.value) }

// number writes three significant digits, or all the whole ones.
func number(x float64) string {
	if x >= 99.95 || x <= 0 {
		return humanize.Comma(int64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'f', min(3, 2-int(math.Floor(math.Log10(x)))), 64)
}

// quantile returns the value that a share of the values lie below, between neighbours if need be.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(share * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + fraction*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	return fmt.Sprintf("%d cores (%s), %s/%s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func preamble(o options) string {
	return fmt.Sprintf("%s, seed %d, scale %g. A figure with a range in brackets is the median of %d rounds.\n", machine(), o.seed, o.scale, o.rounds)
}

// table writes a row for each contender. results holds their figures, round by round.
func table(s scenario, results [][][]figure) string {
	ranked := len(results) > 1 && results[0][0][0].speed > 0
	header := []string{"system"}
	for _, f := range results[0][0] {
		header = append(header, f.name)
	}
	if ranked {
		header = append(header, "first row is faster by")
	}
	rows := [][]string{header}
	speed := func(figures []figure) float64 { return figures[0].speed }
	for i, rounds := range results {
		row := []string{s.contenders[i].name}
		for column := range rounds[0] {
			row = append(row, spread(collect(rounds, func(figures []figure) float64 { return figures[column].value })))
		}
		if ranked {
			row = append(row, fmt.Sprintf("%.2f×", median(collect(results[0], speed))/median(collect(rounds, speed))))
		}
		rows = append(rows, row)
	}
	return fmt.Sprintf("### %s\n\n%s.\n\n%s", s.name, s.job, markdownTable(rows))
}

// markdownTable takes the first row for the header, and aligns all but the first column to the right.
func markdownTable(rows [][]string) (text string) {
	rows = slices.Insert(rows, 1, append([]string{"---"}, slices.Repeat([]string{"---:"}, len(rows[0])-1)...))
	for _, row := range rows {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	return text
}

func collect(rounds [][]figure, pick func([]figure) float64) []float64 {
	values := make([]float64, len(rounds))
	for i, figures := range rounds {
		values[i] = pick(figures)
	}
	return values
}

func spread(values []float64) string {
	if len(values) == 1 {
		return number(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(median(values)), number(slices.Min(values)), number(slices.Max(values)))
}

func count(n int) string { return humanize.Comma(int64(n)) }
