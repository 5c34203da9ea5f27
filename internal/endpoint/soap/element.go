package soap

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
)

// maxElements bounds the header, and the operation without its embedded XML.
const maxElements = 10_000

const instanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"

// element is a part of an envelope. Its readers note what they ask for and what is wrong, and
// check then reports that, or else whatever nobody asked for. A nil one is absent, and reads as zero.
type element struct {
	name       xml.Name
	attributes map[xml.Name]string
	children   []*element
	content    []byte

	asked   []string
	isValue bool
	problem error
}

// tree reads the rest of the element that tag has opened.
func (s *scanner) tree(tag xml.StartElement, budget *int) (e *element, err error) {
	if *budget--; *budget < 0 {
		return nil, fault.New(fault.TooLarge, "a call is limited to %d elements, apart from embedded XML", maxElements)
	}
	e = &element{name: s.resolve(tag.Name), attributes: map[xml.Name]string{}}
	for _, a := range tag.Attr {
		if _, declares := declared(a); !declares {
			e.attributes[s.attributeName(a)] = a.Value
		}
	}
	if e.name == (xml.Name{Space: namespace, Local: "xml"}) && !e.isNil() {
		e.content, err = s.document()
		return e, err
	}
	for {
		token, err := s.next()
		if err != nil {
			return nil, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			child, err := s.tree(t, budget)
			if err != nil {
				return nil, err
			}
			e.children = append(e.children, child)
		case xml.CharData:
			e.content = append(e.content, t...)
		case xml.EndElement:
			return e, nil
		}
	}
}

func (e *element) flag(space, name string) bool {
	value := strings.TrimSpace(e.attributes[xml.Name{Space: space, Local: name}])
	return value == "true" || value == "1"
}

func (e *element) isNil() bool { return e.flag(instanceNamespace, "nil") }

func (e *element) refuse(format string, args ...any) {
	if e.problem == nil {
		e.problem = invalid(format, args...)
	}
}

// check refuses what was not asked for before all else, since a misspelling explains the rest.
func (e *element) check() error {
	for name := range e.attributes {
		if name.Space != instanceNamespace {
			return invalid("<%s> takes no attribute %.100s", e.name.Local, name.Local)
		}
	}
	for _, child := range e.children {
		switch {
		case e.isValue:
			return invalid("<%s> takes no elements, such as <%.100s>: escape the text, or send a document in <xml>", e.name.Local, child.name.Local)
		case !slices.Contains(e.asked, child.name.Local):
			known := slices.DeleteFunc(slices.Clone(e.asked), func(name string) bool { return strings.HasSuffix(name, base64Suffix) })
			return invalid("<%s> has no element <%.100s>; it takes %s", e.name.Local, child.name.Local, strings.Join(known, ", "))
		case child.name.Space != namespace:
			return invalid("<%s> must be in the namespace %s, not %.200q", child.name.Local, namespace, child.name.Space)
		}
	}
	if text := bytes.TrimSpace(e.content); !e.isValue && len(text) > 0 {
		return invalid("<%s> takes elements, not the text %.40q", e.name.Local, text)
	} else if e.problem != nil {
		return e.problem
	}
	for _, child := range e.children {
		if err := child.check(); err != nil {
			return err
		}
	}
	return nil
}

func (e *element) all(name string) (found []*element) {
	if e == nil {
		return nil
	}
	e.asked = append(e.asked, name)
	for _, child := range e.children {
		if child.name.Local == name && !child.isNil() {
			found = append(found, child)
		}
	}
	return found
}

// oneOf returns the child with one of the names, or nil.
func (e *element) oneOf(names ...string) *element {
	var found []*element
	for _, name := range names {
		found = append(found, e.all(name)...)
	}
	if len(found) == 0 {
		return nil
	} else if len(found) > 1 {
		e.refuse("<%s> cannot have both <%s> and <%s>", e.name.Local, found[0].name.Local, found[1].name.Local)
	}
	return found[0]
}

func (e *element) optional(name string) *element { return e.oneOf(name) }

func (e *element) required(name string) *element {
	child := e.oneOf(name)
	if child == nil {
		e.refuse("<%s> needs <%s>", e.name.Local, name)
	}
	return child
}

// base64Suffix makes the name of the element that stands in for a text that XML cannot hold.
const base64Suffix = "Base64"

// anyText returns the text of a child, or of its stand-in.
func (e *element) anyText(name string) string {
	child := e.oneOf(name, name+base64Suffix)
	if child != nil && child.name.Local != name {
		return string(child.bytes())
	}
	return child.text()
}

func (e *element) raw() []byte {
	if e == nil {
		return nil
	}
	e.isValue = true
	return e.content
}

func (e *element) text() string { return string(e.raw()) }

func (e *element) token() string { return strings.TrimSpace(e.text()) }

// parse reads a value, or notes that the element holds something other than what is wanted.
func parse[T any](e *element, wanted string, read func(string) (T, error)) (value T) {
	if e == nil {
		return value
	}
	value, err := read(e.token())
	if err != nil {
		e.refuse("<%s> must be %s, unlike %.60q", e.name.Local, wanted, e.token())
	}
	return value
}

func (e *element) bytes() []byte {
	return parse(e, "base64", func(text string) ([]byte, error) {
		return base64.StdEncoding.DecodeString(strings.ReplaceAll(strings.ReplaceAll(text, " ", ""), "\t", ""))
	})
}

func (e *element) boolean() bool { return parse(e, "true or false", strconv.ParseBool) }

func (e *element) integer(least, most int64) int64 {
	wanted := "a whole number from " + strconv.FormatInt(least, 10) + " to " + strconv.FormatInt(most, 10)
	return parse(e, wanted, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if n < least || n > most {
			return 0, strconv.ErrRange
		}
		return n, err
	})
}

func (e *element) float(bits int) float64 {
	return parse(e, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, bits) })
}

func (e *element) seconds() time.Duration {
	return parse(e, "a number of seconds from 0", func(text string) (time.Duration, error) {
		n, err := strconv.ParseFloat(text, 64)
		if inRange := n >= 0 && n < float64(math.MaxInt64/time.Second); !inRange {
			return 0, strconv.ErrRange
		}
		return time.Duration(math.Round(n * float64(time.Second))), err
	})
}

func (e *element) time() time.Time {
	return parse(e, "a time with its zone, such as 2026-01-15T08:00:00Z", func(text string) (time.Time, error) {
		return time.Parse(time.RFC3339, text)
	})
}

// find returns the child of a header with the given name, or an empty one.
func (e *element) find(name xml.Name) *element {
	i := slices.IndexFunc(e.children, func(child *element) bool { return child.name == name })
	if i < 0 {
		return &element{}
	}
	return e.children[i]
}
