package convert

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

const (
	maxNumberBytes = 400
	maxExponent    = 400
)

// number is exactly digits × 10^exp, so that scaling adds no error.
type number struct {
	digits   uint64
	long     *big.Int // in place of digits when they do not fit
	exp      int
	negative bool
}

// numberStyle is how a format's files write numbers.
type numberStyle struct {
	point     byte
	thousands [][]byte // spellings of the mark between groups of three digits
}

func compileNumberStyle(f Format) (numberStyle, *SettingError) {
	s := numberStyle{point: '.'}
	switch f.Decimal {
	case "", ".":
	case ",":
		s.point = ','
	default:
		return s, badSetting("decimal", `must be "." or ","`)
	}
	switch f.Thousands {
	case "":
	case Scalar(s.point):
		return s, badSetting("thousands", "must differ from `decimal`, which is %q", string(s.point))
	case ",", ".":
		s.thousands = [][]byte{[]byte(f.Thousands)}
	case "'":
		s.thousands = [][]byte{[]byte("'"), []byte("’")}
	case " ":
		s.thousands = [][]byte{[]byte(" "), []byte("\u00a0"), []byte("\u202f"), []byte("\u2009")}
	default:
		return s, badSetting("thousands", `must be ",", ".", "'" or " "`)
	}
	return s, nil
}

func isDigit(c byte) bool { return c-'0' < 10 }

// cutSign takes a leading plus, hyphen or typographic minus.
func cutSign(text []byte) (rest []byte, negative bool) {
	switch {
	case len(text) == 0 || isDigit(text[0]):
		return text, false
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0] == '-'
	}
	return bytes.CutPrefix(text, []byte("−"))
}

func (s numberStyle) parse(text []byte) (n number, ok bool) {
	if len(text) > maxNumberBytes {
		return n, false
	}
	text, n.negative = cutSign(text)
	i, count := 0, 0
	for {
		for ; i < len(text) && isDigit(text[i]); i++ {
			n.digits = n.digits*10 + uint64(text[i]-'0')
			count++
		}
		if s.thousands == nil {
			break
		}
		// Only the first group may be short, and it never starts with 0: 0,125 is no thousand.
		mark := s.groupMark(text[i:])
		if mark == 0 || count == 0 || count == i && count > 3 || text[0] == '0' {
			break
		}
		i += mark
	}
	if i < len(text) && text[i] == s.point {
		for i++; i < len(text) && isDigit(text[i]); i++ {
			n.digits = n.digits*10 + uint64(text[i]-'0')
			count++
			n.exp--
		}
	}
	if count > 18 {
		n.setLong(text[:i])
	}
	if i < len(text) {
		exp, ok := parseExponent(text[i:])
		n.exp += exp
		return n, ok && count > 0
	}
	return n, count > 0
}

// groupMark returns the length of a thousands mark that stands before exactly three digits, or 0.
func (s numberStyle) groupMark(text []byte) int {
	for _, mark := range s.thousands {
		if rest, ok := bytes.CutPrefix(text, mark); ok && countDigits(rest) == 3 {
			return len(mark)
		}
	}
	return 0
}

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// atoi reads text that is known to be a few digits.
func atoi(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

func parseExponent(text []byte) (exp int, ok bool) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	text, negative := cutSign(text[1:])
	if len(text) == 0 || len(text) > 4 || countDigits(text) != len(text) || atoi(text) > maxExponent {
		return 0, false
	}
	if negative {
		return -atoi(text), true
	}
	return atoi(text), true
}

// setLong sets the digits from text that may hold too many for a uint64.
func (n *number) setLong(text []byte) {
	digits := make([]byte, 0, maxNumberBytes)
	for _, c := range text {
		if isDigit(c) {
			digits = append(digits, c)
		}
	}
	var err error
	if n.digits, err = strconv.ParseUint(string(digits), 10, 64); err != nil {
		n.digits = 0
		n.long, _ = new(big.Int).SetString(string(digits), 10)
	}
}

// explain says why text is not a number, and which setting would make it one.
func (s numberStyle) explain(text []byte) error {
	other := numberStyle{point: '.' + ',' - s.point}
	_, otherPoint := other.parse(text)
	for _, mark := range []string{string(other.point), " ", "'"} {
		style, _ := compileNumberStyle(Format{Decimal: Scalar(s.point), Thousands: Scalar(mark)})
		if _, grouped := style.parse(text); grouped && otherPoint {
			return styleError("could hold a decimal or a thousands mark; set `decimal: \"" + mark + "\"` or `thousands: \"" + mark + "\"`")
		} else if grouped {
			return styleError("is not a plain number; if its digits are grouped, set `thousands: \"" + mark + "\"`")
		}
		style, _ = compileNumberStyle(Format{Decimal: Scalar(other.point), Thousands: Scalar(s.point)})
		if _, swapped := style.parse(text); swapped && !otherPoint {
			return styleError("is not a plain number; it needs `decimal: \"" + string(other.point) + "\"` and `thousands: \"" + string(s.point) + "\"`")
		}
	}
	if otherPoint {
		return styleError("has another decimal mark than the format; set `decimal: \"" + string(other.point) + "\"`")
	}
	return errNotNumber
}

