// Package schedule says when something is due: by a crontab line in a named zone, or at an interval.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // containers often have no zone database

	cron "github.com/netresearch/go-cron"

	"dxp/internal/duration"
)

const (
	everyPrefix = "@every "
	minInterval = 100 * time.Millisecond
	// clockCheck bounds a sleep, since timers notice neither a suspend nor a clock that is set.
	clockCheck = 10 * time.Second
	// maxShift is more than any zone's clocks have been put back at once.
	maxShift = 25 * time.Hour
)

// Schedule is a series of moments. It never changes.
//
// A time of day that daylight saving skips is due as the gap ends, and one that it repeats is due
// the first time. A line that names every hour goes on through the repeated one.
type Schedule struct {
	every  time.Duration
	line   *cron.SpecSchedule // in UTC, which stands for the zone's wall clock
	hourly bool
	zone   *time.Location
}

// Zone returns the zone with an IANA name. No name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // which would differ from machine to machine
		return nil, fmt.Errorf("%.100q is not a time zone: write a name such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}

// Parse reads a crontab line, a word such as @daily, or "@every 5s", for the zone with the given name.
func Parse(text, zoneName string) (*Schedule, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return nil, err
	}
	s := &Schedule{zone: zone}
	text = strings.Join(strings.Fields(text), " ")
	if length, isInterval := strings.CutPrefix(text, everyPrefix); isInterval {
		if s.every, err = duration.Parse(length); err != nil || s.every < minInterval {
			return nil, fmt.Errorf("%.100q is not an interval of %v or more: write one such as @every 5s or @every 12h", text, minInterval)
		}
		return s, nil
	}
	if s.line, err = parseLine(text); err != nil {
		return nil, fmt.Errorf(`%.100q is not a schedule (%w): write minute, hour, day, month and weekday, such as "0 7 * * *", or @every 5s`, text, err)
	}
	const everyHour = 1<<24 - 1
	s.hourly = s.line.Hour&everyHour == everyHour
	return s, nil
}

func parseLine(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("the zone is a setting of its own")
	}
	parsed, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).Parse("TZ=UTC " + text)
	if err != nil {
		return nil, err
	}
	line, isLine := parsed.(*cron.SpecSchedule)
	if !isLine || line.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("it is never due")
	}
	return line, nil
}

// Zone returns the zone in which the schedule is read.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Next returns the first moment after the given one, in the schedule's zone. An interval falls on
// its multiples by the UTC clock, so a restart does not shift it.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.every != 0 {
		return after.Truncate(s.every).Add(s.every).In(s.zone)
	}
	// Each turn looks at one span in which the zone's offset is constant.
	at := after.In(s.zone)
	from := wallClock(at)
	for {
		start, end := at.ZoneBounds()
		if !s.hourly && at.Sub(start) < maxShift {
			if shown := wallClock(start.Add(-time.Nanosecond)); shown.After(from) {
				from = shown // the clocks were put back, and have shown these times already
			}
		}
		wall := s.line.Next(from)
		if wall.IsZero() { // the library looks only some years ahead
			wall = s.line.Next(from.AddDate(4, 0, 0))
		}
		due := at.Add(max(0, wall.Sub(wallClock(at))))
		if end.IsZero() || due.Before(end) {
			return due
		}
		from = wallClock(end.Add(-time.Nanosecond))
		if at = end; wallClock(at).Before(from) {
			from = wallClock(at).Add(-time.Nanosecond)
		}
	}
}

// wallClock returns the moment at which a clock in UTC shows what t's clock does.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// Missed returns the last moment after since that is not after now, if there is one. However many
// were missed, one run makes up for them.
func (s *Schedule) Missed(since, now time.Time) (last time.Time, missed bool) {
	if s.Next(since).After(now) {
		return time.Time{}, false
	}
	back := time.Second
	for s.Next(now.Add(-back)).After(now) {
		back *= 2
	}
	for next := s.Next(now.Add(-back)); !next.After(now); next = s.Next(next) {
		last = next
	}
	return last, true
}

// Wait returns the moment that Missed does, as soon as there is one. It also ends, with the present
// moment, when something arrives on early, which may be nil.
func (s *Schedule) Wait(ctx context.Context, since time.Time, early <-chan struct{}) (time.Time, error) {
	for {
		now := time.Now().Round(0) // by the wall clock
		if due, missed := s.Missed(since, now); missed {
			return due, nil
		}
		select {
		case <-time.After(min(s.Next(since).Sub(now), clockCheck)):
		case <-early:
			return time.Now().In(s.zone), nil
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		}
	}
}
