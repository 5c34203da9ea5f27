package convert

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// fact is something that a field can take from outside the row.
type fact struct {
	typ   Type
	value func(*Reader, *row) Value
}

const (
	senderFact      = "sender"
	notedSenderFact = "message.sender" // it may be missing
)

var facts = map[string]fact{
	senderFact:      textFact(func(r *Reader) string { return r.origin.Sender }),
	notedSenderFact: textFact(func(r *Reader) string { return r.origin.Sender }),
	"message.id":    textFact(func(r *Reader) string { return r.origin.MessageID }),
	"file.name":     textFact(func(r *Reader) string { _, name := path.Split(r.file.Name); return name }),
	"file.path":     textFact(func(r *Reader) string { return r.file.Name }),
	"file.sent_as":  textFact(func(r *Reader) string { return r.origin.Name }),
	"file.sha256":   textFact(func(r *Reader) string { return r.origin.SHA256 }),
	"file.location": textFact(func(r *Reader) string { return r.origin.Location }),
	"file.size":     {Int, func(r *Reader, _ *row) Value { return Value{Int: r.origin.Size} }},

	"message.accepted": timeFact(func(r *Reader) time.Time { return r.origin.Accepted }),
	"file.modified":    timeFact(func(r *Reader) time.Time { return r.file.Modified }),
	"file.time":        timeFact(func(r *Reader) time.Time { return r.file.Time() }),
}

// factOwners are the words that the dotted names of facts start with.
var factOwners = []string{"file", "message", "properties", "preamble"}

func textFact(get func(*Reader) string) fact {
	return fact{Text, func(r *Reader, _ *row) Value { return textValue([]byte(Storable(get(r)))) }}
}

func timeFact(get func(*Reader) time.Time) fact {
	return fact{Time, func(r *Reader, _ *row) Value {
		if at := get(r); !at.IsZero() {
			return Value{Int: at.UnixMicro()}
		}
		return Value{Null: true}
	}}
}

func textValue(text []byte) Value {
	if text = trim(text); len(text) == 0 {
		return Value{Null: true}
	}
	return Value{Text: text}
}

// input returns the field that a setting names: an earlier one, or else one that is made for a fact.
func (c *Converter) input(key, name string) (int, *SettingError) {
	for i := len(c.fields) - 1; i >= 0; i-- {
		if c.fields[i].Name == name {
			return i, nil
		}
	}
	found, known := facts[name]
	made := rule{hidden: true}
	switch owner, part, _ := strings.Cut(name, "."); {
	case known:
	case owner == "properties" && part != "":
		found = textFact(func(r *Reader) string { return r.origin.Properties[part] })
	case owner == "preamble" && c.preamble != nil && c.preamble.SubexpIndex(part) >= 0:
		found = textFact(func(r *Reader) string { return string(r.state.Captured[part]) })
	case owner == "preamble":
		return 0, badSetting(key, "%s needs a group (?P<%s>...) in the format's `preamble`", name, cmp.Or(part, "NAME"))
	case name == "group" && c.unpivots():
		found, made.level = fact{Text, func(_ *Reader, cells *row) Value { return textValue(cells.label) }}, perGroup
	case name == "group":
		return 0, badSetting(key, "group needs `unpivot` in the format")
	default:
		return 0, badSetting(key, "%q is neither a field listed earlier nor one of %s and properties.NAME", name, strings.Join(slices.Sorted(maps.Keys(facts)), ", "))
	}
	made.Column, made.fact = Column{name, found.typ}, found.value
	return c.add(made), nil
}