// styleError is about a number that is written in another style than the format's.
type styleError string

func (e styleError) Error() string { return string(e) }

var (
	errNotNumber = errors.New("is not a number; markers go in `missing`, codes in `map` and trailing flags in `suffix`")
	errNotWhole  = errors.New("does not give a whole number; use type float or decimal")
	errIntRange  = errors.New("is too large for an int; use type decimal or text")
	errRange     = errors.New("is too large for a float; use type decimal or text")
)

// shortest returns the one form that all spellings of a short number share.
func (n number) shortest() number {
	if n.long != nil {
		return n
	}
	if n.digits == 0 {
		return number{}
	}
	for n.digits%10 == 0 {
		n.digits /= 10
		n.exp++
	}
	return n
}

// times multiplies by a short number.
func (n number) times(by number) number {
	n.exp += by.exp
	n.negative = n.negative != by.negative
	if n.long == nil {
		high, low := bits.Mul64(n.digits, by.digits)
		if high == 0 {
			n.digits = low
			return n
		}
		n.long = new(big.Int).SetUint64(n.digits)
	}
	n.long, n.digits = new(big.Int).Mul(n.long, new(big.Int).SetUint64(by.digits)), 0
	return n
}

// plus adds exactly. The sum has the places of whichever has more.
func (n number) plus(other number) number {
	if n.exp < other.exp {
		n, other = other, n
	}
	const small = 1 << 62
	shift := n.exp - other.exp
	if n.long == nil && other.long == nil && shift <= 18 && other.digits < small {
		if high, low := bits.Mul64(n.digits, uint64(powersOfTen[shift])); high == 0 && low < small {
			sum := signed(low, n.negative) + signed(other.digits, other.negative)
			return number{digits: uint64(max(sum, -sum)), exp: other.exp, negative: sum < 0}
		}
	}
	sum := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(shift)), nil)
	sum.Mul(sum, n.big()).Add(sum, other.big())
	n = number{exp: other.exp, negative: sum.Sign() < 0}
	if sum.Abs(sum).IsUint64() {
		n.digits = sum.Uint64()
	} else {
		n.long = sum
	}
	return n
}

func signed(digits uint64, negative bool) int64 {
	if negative {
		return -int64(digits)
	}
	return int64(digits)
}

// big returns the digits with their sign.
func (n number) big() *big.Int {
	digits := new(big.Int).SetUint64(n.digits)
	if n.long != nil {
		digits.Set(n.long)
	}
	if n.negative {
		digits.Neg(digits)
	}
	return digits
}

// compare returns -1, 0 or 1 as n is less than, equal to or more than other.
func (n number) compare(other number) int {
	other.negative = !other.negative
	return n.plus(other).big().Sign()
}

func (n number) int() (int64, error) {
	if n.exp == 0 && n.long == nil && n.digits <= math.MaxInt64 {
		return signed(n.digits, n.negative), nil
	}
	var buf [32]byte
	whole, fraction, _ := bytes.Cut(n.append(buf[:0]), []byte("."))
	if len(bytes.TrimRight(fraction, "0")) > 0 {
		return 0, errNotWhole
	}
	i, err := strconv.ParseInt(string(whole), 10, 64)
	if err != nil {
		return 0, errIntRange
	}
	return i, nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22}

// float returns the float64 nearest to n.
func (n number) float() (float64, error) {
	// Both operands are exact here, so the one operation rounds correctly.
	if n.long == nil && n.digits < 1<<53 && -len(powersOfTen) < n.exp && n.exp < len(powersOfTen) {
		digits := float64(signed(n.digits, n.negative))
		if n.exp < 0 {
			return digits / powersOfTen[-n.exp], nil
		}
		return digits * powersOfTen[n.exp], nil
	}
	var buf [32]byte
	f, err := strconv.ParseFloat(string(n.append(buf[:0])), 64)
	if err != nil {
		return 0, errRange
	}
	return f, nil
}

// append writes n without an exponent, keeping the places that it was written with.
func (n number) append(dst []byte) []byte {
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], n.digits, 10)
	if n.long != nil {
		digits = []byte(n.long.String())
	}
	zero := digits[0] == '0'
	if n.negative && !zero {
		dst = append(dst, '-')
	}
	switch whole := len(digits) + n.exp; {
	case n.exp >= 0 && zero:
		return append(dst, '0')
	case n.exp >= 0:
		return appendZeros(append(dst, digits...), n.exp)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}
