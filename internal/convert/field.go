package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// field turns the text of a cell into a value.
type field struct {
	Column
	sources  []int // in mapping.sources; none for a constant
	constant Value
	style    numberStyle
	scale    *number
	offset   *number
	suffixes [][]byte
	layouts  []*layout // none for ISO 8601
	orISO    bool      // ISO 8601 serves too
	zone     *time.Location

	// What `missing` and `map` put in place of a cell, by its text and by its numeric value.
	byText   map[string]Value
	byLower  map[string]Value
	byNumber []numberSwap
}

type numberSwap struct {
	from number
	to   Value
}

func (f *field) isTime() bool   { return f.Type == Time || f.Type == Date }
func (f *field) isNumber() bool { return f.Type == Int || f.Type == Float || f.Type == Decimal }

func (f *field) compile(format Format, spec Field) *SettingError {
	switch {
	case spec.Scale != "" && !f.isNumber():
		return badSetting("scale", "needs type int, float or decimal")
	case spec.Offset != "" && !f.isNumber():
		return badSetting("offset", "needs type int, float or decimal; a time's offset goes in `zone`")
	case len(spec.Suffix) > 0 && !f.isNumber():
		return badSetting("suffix", "needs type int, float or decimal")
	case len(spec.Layout) > 0 && !f.isTime():
		return badSetting("layout", "needs type time or date")
	case spec.Zone != "" && f.Type != Time:
		return badSetting("zone", "needs type time")
	}
	if spec.Scale != "" {
		scale, ok := f.settingNumber(spec.Scale)
		if !ok || scale.long != nil || scale.digits == 0 {
			return badSetting("scale", "%q is not a number such as 0.1, other than 0 and of at most 18 digits", spec.Scale)
		}
		scale = scale.shortest()
		f.scale = &scale
	}
	if spec.Offset != "" {
		offset, ok := f.settingNumber(spec.Offset)
		if !ok {
			return badSetting("offset", "%q is not a number such as -273.15", spec.Offset)
		}
		f.offset = &offset
	}
	for _, suffix := range spec.Suffix {
		if suffix == "" || isDigit(suffix[0]) {
			return badSetting("suffix", "%q could be part of a number", suffix)
		}
		f.suffixes = append(f.suffixes, []byte(suffix))
	}
	if f.isTime() {
		if err := f.compileTime(spec, cmp.Or(spec.Zone, format.Zone)); err != nil {
			return err
		}
	}
	var err error
	if f.constant, err = f.settingValue(spec.Value); err != nil {
		return badSetting("value", "%q %v", spec.Value, err)
	}
	return f.compileSwaps(slices.Concat(format.Missing, spec.Missing), spec.Map)
}

func (f *field) compileSwaps(missing List, replace Map) *SettingError {
	// Targets are read before any swap exists, so that one swap never feeds another.
	targets := map[Scalar]Value{}
	keys := slices.Sorted(maps.Keys(replace))
	for _, key := range keys {
		v, err := f.settingValue(replace[key])
		if err != nil {
			return &SettingError{Path: []string{"map", string(key)}, Message: fmt.Sprintf("%q %v", replace[key], err)}
		}
		if len(trim([]byte(key))) == 0 {
			return badSetting("map", "an empty cell is always missing, and cannot be mapped")
		}
		targets[key] = v
	}
	f.byText, f.byLower = map[string]Value{}, map[string]Value{}
	for _, key := range slices.Concat(missing, keys) {
		to, mapped := targets[key]
		to.Null = to.Null || !mapped
		text := string(trim([]byte(key)))
		f.byText[text], f.byLower[strings.ToLower(text)] = to, to
		if n, ok := f.settingNumber(Scalar(text)); ok && n.long == nil {
			f.byNumber = slices.Insert(f.byNumber, 0, numberSwap{n.shortest(), to})
		}
	}
	return nil
}

// settingNumber reads a number in the configuration, which may use a point whatever the files use.
func (f *field) settingNumber(text Scalar) (number, bool) {
	if n, ok := (numberStyle{point: '.'}).parse([]byte(text)); ok {
		return n, true
	}
	return f.style.parse([]byte(text))
}

// settingValue reads a value in the configuration as if it stood in a cell.
func (f *field) settingValue(text Scalar) (v Value, err error) {
	if n, ok := f.settingNumber(text); ok && f.isNumber() {
		err = f.setNumber(&v, n, &workspace{})
	} else {
		err = f.parse(&v, trim([]byte(text)), &workspace{}, &timing{})
	}
	return v, err
}

// read sets v from the field's cells in a row.
func (f *field) read(v *Value, r *row, w *workspace, t *timing) (err error) {
	var cell []byte
	switch len(f.sources) {
	case 0:
		*v = f.constant
		return nil
	case 1:
		cell = r.cell(f.sources[0])
	default:
		cell, err = f.join(len(f.sources), func(i int) []byte { return r.cell(f.sources[i]) }, w)
	}
	if err == nil {
		err = f.parse(v, cell, w, t)
	}
	if err == nil {
		return nil
	}
	return f.retry(v, cell, err, w, t)
}

