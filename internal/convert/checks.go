package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
)

// checks are what a field's value must meet.
type checks struct {
	checked  bool // any of the rest is set
	min, max *Value
	fallback *Value // in place of a missing value
	lenient  bool   // a bad value is a missing one
	required bool
	bound    bool           // it is taken from the sender's name
	sender   *regexp.Regexp // what it must be in the sender's name
}

// senderError says that a row is not its sender's to send.
type senderError struct{ error }

func (f *rule) compileChecks(spec Field) (err *SettingError) {
	// Limits and defaults are in the units of the record.
	final := field{Column: f.Column, style: f.style, zone: f.zone}
	for _, s := range []struct {
		key  string
		text Scalar
		into **Value
	}{{"min", spec.Min, &f.min}, {"max", spec.Max, &f.max}, {"default", spec.Default, &f.fallback}} {
		if s.text == "" {
			continue
		}
		if s.key != "default" && !f.isNumber() && !f.isTime() {
			return badSetting(s.key, "needs a number, a date or a time as the field's type")
		}
		v, err := final.settingValue(s.text)
		if err != nil || v.Null {
			return badSetting(s.key, "%q is not a value of type %s", s.text, f.Type)
		}
		*s.into, f.checked = &v, true
	}
	if f.min != nil && f.max != nil && compareValues(f.Type, f.min, f.max) > 0 {
		return badSetting("min", "is more than `max`")
	}
	if spec.Invalid != "" && spec.Invalid != "reject" && spec.Invalid != "missing" {
		return badSetting("invalid", "must be reject or missing")
	}
	if spec.Sender == "true" {
		spec.Sender = ".+"
	}
	if f.sender, err = compilePattern("sender", spec.Sender); err != nil {
		return err
	}
	if f.sender != nil {
		if f.sender.NumSubexp() != 1 && spec.Sender != ".+" {
			return badSetting("sender", "must be true, or a pattern whose one group is this value in the sender's name, such as 'station-(.*)'")
		}
		f.sender = anchored(f.sender)
	}
	f.lenient, f.required = spec.Invalid == "missing", spec.Required
	f.checked = f.checked || f.lenient || f.required || f.sender != nil
	return nil
}

// check applies a field's checks to a value that was read with the error err.
func (r *Reader) check(f *rule, v *Value, err error) error {
	if err == nil && !v.Null {
		err = f.checkRange(v)
	}
	if (f.bound || f.sender != nil) && r.origin.Sender == "" {
		return senderError{fmt.Errorf("%s: goes by the sender, and there is none; dxp convert takes one with --sender", f.Name)}
	}
	if f.bound && err == nil && v.Null {
		err = fmt.Errorf("%s: the sender %q gives no value", f.Name, r.origin.Sender)
	}
	if f.bound && err != nil {
		return senderError{err}
	}
	if err != nil {
		if !f.lenient || blamesFormat(err) {
			return err
		}
		*v = Value{Null: true}
	}
	if v.Null && f.fallback != nil {
		*v = *f.fallback
	}
	if v.Null && f.required {
		return cmp.Or(err, fmt.Errorf("%s: is missing, and is `required`", f.Name))
	}
	if f.sender != nil {
		return r.checkSender(f, v)
	}
	return nil
}

// blamesFormat reports whether a value is good, and only a setting keeps it from being read.
func blamesFormat(err error) bool {
	_, style := errors.AsType[styleError](err)
	return style || errors.Is(err, errNoZone)
}

func (f *rule) checkRange(v *Value) error {
	switch {
	case f.min != nil && compareValues(f.Type, v, f.min) < 0:
		return fmt.Errorf("%s: %s is below the `min` of %s", f.Name, v.Append(nil, f.Type), f.min.Append(nil, f.Type))
	case f.max != nil && compareValues(f.Type, v, f.max) > 0:
		return fmt.Errorf("%s: %s is above the `max` of %s", f.Name, v.Append(nil, f.Type), f.max.Append(nil, f.Type))
	}
	return nil
}

func compareValues(t Type, a, b *Value) int {
	switch t {
	case Float:
		return cmp.Compare(a.Float, b.Float)
	case Decimal:
		return decimalNumber(a.Text).compare(decimalNumber(b.Text))
	}
	return cmp.Compare(a.Int, b.Int)
}

// decimalNumber reads the text of a decimal value, which scaling may have made of any length.
func decimalNumber(text []byte) number {
	n, ok := numberStyle{point: '.'}.parse(text)
	if !ok {
		_, places, _ := bytes.Cut(text, []byte("."))
		n = number{exp: -len(places), negative: text[0] == '-'}
		n.setLong(text)
	}
	return n
}

func (r *Reader) checkSender(f *rule, v *Value) error {
	own, known := r.ownValues[f]
	if !known {
		if groups := f.sender.FindStringSubmatch(r.origin.Sender); groups != nil {
			own = groups[len(groups)-1]
		}
		if r.ownValues == nil {
			r.ownValues = map[*rule]string{}
		}
		r.ownValues[f] = own
	}
	var room [40]byte
	text := v.Append(room[:0], f.Type)
	switch {
	case own == "":
		return senderError{fmt.Errorf("%s: the sender %q does not match this field's `sender`, so it may send no rows", f.Name, r.origin.Sender)}
	case string(text) != own:
		return senderError{fmt.Errorf("%s: is %q, but the sender %q may send only rows of %q", f.Name, excerpt(bytes.Clone(text)), r.origin.Sender, own)}
	}
	return nil
}
