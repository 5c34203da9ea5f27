// Package nametime finds the time that a file's name holds somewhere.
package nametime

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// usual is a date with its year first, and perhaps a time, with or without separators.
const usual = `(?P<Y>19[7-9]\d|20\d\d)[-_./]?(?P<m>0[1-9]|1[0-2])[-_./]?(?P<d>[0-3]\d)` +
	`(?:[-_./T ]?(?P<H>[0-2]\d)(?:[-_.:]?(?P<M>[0-5]\d)(?:[-_.:]?(?P<S>[0-5]\d)(?:\d{3})?)?)?(?P<Z>Z)?)?`

var digits = map[byte]int{'Y': 4, 'y': 2, 'm': 2, 'd': 2, 'j': 3, 'H': 2, 'M': 2, 'S': 2}

// Layout is a way of writing a time in a name.
type Layout struct{ pattern *regexp.Regexp }

// Compile reads a layout such as obs_%Y%m%d%H, in which ? stands for any one character and * for
// any run. No text gives the layout of the usual ways, which start with the year.
func Compile(text string) (*Layout, error) {
	pattern := usual
	if text != "" {
		var err error
		if pattern, err = translate(text); err != nil {
			return nil, err
		}
	}
	compiled, err := regexp.Compile(`(?:^|\D)` + pattern + `(?:\D|$)`)
	return &Layout{compiled}, err
}

func translate(text string) (string, error) {
	pattern, has := "", map[byte]bool{}
	wild := strings.NewReplacer(`\?`, ".", `\*`, ".*?")
	for rest := text; rest != ""; rest = rest[1:] {
		literal, after, found := strings.Cut(rest, "%")
		if pattern, rest = pattern+wild.Replace(regexp.QuoteMeta(literal)), after; !found {
			break
		}
		if rest == "" || digits[rest[0]] == 0 || has[rest[0]] {
			return "", fmt.Errorf("%.100q is not a layout: use each of %%Y %%y %%m %%d %%j %%H %%M and %%S at most once", text)
		}
		pattern, has[rest[0]] = pattern+fmt.Sprintf(`(?P<%c>\d{%d})`, rest[0], digits[rest[0]]), true
	}
	if has['Y'] == has['y'] || has['m'] == has['j'] || has['d'] && !has['m'] || has['M'] && !has['H'] {
		return "", fmt.Errorf(`%.100q needs a year and then each smaller part in turn, as in "%%Y%%m%%d%%H"`, text)
	}
	return pattern, nil
}

// Find returns the first time in the last part of a name, or else in all of it. Dated says that it
// is only a date, and so a midnight.
func (l *Layout) Find(name string, zone *time.Location) (at time.Time, dated, found bool) {
	for _, text := range []string{path.Base(name), name} {
		if match := l.pattern.FindStringSubmatch(text); match != nil {
			if at, dated, found = l.read(match, zone); found {
				break
			}
		}
	}
	return at, dated, found
}

func (l *Layout) read(match []string, zone *time.Location) (at time.Time, dated, valid bool) {
	text := func(part string) string {
		if i := l.pattern.SubexpIndex(part); i >= 0 {
			return match[i]
		}
		return ""
	}
	number := func(part string, absent int) int {
		if n, err := strconv.Atoi(text(part)); err == nil {
			return n
		}
		return absent
	}
	if text("Z") != "" {
		zone = time.UTC
	}
	year, month, day := number("Y", 2000+number("y", 0)), time.Month(number("m", 1)), number("d", number("j", 1))
	hour, minute, second := number("H", 0), number("M", 0), number("S", 0)
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	valid = date.Year() == year && (text("j") != "" || date.Month() == month) && minute < 60 && second < 60 && hour*3600+minute*60+second <= 24*3600
	return time.Date(year, month, day, hour, minute, second, 0, zone), text("H") == "", valid
}
