package bulletin

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"dxp/internal/convert/rows"
)

const day = 24 * time.Hour

// reference gives a report the month and year that it lacks.
type reference struct {
	latest time.Time // that a report may have; zero if nothing is known
	months int       // how many are tried, back from that one
}

var dateInName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|\D)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])(?:[-_.]?(0[1-9]|[12]\d|3[01])(?:\d\d){0,3})?(?:\D|$)`)
})

// near allows for clocks that are wrong, and for names in local time.
func near(t time.Time) reference { return reference{t.UTC().Add(day), 2} }

// referenceOf takes the last date in a file's name, or else a month in it, or else the file's time.
func referenceOf(f *rows.File) (ref reference) {
	if at := f.Time(); !at.IsZero() {
		ref = reference{near(at).latest, 3}
	}
	dated := false
	for name := path.Base(f.Name); ; {
		at := dateInName().FindStringSubmatchIndex(name)
		if at == nil {
			return ref
		}
		month, _ := time.Parse("200601", name[at[2]:at[3]]+name[at[4]:at[5]]) // the pattern has checked it
		if at[6] >= 0 {
			ref, dated = near(month.Add(time.Duration(Digits(name[at[6]:at[7]]))*day-time.Second)), true
		} else if !dated && (at[2] == 0 || !Fits(strings.ToUpper(name[at[2]-1:at[2]]), "a") || at[4] > at[3]) {
			// After letters, six digits are the day and time of a heading.
			ref = reference{month.AddDate(0, 1, 0).Add(-time.Second), 1}
		}
		name = name[at[1]:]
	}
}

// cutStamp takes the date that archives put before a report: 2023/01/17 12:00, 202301171200, or
// STATION,2023,01,17,12,00, with the report following the comma.
func cutStamp(groups []string) (_ reference, rest []string, ok bool) {
	first := groups[0]
	if len(first) < len("2006/01/02") {
		return reference{}, nil, false
	}
	var stamp string
	if parts := strings.Split(first, ","); len(parts) == 7 {
		if stamp, rest = strings.Join(parts[1:6], ""), groups[1:]; parts[6] != "" {
			rest = append([]string{parts[6]}, rest...)
		}
	} else if len(groups) > 1 && (Fits(first, "9999/99/99") || Fits(first, "9999-99-99")) && (Fits(groups[1], "99:99") || Fits(groups[1], "99:99:99")) {
		stamp, rest = first[:4]+first[5:7]+first[8:]+groups[1][:2]+groups[1][3:5], groups[2:]
	} else if Fits(first, "999999999999") {
		stamp, rest = first, groups[1:]
	} else {
		return reference{}, nil, false
	}
	at, err := time.Parse("200601021504", stamp)
	return near(at), rest, err == nil
}

// resolve returns the latest time on a day of the month that the reference allows.
func (r reference) resolve(dayOfMonth int, clock time.Duration) (time.Time, error) {
	if r.latest.IsZero() {
		return time.Time{}, rows.BadFile(0, "the reports have no month or year; put the date in the file's name, as in 20260131, or read `day`, `hour` and `minute` in place of `time`")
	}
	for back := range time.Month(r.months) {
		date := time.Date(r.latest.Year(), r.latest.Month()-back, dayOfMonth, 0, 0, 0, 0, time.UTC)
		if date.Day() == dayOfMonth && !date.Add(min(clock, day-time.Second)).After(r.latest) {
			return date.Add(clock), nil
		}
	}
	return time.Time{}, fmt.Errorf("the month up to %s has no day %d; check the date in the file's name", r.latest.Format(time.DateOnly), dayOfMonth)
}
