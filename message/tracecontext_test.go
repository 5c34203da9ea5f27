package message_test

import (
	"net/http"
	"strings"
	"testing"

	"dxp/message"
)

const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func readContext(parents []string, states ...string) message.TraceContext {
	return message.ReadTraceContext(http.Header{"Traceparent": parents, "Tracestate": states}.Values)
}

func TestMalformedTraceContextIsDropped(t *testing.T) {
	for _, bad := range [][]string{
		nil, {""}, {parent, parent}, {parent[1:]}, {parent + "-more"}, {"ff" + parent[2:]}, {"01" + parent[2:] + "x"}, {strings.ToUpper(parent)},
		{"00-" + strings.Repeat("0", 32) + parent[35:]}, {parent[:36] + strings.Repeat("0", 16) + "-01"}, {parent[:10] + "\n" + parent[11:]},
	} {
		if got := readContext(bad, "a=b"); got != (message.TraceContext{}) {
			t.Errorf("%q gives %+v", bad, got)
		}
	}
	long := "a=" + strings.Repeat("x", 250)
	for state, want := range map[string]string{
		"a=1 ,, t@v=2 3": "a=1,t@v=2 3", "a=1,B=2": "", "a": "", "a=": "", "a=b=c": "", "a=\r\nX: y": "", "a=气": "", strings.Repeat("a=1,", 33): "",
		long + "," + long + "," + long + ",z=1": long + "," + long,
	} {
		if got := readContext([]string{"01" + parent[2:] + "-later"}, strings.Split(state, ",")...); got != (message.TraceContext{Parent: parent, State: want}) {
			t.Errorf("%q gives %+v", state, got)
		}
	}
}

func TestAMessageKeepsItsOwnTraceContext(t *testing.T) {
	given := message.TraceContext{Parent: parent}
	shared := map[string]any{"traceparent": 7, "tracestate": "a=b", "station": "54511"}
	m := message.Message{Properties: shared}
	given.AddTo(&m)
	message.TraceContext{Parent: parent[:54] + "0", State: "c=d"}.AddTo(&m)
	if m.TraceContext() != given || m.Properties["station"] != "54511" || shared["traceparent"] != 7 {
		t.Errorf("got %v from %v", m.Properties, shared)
	}
	full := message.Message{Type: strings.Repeat("x", message.MaxHeader-20)}
	if given.AddTo(&full); full.Check() != nil {
		t.Error("the context has made the header too large")
	}
}

func FuzzTraceContext(f *testing.F) {
	f.Add(parent, "a=1, b@c=2")
	f.Fuzz(func(t *testing.T, parent, state string) {
		got := readContext([]string{parent}, state)
		if readContext([]string{got.Parent}, got.State) != got || len(got.State) > 512 || strings.ContainsFunc(got.Parent+got.State, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("got %+v", got)
		}
	})
}
