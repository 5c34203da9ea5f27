package xmlrows

import (
	"bytes"

	"github.com/antchfx/xpath"

	"dxp/internal/convert/xmlscan"
)

// tree is the part of a document that is kept: the open elements, what came before in them, and
// the record. It grows and shrinks at its end. Node 0 is the document, and as a link means none.
type tree struct {
	nodes []node
	text  []byte
}

type span struct{ from, to int32 }

// node is an element, which its attributes follow, or an attribute, or text.
type node struct {
	kind                            xpath.NodeType
	prefix, name, value             span
	parent, first, last, next, prev int32
	attrs                           int32
	open                            bool
}

func (t *tree) at(s span) []byte { return t.text[s.from:s.to:s.to] }

func (t *tree) keep(text []byte) span {
	t.text = append(t.text, text...)
	return span{int32(len(t.text) - len(text)), int32(len(t.text))}
}

func (t *tree) add(kind xpath.NodeType, parent int32, name, value []byte) int32 {
	id := int32(len(t.nodes))
	t.nodes = append(t.nodes, node{kind: kind, parent: parent})
	n := &t.nodes[id]
	n.name, n.value = t.keep(name), t.keep(value)
	n.prefix = span{n.name.from, n.name.from}
	for i, c := range name {
		if c == ':' {
			n.prefix.to, n.name.from = n.prefix.from+int32(i), n.prefix.from+int32(i)+1
			break
		}
	}
	if p := &t.nodes[parent]; kind == xpath.AttributeNode {
		p.attrs++
	} else if n.prev, p.last = p.last, id; n.prev == 0 {
		p.first = id
	} else {
		t.nodes[n.prev].next = id
	}
	return id
}

func (t *tree) addElement(parent int32, name []byte, attrs []xmlscan.Attr) int32 {
	id := t.add(xpath.ElementNode, parent, name, nil)
	t.nodes[id].open = true
	for i := range attrs {
		t.add(xpath.AttributeNode, id, attrs[i].Name, attrs[i].Value)
	}
	return id
}

func (t *tree) addText(parent int32, text []byte) {
	if last := t.nodes[parent].last; last != 0 && t.nodes[last].kind == xpath.TextNode {
		t.nodes[last].value.to = t.keep(text).to
	} else {
		t.add(xpath.TextNode, parent, nil, text)
	}
}

// drop removes an element that is its parent's last child.
func (t *tree) drop(id int32) {
	n := &t.nodes[id]
	p := &t.nodes[n.parent]
	if p.last = n.prev; n.prev == 0 {
		p.first = 0
	} else {
		t.nodes[n.prev].next = 0
	}
	t.text, t.nodes = t.text[:n.prefix.from], t.nodes[:id]
}

// value returns a node's text with that of all the elements in it.
func (t *tree) value(id int32) []byte {
	n := &t.nodes[id]
	switch {
	case n.kind == xpath.AttributeNode || n.kind == xpath.TextNode:
		return t.at(n.value)
	case n.first == 0:
		return nil
	case n.first == n.last:
		return t.value(n.first)
	}
	var all []byte
	for child := n.first; child != 0; child = t.nodes[child].next {
		all = append(all, t.value(child)...)
	}
	return all
}

// namespace returns the address of a node's namespace.
func (t *tree) namespace(id int32) []byte {
	prefix := t.at(t.nodes[id].prefix)
	if string(prefix) == "xml" {
		return []byte(xmlNamespace)
	}
	if len(prefix) == 0 && t.nodes[id].kind == xpath.AttributeNode {
		return nil
	}
	for ; id != 0; id = t.nodes[id].parent {
		for a := id + 1; a <= id+t.nodes[id].attrs; a++ {
			before, name := t.at(t.nodes[a].prefix), t.at(t.nodes[a].name)
			if len(prefix) == 0 && len(before) == 0 && string(name) == "xmlns" || string(before) == "xmlns" && bytes.Equal(name, prefix) {
				return t.at(t.nodes[a].value)
			}
		}
	}
	return nil
}

// declares reports whether an attribute declares a namespace, and so is none to XPath.
func (t *tree) declares(id int32) bool {
	return string(t.at(t.nodes[id].prefix)) == "xmlns" || string(t.at(t.nodes[id].name)) == "xmlns"
}

// cursor lets package xpath move in a tree.
type cursor struct {
	*tree
	id int32
}

func (c *cursor) node() *node              { return &c.nodes[c.id] }
func (c *cursor) NodeType() xpath.NodeType { return c.node().kind }
func (c *cursor) LocalName() string        { return string(c.at(c.node().name)) }
func (c *cursor) NamespaceURL() string     { return string(c.namespace(c.id)) }
func (c *cursor) Value() string            { return string(c.value(c.id)) }
func (c *cursor) Identity() uint64         { return uint64(c.id) + 1 }
func (c *cursor) MoveToRoot()              { c.id = 0 }
func (c *cursor) MoveToChild() bool        { return c.move(c.node().first) }
func (c *cursor) MoveToNext() bool         { return c.move(c.node().next) }
func (c *cursor) MoveToPrevious() bool     { return c.move(c.node().prev) }

// Prefix is empty so that a name without a prefix fits any namespace.
func (c *cursor) Prefix() string { return "" }

func (c *cursor) Copy() xpath.NodeNavigator { return &cursor{c.tree, c.id} }

func (c *cursor) MoveToFirst() bool {
	return c.node().prev != 0 && c.move(c.nodes[c.node().parent].first)
}

func (c *cursor) MoveToParent() bool {
	moved := c.id != 0
	c.id = c.node().parent
	return moved
}

func (c *cursor) MoveToNextAttribute() bool {
	if kind := c.node().kind; kind != xpath.ElementNode && kind != xpath.AttributeNode {
		return false
	}
	for id := c.id + 1; int(id) < len(c.nodes) && c.nodes[id].kind == xpath.AttributeNode; id++ {
		if !c.declares(id) {
			return c.move(id)
		}
	}
	return false
}

func (c *cursor) MoveTo(other xpath.NodeNavigator) bool {
	to, ok := other.(*cursor)
	if ok {
		c.id = to.id
	}
	return ok
}

func (c *cursor) move(to int32) bool {
	if to != 0 {
		c.id = to
	}
	return to != 0
}
