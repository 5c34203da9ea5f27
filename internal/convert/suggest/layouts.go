package suggest

import (
	"strings"
)

var (
	clockShape = lazy(`(?i)(\d{1,2})([:时時])\d{1,2}(分)?(?:(:?)(\d{2})(?:\.\d+)?(秒)?)?( ?[ap]m)?( ?)(Z|UTC|GMT|[+-]\d{2}(?::?\d{2})?)?`)
	timeToken  = lazy(`%.|\d+|[A-Za-z]+`)
	monthName  = lazy(`(?i)^(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)$`)
	dayName    = lazy(`(?i)^(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?$`)
	yearStart  = lazy(`^(?:18|19|20)\d\d`)
	packed     = map[int]string{2: "%H", 4: "%H%M", 6: "%H%M%S"}
)

// withClock replaces a time of day by its directives.
func withClock(text string) string {
	at := clockShape().FindStringSubmatchIndex(text)
	if at == nil {
		return text
	}
	m := clockShape().FindStringSubmatch(text)
	layout := "%H" + m[2] + "%M" + m[3]
	if m[5] != "" {
		layout += m[4] + "%S" + m[6]
	}
	if m[7] != "" {
		layout = "%I" + layout[2:] + m[7][:len(m[7])-2] + "%p"
	}
	if layout += m[8]; m[9] != "" {
		layout += "%z"
	}
	return text[:at[0]] + layout + text[at[1]:]
}

// clockLayout returns the layout of a time of day that stands alone, or "".
func clockLayout(text string) string {
	if text == "" || clockShape().FindString(text) != text {
		return ""
	}
	return withClock(text)
}

// layoutsOf returns the layouts that a date or a time may have, by its shape alone.
func layoutsOf(text string) (layouts []string) {
	if text = inASCII(text); len(text) > 60 || strings.ContainsAny(text, "%\x00") {
		return nil
	}
	var runs []string
	named, foreign := false, false
	// Each run of digits leaves a NUL, to be filled in below.
	frame := timeToken().ReplaceAllStringFunc(withClock(text), func(token string) string {
		switch {
		case token[0] == '%' || token == "T":
			return token
		case token[0] <= '9':
			runs = append(runs, token)
			return "\x00"
		case monthName().MatchString(token):
			named = true
			return "%b"
		case dayName().MatchString(token):
			return "%a"
		case token == "Z" || token == "UTC" || token == "GMT":
			return "%z"
		}
		foreign = true
		return token
	})
	// Small numbers side by side are more likely cells than a date.
	if listed := !named && len(runs) >= 3 && len(runs[0])+len(runs[2]) < 5 && strings.Contains(frame, "\x00 \x00 \x00"); foreign || listed ||
		strings.ContainsAny(frame, ";|\t") || !named && strings.Contains(frame, ",\x00") {
		return nil
	}
	for _, order := range ordersOf(runs, named) {
		layout := frame
		for _, directive := range order {
			layout = strings.Replace(layout, "\x00", directive, 1)
		}
		layouts = append(layouts, layout)
	}
	return layouts
}

// ordersOf returns what the runs of digits in a date may stand for.
func ordersOf(runs []string, monthNamed bool) (orders [][]string) {
	isYear := func(i int) bool { return len(runs[i]) == 4 && yearStart().MatchString(runs[i]) }
	date := 3 // how many runs it takes
	switch {
	case monthNamed && len(runs) >= 2 && isYear(0):
		orders, date = [][]string{{"%Y", "%d"}}, 2
	case monthNamed && len(runs) >= 2 && isYear(1):
		orders, date = [][]string{{"%d", "%Y"}}, 2
	case monthNamed && len(runs) >= 2:
		orders, date = [][]string{{"%d", "%y"}}, 2
	case len(runs) >= 1 && len(runs[0]) >= 8 && yearStart().MatchString(runs[0]) && (len(runs[0]) == 8 || packed[len(runs[0])-8] != ""):
		orders, date = [][]string{{"%Y%m%d" + packed[len(runs[0])-8]}}, 1
	case len(runs) < 3 || len(runs[1]) > 2:
		return nil
	case isYear(0):
		orders = [][]string{{"%Y", "%m", "%d"}}
	case isYear(2) && len(runs[0]) <= 2:
		orders = [][]string{{"%d", "%m", "%Y"}, {"%m", "%d", "%Y"}}
	case len(runs[0]) <= 2 && len(runs[2]) == 2:
		orders = [][]string{{"%d", "%m", "%y"}, {"%m", "%d", "%y"}, {"%y", "%m", "%d"}}
	default:
		return nil
	}
	var clock []string
	switch rest := runs[date:]; {
	case len(rest) == 1 && packed[len(rest[0])] != "":
		clock = []string{packed[len(rest[0])]}
	case len(rest) > 0:
		return nil
	}
	for i := range orders {
		orders[i] = append(orders[i], clock...)
	}
	return orders
}

// isValue reports whether a cell is a number or a time, as no name of a column is.
func isValue(text string) bool {
	return isNumber(text) || strings.ContainsAny(text, "0123456789") && (clockLayout(text) != "" || layoutsOf(text) != nil)
}

func hasClock(layout string) bool {
	return strings.Contains(layout, "%H") || strings.Contains(layout, "%I")
}
