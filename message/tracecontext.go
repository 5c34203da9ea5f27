package message

import (
	"maps"
	"strings"
)

// The properties, and the headers, of W3C Trace Context.
const (
	TraceParentProperty = "traceparent"
	TraceStateProperty  = "tracestate"
)

const (
	traceParentSize = len("00-") + 32 + len("-") + 16 + len("-01")
	// maxTraceState is how much the standard asks to have passed on.
	maxTraceState   = 512
	maxTraceMembers = 32
	lowerHex        = "0123456789abcdef"
	traceKeyStart   = "abcdefghijklmnopqrstuvwxyz0123456789"
)

// TraceContext ties a message to the trace of the program that sent it. A node records no span, and
// passes it on as it is. The zero one is none.
type TraceContext struct{ Parent, State string }

// ReadTraceContext takes a function such as http.Header.Values. It drops what is malformed.
func ReadTraceContext(values func(name string) []string) TraceContext {
	if parents := values(TraceParentProperty); len(parents) == 1 {
		return checkedTraceContext(parents[0], strings.Join(values(TraceStateProperty), ","))
	}
	return TraceContext{}
}

// TraceContext returns what the message's properties hold of one, without what is malformed.
func (m *Message) TraceContext() TraceContext {
	parent, _ := m.Properties[TraceParentProperty].(string)
	state, _ := m.Properties[TraceStateProperty].(string)
	return checkedTraceContext(parent, state)
}

// Write takes a function such as http.Header.Set.
func (c TraceContext) Write(set func(name, value string)) {
	if c.Parent != "" {
		set(TraceParentProperty, c.Parent)
	}
	if c.State != "" {
		set(TraceStateProperty, c.State)
	}
}

// AddTo gives m a new map of properties with the context, unless it has one of its own or no room.
func (c TraceContext) AddTo(m *Message) {
	if c.Parent == "" || m.TraceContext().Parent != "" {
		return
	}
	traced := Message{Properties: make(map[string]any, len(m.Properties)+2)}
	c.Write(func(name, value string) { traced.Properties[name] = value })
	if m.HeaderSize()+traced.HeaderSize() > MaxHeader {
		return
	}
	own := maps.Clone(m.Properties)
	delete(own, TraceParentProperty)
	delete(own, TraceStateProperty)
	maps.Copy(traced.Properties, own)
	m.Properties, m.Native = traced.Properties, nil // its native form lacks them
}

func checkedTraceContext(parent, state string) TraceContext {
	if len(parent) < traceParentSize {
		return TraceContext{}
	}
	// A later version may add fields, and is passed on as the version that is known.
	fields, rest := strings.Split(parent[:traceParentSize], "-"), parent[traceParentSize:]
	if len(fields) != 4 || fields[0] == "ff" || rest != "" && (fields[0] == "00" || rest[0] != '-') {
		return TraceContext{}
	}
	for i, size := range []int{2, 32, 16, 2} {
		if len(fields[i]) != size || strings.Trim(fields[i], lowerHex) != "" || size > 2 && strings.Trim(fields[i], "0") == "" {
			return TraceContext{}
		}
	}
	return TraceContext{"00" + parent[2:traceParentSize], checkedTraceState(state)}
}

// checkedTraceState returns nothing if a member is malformed, and leaves out the last of a long list.
func checkedTraceState(state string) string {
	var kept []string
	size, count := -len(","), 0
	for member := range strings.SplitSeq(state, ",") {
		if member = strings.Trim(member, " \t"); member == "" {
			continue
		}
		key, value, _ := strings.Cut(member, "=")
		goodKey := key != "" && len(key) <= 256 && strings.Contains(traceKeyStart, key[:1]) && strings.Trim(key, traceKeyStart+"_-*/@") == ""
		goodValue := value != "" && len(value) <= 256 && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '=' })
		if count++; !goodKey || !goodValue || count > maxTraceMembers {
			return ""
		}
		if size += len(",") + len(member); size <= maxTraceState {
			kept = append(kept, member)
		}
	}
	return strings.Join(kept, ",")
}
