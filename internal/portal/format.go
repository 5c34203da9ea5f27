package portal

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// count writes any whole number, in groups of three digits.
func count(n any) string {
	digits := fmt.Sprintf("%d", n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	n, unit := float64(bytes)/(1<<10), 0
	for ; n >= 1<<10; unit++ {
		n /= 1 << 10
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0"), "KMGTPE"[unit])
}

// percent writes a share of 1. It rounds down, so that 100% means all.
func percent(share float64) string {
	return strconv.FormatFloat(float64(int(share*1000+1e-9))/10, 'f', -1, 64) + "%"
}

// moment writes a time in the node's zone, which the foot of each page names.
func moment(t time.Time) string {
	if t.IsZero() {
		return "–"
	}
	return t.Local().Format(time.DateTime)
}

// span writes a duration in the largest unit that tells enough.
func (s speaker) span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < time.Second:
		return s.t("%s ms", d.Milliseconds())
	case d < 2*time.Minute:
		return s.t("%s s", int64(d/time.Second))
	case d < 2*time.Hour:
		return s.t("%s min", int64(d/time.Minute))
	case d < 48*time.Hour:
		return s.t("%s h", int64(d/time.Hour))
	}
	return s.t("%s days", int64(d/(24*time.Hour)))
}

// ago writes how far a time is from now, either way.
func (s speaker) ago(t, now time.Time) string {
	switch d := now.Sub(t); {
	case t.IsZero():
		return s.t("never")
	case d.Abs() < time.Second:
		return s.t("just now")
	case d < 0:
		return s.t("in %s", s.span(d))
	default:
		return s.t("%s ago", s.span(d))
	}
}

// printable makes any bytes fit for a page.
func printable(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// contains is the filter of lists, which ignores case.
func contains(text, wanted string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(wanted))
}
