// Package markdown writes the tables and numbers of the benchmarks' reports.
package markdown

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

// Number writes three significant digits, or all the whole ones.
func Number(x float64) string {
	if x >= 99.95 || x <= 0 {
		return humanize.Comma(int64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'f', min(3, 2-int(math.Floor(math.Log10(x)))), 64)
}

// Machine describes the hardware.
func Machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	return fmt.Sprintf("%d cores (%s), %s/%s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// Table takes the first row for the header, and aligns all but the first column to the right.
func Table(rows [][]string) (text string) {
	rows = slices.Insert(rows, 1, append([]string{"---"}, slices.Repeat([]string{"---:"}, len(rows[0])-1)...))
	for _, row := range rows {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	return text
}

// Count writes a number with commas.
func Count(n int) string { return humanize.Comma(int64(n)) }
