package convert

import (
	"fmt"
	"strings"
	"time"
)

// layout is a compiled strftime layout.
type layout struct {
	steps    []step
	zoned    bool
	count    *timeCount // in place of steps, if the time is one number
	lacks    byte       // the least of Y, m and d that a reference must supply, or 0
	coarse   bool       // it gives just a year or a month, which stands for its first day
	mismatch error
}

// step is a directive, a space, or (with no verb) one literal byte.
type step struct {
	verb    byte
	literal byte
	width   int  // the digits of a numeric directive
	run     int  // on the first of several numbers that touch: the digits of them all
	packed  bool // touches another number, so its padding cannot be left out
}

var (
	shorthands = map[byte]string{
		'F': "%Y-%m-%d", 'D': "%m/%d/%y", 'T': "%H:%M:%S", 'R': "%H:%M",
		'e': "%d", 'k': "%H", 'l': "%I", 'B': "%b", 'h': "%b", 'A': "%a", 'P': "%p", 'Z': "%z",
	}
	widths = map[byte]int{'Y': 4, 'y': 2, 'm': 2, 'd': 2, 'j': 3, 'H': 2, 'I': 2, 'M': 2, 'S': 2}
)

func compileLayout(text string) (*layout, *SettingError) {
	l := &layout{mismatch: fmt.Errorf("does not fit the `layout` %q", text)}
	if count, ok := timeCounts[text]; ok {
		l.count, l.zoned = &count, count.utc
		return l, nil
	}
	if err := l.add(strings.TrimSpace(text)); err != nil {
		return nil, err
	}
	count := func(verbs string) (n int) {
		for _, s := range l.steps {
			if s.verb != 0 && strings.IndexByte(verbs, s.verb) >= 0 {
				n++
			}
		}
		return n
	}
	for _, part := range []string{"Yy", "mbj", "dj", "HI", "M", "S", "f", "z", "p"} {
		if count(part) > 1 {
			return nil, badSetting("layout", "%q gives one part of the time twice; %%m is the month and %%M the minute", text)
		}
	}
	switch year, month, day, hour := count("Yy") > 0, count("mbj") > 0, count("dj") > 0, count("HI") > 0; {
	case year && month && day:
	case year && !day && !hour:
		l.coarse = true
	case !year && month && day:
		l.lacks = 'Y'
	case !year && day:
		l.lacks = 'm'
	case !year && !month && hour:
		l.lacks = 'd'
	default:
		return nil, badSetting("layout", "%q needs a year, a month and a day, written as in \"%%Y-%%m-%%d %%H:%%M\", or is one of epoch, epoch_ms and serial", text)
	}
	switch {
	case count("I") != count("p"):
		return nil, badSetting("layout", "a 12-hour clock needs both %%I and %%p")
	case count("M") > count("HI") || count("S") > count("M") || count("f") > count("S"):
		return nil, badSetting("layout", "%q has a part of the time of day without the larger parts", text)
	}
	l.zoned = count("z") > 0
	l.markRuns()
	return l, nil
}

func (l *layout) add(text string) *SettingError {
	for i := 0; i < len(text); i++ {
		if text[i] == ' ' {
			if len(l.steps) == 0 || l.steps[len(l.steps)-1].verb != ' ' {
				l.steps = append(l.steps, step{verb: ' '})
			}
			continue
		}
		if text[i] != '%' {
			l.steps = append(l.steps, step{literal: text[i]})
			continue
		}
		if i++; i < len(text) && (text[i] == '-' || text[i] == ':') { // %-d and %:z read as %d and %z
			i++
		}
		switch {
		case i == len(text):
			return badSetting("layout", "ends in the middle of a directive; a percent sign is written %%%%")
		case text[i] == '%':
			l.steps = append(l.steps, step{literal: '%'})
		case shorthands[text[i]] != "":
			_ = l.add(shorthands[text[i]])
		case widths[text[i]] > 0 || strings.IndexByte("bafpz", text[i]) >= 0:
			l.steps = append(l.steps, step{verb: text[i], width: widths[text[i]]})
		default:
			return badSetting("layout", "%%%c is not a directive; use %%Y %%y %%m %%b %%d %%j %%a %%H %%I %%p %%M %%S %%f or %%z", text[i])
		}
	}
	return nil
}

func (l *layout) markRuns() {
	for first := 0; first < len(l.steps); first++ {
		end, digits := first, 0
		for ; end < len(l.steps) && l.steps[end].width > 0; end++ {
			digits += l.steps[end].width
		}
		if end-first > 1 {
			l.steps[first].run = digits
			for i := first; i < end; i++ {
				l.steps[i].packed = true
			}
		}
		first = end
	}
}

func (l *layout) parse(c *clock, text []byte) bool {
	if l.count != nil {
		return l.count.parse(c, text)
	}
	if l.coarse {
		c.month, c.day = 1, 1
	}
	s := scanner{text}
	var twelve, pm bool
	absent := 0 // leading zeros that a packed time of day has lost
	for i := range l.steps {
		st := &l.steps[i]
		var ok bool
		switch st.verb {
		case 0:
			ok = s.take(st.literal)
		case ' ':
			// Numbers must be kept apart; next to anything else the space is only looks.
			ok = s.space() || i == 0 || l.steps[i-1].width == 0 || i+1 == len(l.steps) || l.steps[i+1].width == 0
		case 'b':
			c.month, ok = s.name(12, func(i int) string { return time.Month(i).String() })
		case 'a':
			_, ok = s.name(7, func(i int) string { return time.Weekday(i % 7).String() })
		case 'p':
			pm, ok = s.meridiem()
			twelve = true
		case 'f':
			ok = s.fraction(c)
		case 'z':
			ok = s.zone(c)
		default:
			s.space()
			if st.run > 0 && st.verb == 'H' { // loggers write 09:30 as the number 930
				if absent = max(0, st.run-countDigits(s.text)); absent == st.run {
					return false
				}
			}
			least, most := 1, st.width-min(absent, st.width)
			absent -= st.width - most
			if st.packed || st.verb == 'Y' || st.verb == 'y' {
				least = most
			}
			ok = s.number(c.part(st.verb), least, most)
			switch st.verb {
			case 'y':
				c.year = 1969 + (c.year+31)%100
			case 'j':
				c.ordinal = true
			case 'S':
				if i+1 == len(l.steps) || l.steps[i+1].verb != 0 {
					ok = ok && s.optionalFraction(c)
				}
			}
		}
		if !ok {
			return false
		}
	}
	return s.done() && (!twelve || c.fromTwelve(pm))
}

// part returns where a numeric directive's value goes.
func (c *clock) part(verb byte) *int {
	switch verb {
	case 'Y', 'y':
		return &c.year
	case 'm':
		return &c.month
	case 'd':
		return &c.day
	case 'j':
		return &c.yearDay
	case 'M':
		return &c.minute
	case 'S':
		return &c.second
	default:
		return &c.hour
	}
}

// name takes one of n English names, whole or as its first three letters, and returns its number from 1.
func (s *scanner) name(n int, nameOf func(int) string) (int, bool) {
	for i := 1; i <= n; i++ {
		if name := nameOf(i); s.word(name) || s.word(name[:3]) {
			return i, true
		}
	}
	return 0, false
}
