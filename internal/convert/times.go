package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// timing is what reading one field's times needs besides their text.
type timing struct {
	span     zoneSpan
	zone     *time.Location // from `zone_from`, in place of the field's
	zoneName string

	reference   Value // for a layout that lacks the year
	referToDate bool  // the reference is a whole day
}

func (f *field) compileTime(spec Field, zone Scalar) (err *SettingError) {
	if f.zone, err = compileZone(zone); err != nil {
		return err
	}
	lacking := false
	for _, text := range spec.Layout {
		if text == "" {
			continue
		}
		l, err := compileLayout(string(text))
		switch {
		case err != nil:
			return err
		case f.Type == Time && f.zone == nil && !l.zoned && spec.ZoneFrom == "":
			return badSetting("layout", "gives a time with no zone; set `zone`, such as UTC, Asia/Shanghai or +08:00")
		case l.lacks != 0 && len(spec.Reference) == 0:
			return badSetting("layout", "%q has no year; join it in with `take`, or name a time soon after this one in `reference`, such as message.accepted", text)
		}
		f.layouts, lacking = append(f.layouts, l), lacking || l.lacks != 0
	}
	if len(spec.Reference) > 0 && !lacking {
		return badSetting("reference", "needs a `layout` that lacks the year")
	}
	return nil
}

func (f *field) parseTime(cell []byte, t *timing) (int64, error) {
	var c clock
	var fits *layout
	for _, l := range f.layouts {
		if l.parse(&c, cell) {
			fits = l
			break
		}
		c = clock{}
	}
	zone := f.zone
	if t.zone != nil {
		zone = t.zone
	}
	switch {
	case fits != nil && fits.lacks != 0:
		if err := c.complete(fits.lacks, zone, t); err != nil {
			return 0, err
		}
	case fits != nil:
	case (f.layouts == nil || f.orISO) && c.parseISO(cell):
	case f.layouts == nil:
		return 0, errNotISO
	case bytes.Contains(cell, []byte("E+")): // its last digits may have been rounded away
		return 0, errTimeAsNumber
	default:
		return 0, f.layouts[0].mismatch
	}
	if f.Type == Date {
		return c.date(f.layouts != nil)
	}
	return c.instant(zone, &t.span)
}

var errNoReference = errors.New("has no year, and its `reference` is missing")

// complete fills in the year, and as much more as lacks says, to give the latest time that is not
// after the reference. The reference is put a little later, for a sender's clock may be fast.
func (c *clock) complete(lacks byte, zone *time.Location, t *timing) error {
	if t.reference.Null {
		return errNoReference
	}
	if c.zoned {
		zone = time.FixedZone("", c.offset)
	}
	limit, slack := t.reference.Time(), 24*time.Hour
	if lacks == 'd' {
		slack = time.Hour
	}
	if t.referToDate {
		limit = limit.Add(24*time.Hour - time.Second)
	} else {
		_, offset := limit.In(cmp.Or(zone, time.UTC)).Zone()
		limit = limit.Add(slack + time.Duration(offset)*time.Second)
	}
	year, month, day := limit.Date()
	var cause error
	for back := range 2 {
		switch lacks {
		case 'Y':
			c.year = year - back
		case 'm':
			at := time.Date(year, month-time.Month(back), 1, 0, 0, 0, 0, time.UTC)
			c.year, c.month = at.Year(), int(at.Month())
		default:
			at := time.Date(year, month, day-back, 0, 0, 0, 0, time.UTC)
			c.year, c.month, c.day = at.Year(), int(at.Month()), at.Day()
		}
		var local int64
		if local, cause = c.local(); cause == nil && local <= limit.Unix() {
			return nil
		}
	}
	if errors.Is(cause, errNoSuchTime) {
		return cause
	}
	return fmt.Errorf("is no date in the calendar shortly before its `reference`, %s", t.reference.Time().Format(time.DateOnly))
}

// timeCount is a layout in which a time is a number of units since some start.
type timeCount struct {
	unit  number // in microseconds
	start int64  // in seconds since 1970
	utc   bool
	lotus bool // it has the 29 February 1900 that never was
}

var timeCounts = map[string]timeCount{
	"%s":         {unit: number{digits: 1, exp: 6}, utc: true},
	"epoch":      {unit: number{digits: 1, exp: 6}, utc: true},
	"epoch_ms":   {unit: number{digits: 1, exp: 3}, utc: true},
	"epoch_us":   {unit: number{digits: 1}, utc: true},
	"epoch_ns":   {unit: number{digits: 1, exp: -3}, utc: true},
	"serial":     {unit: number{digits: 864, exp: 8}, start: -25569 * secondsPerDay, lotus: true},
	"serial1904": {unit: number{digits: 864, exp: 8}, start: -24107 * secondsPerDay},
}

func (t *timeCount) parse(c *clock, text []byte) bool {
	n, ok := numberStyle{point: '.'}.parse(text)
	if !ok {
		n, ok = numberStyle{point: ','}.parse(text)
	}
	// A spreadsheet shows a long number as 1.7E+09, and its digits are then lost.
	if !ok || n.exp > 0 && t.utc && bytes.Contains(text, []byte("E+")) {
		return false
	}
	n = n.times(t.unit)
	for ; n.exp < 0 && n.long == nil && t.utc; n.exp++ {
		n.digits /= 10
	}
	for ; n.exp > 0 && n.long == nil && n.digits < math.MaxInt64/10; n.exp-- {
		n.digits *= 10
	}
	micros, err := n.int()
	if !t.utc || errors.Is(err, errNotWhole) {
		exact, _ := n.float()
		if micros, err = int64(exact), nil; !t.utc { // a fraction of a day is never exact
			micros = int64(math.Round(exact/1000)) * 1000
		}
		if math.Abs(exact) > 1e18 {
			err = errIntRange
		}
	}
	const day = secondsPerDay * microsPerSecond
	if t.lotus && micros < 60*day {
		micros += day
	} else if t.lotus && micros < 61*day {
		return true // with the empty clock, which is no date
	}
	at := time.UnixMicro(micros + t.start*microsPerSecond).UTC()
	if err != nil || at.Year() > 9999 || !t.utc && (n.negative || t.lotus && micros < 2*day) {
		return true
	}
	year, month, monthDay := at.Date()
	*c = clock{year: year, month: int(month), day: monthDay, micro: at.Nanosecond() / 1000, zoned: t.utc}
	c.hour, c.minute, c.second = at.Clock()
	return true
}
