package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/internal/convert/xmlscan"
)

// shown is how many digits of a number a spreadsheet keeps.
const shown = 15

// style is what a number format says of a number's meaning.
type style struct {
	date, clock bool
	elapsed     bool  // hours that go past 24
	width       uint8 // of a format such as 00000, which shows an id's leading zeros
}

func (w *workbook) loadStyles(name string) error {
	custom, inCells := map[int]style{}, false
	return w.eachEntry(name, func(in *xmlscan.Scanner) {
		id, _ := whole(in.Attr("numFmtId"))
		switch {
		case in.Depth() == 2:
			inCells = in.Is("cellXfs")
		case in.Depth() == 3 && in.Is("numFmt"):
			custom[id] = parseFormat(string(in.Attr("formatCode")))
		case inCells && in.Is("xf"):
			look, ok := custom[id]
			if !ok {
				look = builtIn(id)
			}
			w.styles = append(w.styles, look)
		}
	})
}

// builtIn knows the formats that have only a number. Those from 27 on are East Asian.
func builtIn(id int) style {
	switch {
	case id == 22:
		return style{date: true, clock: true}
	case id == 46:
		return style{clock: true, elapsed: true}
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return style{clock: true}
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return style{date: true}
	}
	return style{}
}

func parseFormat(code string) (look style) {
	if len(code) > 1 && len(code) < 20 && strings.Trim(code, "0") == "" {
		return style{width: uint8(len(code))}
	}
	code = strings.ToLower(code)
	month := false
	for i := 0; i < len(code) && code[i] != ';'; i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			literal, _, _ := strings.Cut(code[i+1:], `"`)
			i += len(literal) + 1
		case '[':
			inside, _, _ := strings.Cut(code[i+1:], "]")
			if i += len(inside) + 1; inside != "" && strings.Trim(inside, "hms") == "" {
				look.clock, look.elapsed = true, true
			}
		case '#', '?':
			return style{}
		case '0':
			if !look.clock { // else it is a fraction of a second
				return style{}
			}
		case 'y', 'd':
			look.date = true
		case 'h', 's':
			look.clock = true
		case 'm':
			month = true
		}
	}
	look.date = look.date || month && !look.clock
	return look
}

// appendNumber appends a number as a spreadsheet means it: a date or time in ISO 8601, and anything
// else to 15 digits, past which there is only the noise of binary fractions.
func (look style) appendNumber(dst, raw []byte, in1904 bool) []byte {
	if look == (style{}) && isPlain(raw) {
		return appendRounded(dst, raw)
	}
	n, err := strconv.ParseFloat(string(bytes.TrimSpace(raw)), 64)
	const lastDay = 2958465 // 9999-12-31
	switch {
	case err != nil:
		return append(dst, raw...)
	case (look.date || look.clock) && n >= 0 && n < lastDay+1:
		return look.appendTime(dst, n, in1904)
	case look.width > 0 && n >= 0 && n < 1e15 && n == math.Trunc(n):
		return fmt.Appendf(dst, "%0*d", int(look.width), int64(n))
	}
	if size := math.Abs(n); size != 0 && (size < 1e-20 || size >= 1e21) {
		return strconv.AppendFloat(dst, n, 'g', shown, 64)
	}
	var digits [48]byte
	return appendRounded(dst, strconv.AppendFloat(digits[:0], n, 'f', -1, 64))
}

// isPlain reports whether a number has no exponent.
func isPlain(raw []byte) bool {
	for _, c := range raw {
		if (c < '0' || c > '9') && c != '.' && c != '-' {
			return false
		}
	}
	return true
}

// appendRounded rounds the fraction of a plain number. It works on the digits, which is far quicker than parsing them.
func appendRounded(dst, raw []byte) []byte {
	point := bytes.IndexByte(raw, '.')
	if len(raw) <= shown || point < 0 {
		return append(dst, raw...)
	}
	first := 0
	for first < len(raw) && raw[first] < '1' {
		first++
	}
	end := first + shown
	if first < point {
		end = max(end, point) + 1
	}
	start, up := len(dst), end < len(raw) && raw[end] >= '5'
	dst = append(dst, raw[:min(end, len(raw))]...)
	for i := len(dst) - 1; up; i-- {
		switch {
		case i < start || dst[i] == '-':
			dst, up = slices.Insert(dst, i+1, '1'), false
		case dst[i] == '9':
			dst[i] = '0'
		case dst[i] != '.':
			dst[i], up = dst[i]+1, false
		}
	}
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

func (look style) appendTime(dst []byte, serial float64, in1904 bool) []byte {
	const (
		day       = 24 * 60 * 60 * 1000
		unixEpoch = 25569
		leapDay   = 60 // 29 February 1900, which spreadsheets count although there was none
	)
	total := int64(math.Round(serial * day))
	days, clock := total/day, total%day
	switch {
	case look.elapsed || !look.date && total <= day || days == 0 && !in1904:
		dst = fmt.Appendf(dst, "%02d:", total/(day/24))
		return time.UnixMilli(clock).UTC().AppendFormat(dst, "04:05.999")
	case in1904:
		days += 1462
	case days == leapDay:
		return append(dst, "1900-02-29"...)
	case days < leapDay:
		days++
	}
	layout := "2006-01-02T15:04:05.999"
	if clock == 0 && !look.clock {
		layout = time.DateOnly
	}
	return time.UnixMilli((days-unixEpoch)*day+clock).UTC().AppendFormat(dst, layout)
}