// retry gives a cell that failed with err a second chance, and otherwise names it in the error.
func (f *field) retry(v *Value, cell []byte, err error, w *workspace, t *timing) error {
	// East Asian keyboards type full-width digits, which can mean nothing else.
	if f.Type != Text && !errors.Is(err, errPartMissing) && !isASCII(cell) && f.parse(v, width.Fold.Bytes(cell), w, t) == nil {
		return nil
	}
	return fmt.Errorf("%s: %q %w", f.Name, excerpt(cell), err)
}

var (
	errPartMissing  = errors.New("lacks one of the columns that it is made from")
	errNUL          = errors.New("holds a NUL byte, so the row is damaged or `encoding` is wrong")
	errTimeAsNumber = errors.New("is a time that a spreadsheet has turned into a number; save that column as text")
	errNotBool      = errors.New("is not true or false; translate other words with `map`")
)

// join puts n parts together with spaces between them.
func (f *field) join(n int, part func(int) []byte, w *workspace) ([]byte, error) {
	start, parts := len(w.made), 0
	for i := range n {
		cell := part(i)
		if len(cell) == 0 || f.byText[string(cell)].Null {
			continue
		}
		if parts++; parts > 1 {
			w.made = append(w.made, ' ')
		}
		w.made = append(w.made, cell...)
	}
	joined := slices.Clip(w.made[start:])
	if parts > 0 && parts < n && f.Type != Text {
		return joined, errPartMissing
	}
	return joined, nil
}

func (f *field) parse(v *Value, cell []byte, w *workspace, t *timing) (err error) {
	*v = Value{}
	if len(cell) == 0 {
		v.Null = true
		return nil
	}
	if f.isNumber() {
		return f.parseNumber(v, cell, w)
	}
	if len(f.byText) > 0 {
		if to, ok := f.byText[string(cell)]; ok {
			*v = to
			return nil
		}
	}
	switch f.Type {
	case Text:
		if bytes.IndexByte(cell, 0) >= 0 {
			return errNUL
		}
		v.Text = slices.Clip(cell)
	case Bool:
		v.Int, err = parseBool(cell)
	default:
		v.Int, err = f.parseTime(cell, t)
	}
	if err != nil && f.swapWord(v, cell) {
		return nil
	}
	return err
}

// swapWord replaces a cell that is not of the field's type, where letter case cannot matter.
func (f *field) swapWord(v *Value, cell []byte) (ok bool) {
	if *v, ok = f.byText[string(cell)]; !ok {
		*v, ok = f.byLower[string(bytes.ToLower(cell))]
	}
	return ok
}

func (f *field) parseNumber(v *Value, cell []byte, w *workspace) error {
	n, ok := f.style.parse(cell)
	if (!ok || n.long != nil) && f.swapWord(v, cell) {
		return nil
	}
	if !ok {
		for _, suffix := range f.suffixes {
			rest, cut := bytes.CutSuffix(cell, suffix)
			if rest = trim(rest); !cut || len(rest) == 0 {
				continue
			}
			if n, ok = f.style.parse(rest); ok {
				break
			}
			if f.swapWord(v, rest) {
				return nil
			}
		}
		if !ok {
			return f.style.explain(cell)
		}
	}
	if len(f.byNumber) > 0 {
		shortest := n.shortest()
		for i := range f.byNumber {
			if f.byNumber[i].from == shortest {
				*v = f.byNumber[i].to
				return nil
			}
		}
	}
	return f.setNumber(v, n, w)
}

func (f *field) setNumber(v *Value, n number, w *workspace) (err error) {
	if f.scale != nil {
		n = n.times(*f.scale)
	}
	if f.offset != nil {
		n = n.plus(*f.offset)
	}
	switch f.Type {
	case Int:
		v.Int, err = n.int()
	case Float:
		v.Float, err = n.float()
	default:
		start := len(w.made)
		w.made = n.append(w.made)
		v.Text = slices.Clip(w.made[start:])
	}
	return err
}

var (
	trueWords  = []string{"1", "true", "t", "yes", "y", "on"}
	falseWords = []string{"0", "false", "f", "no", "n", "off"}
)

func parseBool(cell []byte) (int64, error) {
	for i := range trueWords {
		if equalFold(cell, trueWords[i]) {
			return 1, nil
		}
		if equalFold(cell, falseWords[i]) {
			return 0, nil
		}
	}
	return 0, errNotBool
}

func equalFold(b []byte, word string) bool {
	return len(b) == len(word) && bytes.EqualFold(b, []byte(word))
}

// trim drops padding, which includes the no-break and ideographic spaces.
func trim(cell []byte) []byte {
	if n := len(cell); n == 0 || cell[0]-'!' < 0x5e && cell[n-1]-'!' < 0x5e {
		return cell
	}
	return bytes.TrimSpace(cell)
}

// excerpt shortens text for a message.
func excerpt(text []byte) string {
	n := 80
	if len(text) <= n {
		return string(text)
	}
	for n > 77 && !utf8.RuneStart(text[n]) {
		n--
	}
	return string(text[:n]) + "…"
}
