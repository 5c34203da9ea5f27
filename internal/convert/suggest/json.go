package suggest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"dxp/internal/convert/rows"
)

// value is JSON with the order of its members.
type value struct {
	keys  []string // of an object
	items []value  // of an object or an array
	array bool
	text  bool // it is a string, a number or a truth value
}

// decode returns what it has read so far with an error, as the sample may be cut.
func decode(in *json.Decoder, depth int) (v value, err error) {
	token, err := in.Token()
	if _, opens := token.(json.Delim); err != nil || !opens {
		return value{text: token != nil}, err
	} else if depth > rows.MaxDepth {
		return v, unfit("it is nested more than %d deep", rows.MaxDepth)
	}
	for v.array = token == json.Delim('['); err == nil && in.More(); {
		if !v.array {
			if token, err = in.Token(); err != nil {
				break
			}
			v.keys = append(v.keys, fmt.Sprint(token))
		}
		var item value
		item, err = decode(in, depth+1)
		v.items = append(v.items, item)
	}
	if err == nil {
		_, err = in.Token()
	}
	return v, err
}

var (
	plainKey = lazy(`^[\pL\pN_@][\pL\pN_ -]*$`)
	dataKey  = lazy(`^[A-Z_-]{0,4}\d{3}`)
)

// isKeyed reports whether an object's keys are data, such as times or stations, and not names.
func (v value) isKeyed() bool {
	alike := len(v.keys) >= 3 && len(v.items[0].keys) > 1
	numbered := len(v.keys) > 0
	for i, item := range v.items {
		if v.array || item.text {
			return false
		}
		numbered = numbered && dataKey().MatchString(v.keys[i])
		// Elements such as {"value": 1, "unit": "m"} are alike too.
		alike = alike && slices.Equal(item.keys, v.items[0].keys) && !slices.Contains(item.keys, "value")
	}
	return numbered || alike
}

func (s *shape) addJSON(v value) {
	if s.count++; v.text {
		s.texts++
	}
	keyed := s.byStep[".*"] != nil && !v.array || v.isKeyed()
	for i, item := range v.items {
		var c *shape
		switch {
		case v.array || keyed:
			c = s.child(map[bool]string{true: "[*]", false: ".*"}[v.array], "")
			c.list, c.keyed, c.most = true, keyed, max(c.most, len(v.items))
		case plainKey().MatchString(v.keys[i]) && strings.TrimSpace(v.keys[i]) == v.keys[i]:
			c = s.child("."+v.keys[i], v.keys[i])
		case strings.Contains(v.keys[i], `"`):
			c = s.child("['"+v.keys[i]+"']", v.keys[i])
		default:
			c = s.child(`["`+v.keys[i]+`"]`, v.keys[i])
		}
		c.addJSON(item)
	}
}

var jsonSyntax = syntax{
	join:  func(steps []string) string { return strings.TrimPrefix(strings.Join(steps, ""), ".") },
	index: func(_ *shape, i int) string { return fmt.Sprintf("[%d]", i) },
}

// shapeOfJSON reports too whether each line is a value. Then a broken one costs only itself.
func (s *sample) shapeOfJSON() (root *shape, byLine bool) {
	root = &shape{}
	lines := bytes.FieldsFunc(s.head, func(r rune) bool { return r == '\n' || r == '\r' })
	whole := slices.DeleteFunc(slices.Clone(lines), func(line []byte) bool { return !jsonStart().Match(line) || !json.Valid(line) })
	byLine = 2*len(whole) > len(lines) && !json.Valid(s.head) || len(whole) == 1 && strings.HasSuffix(s.member, "l")
	text := s.head
	if byLine {
		text = bytes.Join(whole, nil)
	}
	for in, err := json.NewDecoder(bytes.NewReader(text)), error(nil); err == nil && in.More(); {
		var v value
		in.UseNumber()
		v, err = decode(in, 0)
		root.addJSON(v)
	}
	return root, byLine
}

func (j *job) findJSON(d *draft) ([]*column, error) {
	root, byLine := j.shapeOfJSON()
	d.add(set("type", map[bool]string{true: "jsonl", false: "json"}[byLine]))
	records := root.records()
	path := records.path(root)
	if steps := jsonSyntax.join(stepsOf(path)); steps != "" && (steps != "[*]" || records.byStep["[*]"] != nil) {
		d.add(set("records", steps))
	}
	var columns []*column
	stars := 0
	for _, s := range path {
		if s.list {
			stars++
		}
		if s.keyed {
			columns = append(columns, &column{name: "key", from: []string{fmt.Sprint("$", stars)}})
		}
	}
	for _, leaf := range records.outside() {
		columns = append(columns, leaf.column("$"+strings.Join(stepsOf(leaf.path(root)), ""), leaf.name))
	}
	leaves, lists := records.leaves(nil)
	along := parallel(leaves, records)
	for _, leaf := range leaves {
		if slices.Contains(along, leaf) {
			columns = append(columns, leaf.parent.column(jsonSyntax.join(stepsOf(leaf.path(records))), leaf.parent.name))
		} else if columns = append(columns, jsonSyntax.columns(leaf, records)...); leaf.most > maxIndexed {
			lists = append(lists, leaf)
		}
	}
	var passed []string
	for _, s := range lists {
		passed = append(passed, jsonSyntax.join(stepsOf(s.path(root))))
	}
	return j.finish(d, columns, passed)
}

// parallel returns the largest set of arrays that run side by side, with an item for each row.
func parallel(leaves []*shape, records *shape) (best []*shape) {
	sets := map[[2]any][]*shape{}
	for _, leaf := range leaves {
		if lists := listsIn(leaf.path(records)); leaf.list && lists == 1 && leaf.parent != records {
			key := [2]any{leaf.parent.parent, leaf.count}
			if sets[key] = append(sets[key], leaf); len(sets[key]) > max(1, len(best)) {
				best = sets[key]
			}
		}
	}
	return best
}

func listsIn(path []*shape) (lists int) {
	for _, s := range path {
		if s.list {
			lists++
		}
	}
	return lists
}
