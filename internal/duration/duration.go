// Package duration reads lengths of time as the configuration and the commands write them.
package duration

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const longestDays = 36500

// Parse reads what time.ParseDuration does, if it is not negative, and days of 24 hours before that, as in 1d12h.
func Parse(text string) (time.Duration, error) {
	days, rest, found := strings.Cut(text, "d")
	if !found {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	hours, dayErr := time.ParseDuration(days + "h")
	extra, restErr := time.ParseDuration(rest)
	if errors.Join(dayErr, restErr) != nil || strings.Trim(days, "0123456789.") != "" || extra < 0 {
		return 0, fmt.Errorf("%q is not a duration: write a number and a unit, such as 500ms, 30s, 5m, 12h or 7d", text)
	}
	const longest = longestDays * 24 * time.Hour
	if hours > longest/24 || extra > longest-hours*24 {
		return 0, fmt.Errorf("%q is longer than the limit of %dd", text, longestDays)
	}
	return hours*24 + extra, nil
}
