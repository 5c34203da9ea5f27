package main

import (
	"fmt"
	"math"
	"slices"

	"dxp/bench/markdown"
)

// figure is one measurement. Its name includes the unit.
type figure struct {
	name  string
	value float64
	// speed is set on the figure that contenders are ranked by, so that more is better.
	speed float64
}

func (f figure) String() string { return f.name + " " + markdown.Number(f.value) }

// quantile returns the value that a share of the values lie below, between neighbours if need be.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, fraction := math.Modf(share * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below] + fraction*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func preamble(o options) string {
	return fmt.Sprintf("%s, seed %d, scale %g. A figure with a range in brackets is the median of %d rounds.\n", markdown.Machine(), o.seed, o.scale, o.rounds)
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
	return fmt.Sprintf("### %s\n\n%s.\n\n%s", s.name, s.job, markdown.Table(rows))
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
		return markdown.Number(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", markdown.Number(median(values)), markdown.Number(slices.Min(values)), markdown.Number(slices.Max(values)))
}
