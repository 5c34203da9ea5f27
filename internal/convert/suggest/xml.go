package suggest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/xmlrows"
	"dxp/internal/convert/xmlscan"
)

// element is XML without its prefixes, which a path may leave out.
type element struct {
	name       string
	attributes [][2]string
	children   []*element
	text       bool
}

func local(name []byte) string { return string(name[bytes.LastIndexByte(name, ':')+1:]) }

// readElement returns what it has read so far with an error, as the sample may be cut.
func readElement(in *xmlscan.Scanner, e *element) error {
	for {
		switch kind, err := in.Next(); {
		case err != nil || kind == xmlscan.End:
			return err
		case kind == xmlscan.Text:
			e.text = e.text || !xmlscan.IsSpace(in.Text)
		default:
			child := &element{name: local(in.Name)}
			for _, a := range in.Attrs {
				if !bytes.HasPrefix(a.Name, []byte("xmlns")) && !bytes.HasPrefix(a.Name, []byte("xsi:")) {
					child.attributes = append(child.attributes, [2]string{local(a.Name), string(a.Value)})
				}
			}
			e.children = append(e.children, child)
			if err := readElement(in, child); err != nil {
				return err
			}
		}
	}
}

func (e *element) attribute(names ...string) (name, value string) {
	for _, a := range e.attributes {
		if slices.Contains(names, a[0]) {
			return a[0], a[1]
		}
	}
	return "", ""
}

var labelShape = lazy(`^\pL[^'"]*$`)

// label returns the attribute that says what an element such as <element name="temp" value="1"/> holds.
func (e *element) label() (name, value string) {
	name, value = e.attribute("name", "key", "parameter", "param", "type")
	if holder, _ := e.attribute("value"); labelShape().MatchString(value) && (holder != "" || e.text && e.children == nil) {
		return name, value
	}
	return "", ""
}

func (s *shape) addXML(e *element) {
	if s.count++; e.text && e.children == nil {
		s.texts++
	}
	for _, a := range e.attributes {
		if e.children == nil && e.text && (a[0] == "unit" || a[0] == "units" || a[0] == "uom") {
			s.unit = a[1]
			continue
		}
		s.child("@"+a[0], a[0]).addXML(&element{text: true})
	}
	labels, counts := map[string]int{}, map[*shape]int{}
	for _, child := range e.children {
		_, label := child.label()
		labels[child.name+" "+label]++
	}
	for _, child := range e.children {
		if name, label := child.label(); label != "" && labels[child.name+" "+label] == 1 {
			step := fmt.Sprintf("%s[@%s='%s']", child.name, name, label)
			if holder, _ := child.attribute("value"); holder != "" {
				step += "/@value"
			}
			c := s.child(step, label)
			_, c.unit = child.attribute("unit", "units", "uom")
			c.addXML(&element{text: true})
			continue
		}
		c := s.child(child.name, child.name)
		counts[c]++
		c.most = max(c.most, counts[c])
		c.list = c.most > 1
		c.addXML(child)
	}
}

var xmlSyntax = syntax{
	join:  func(steps []string) string { return cmp.Or(strings.Join(steps, "/"), ".") },
	index: func(s *shape, i int) string { return fmt.Sprintf("%s[%d]", s.step, i+1) },
}

var declaresEncoding = lazy(`^<\?xml[^>]*\sencoding\s*=\s*["'](?i:[^u]|u[^t])`)

func (j *job) findXML(d *draft) ([]*column, error) {
	file := func() *rows.File { return &rows.File{Reader: bytes.NewReader(j.raw), Encoding: j.encoding()} }
	if fields, err := xmlrows.Fields(file()); err == nil && len(fields) > 0 {
		d.add(set("type", "records"))
		for _, f := range fields {
			d.fields = append(d.fields, field{name: f.Name, settings: []setting{set("type", f.Type)}})
		}
		return nil, nil
	}
	in, err := xmlscan.Open(file())
	if err != nil {
		return nil, err
	}
	j.undecoded = j.undecoded && !declaresEncoding().Match(j.start())
	document, root := &element{}, &shape{}
	_ = readElement(in, document) // the survey reports any damage
	root.addXML(document)
	records := root.records()
	// A file with one record has no list, but the next may have several in the same wrapping.
	for !records.list && len(records.children) == 1 && !records.children[0].isLeaf() {
		records = records.children[0]
	}
	absolute := func(s *shape) string { return "/" + xmlSyntax.join(stepsOf(s.path(root))) }
	d.add(set("type", "xml"), set("records", absolute(records)))

	var columns []*column
	for _, leaf := range records.outside() {
		columns = append(columns, leaf.column(relative(records, leaf), leaf.name))
	}
	leaves, lists := records.leaves(nil)
	for _, leaf := range leaves {
		if columns = append(columns, xmlSyntax.columns(leaf, records)...); leaf != records && leaf.most > maxIndexed {
			lists = append(lists, leaf)
		}
	}
	var passed []string
	for _, s := range lists {
		passed = append(passed, absolute(s))
	}
	return j.finish(d, columns, passed)
}

// relative returns the path from the records up and over to a value outside them.
func relative(records, leaf *shape) string {
	up, above := "", records
	for ; !slices.Contains(leaf.path(nil), above); above = above.parent {
		up += "../"
	}
	return up + xmlSyntax.join(stepsOf(leaf.path(above)))
}
