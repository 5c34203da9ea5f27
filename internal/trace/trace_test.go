package trace

import (
	"reflect"
	"slices"
	"testing"

	"dxp/message"
)

var samples = []Event{
	{Kind: Accepted, At: 100, Queue: "q", Seq: 100, Count: 3, App: "erp", Size: 30},
	{Kind: Accepted, At: 90, Queue: "q", Seq: 103, Count: 1, App: "erp", Origin: message.ID{Node: 1 << 63, Seq: 7}, Destination: "topic/t", Name: "a\xff.csv", Modified: 5, About: 100},
	{Kind: Loaded, At: 200, Queue: "other", Seq: 103, Count: 1, Detail: "table", Rows: 10, Rejects: 1, From: -5, Until: 6},
}

func decoded(t testing.TB, chunks ...[]byte) (events []Event) {
	if err := Decode(slices.Concat(chunks...), func(e *Event) bool {
		events = append(events, *e)
		return true
	}); err != nil {
		t.Fatal(err)
	}
	return events
}

func TestEventsComeBackAndRunsAreJoined(t *testing.T) {
	var r Recorder
	for i := range samples {
		r.Add(&samples[i])
	}
	for _, seq := range []uint64{100, 101, 103} {
		r.Mark(Acknowledged, 300, "q", seq, "", "")
	}
	want := append(slices.Clone(samples), Event{Kind: Acknowledged, At: 300, Queue: "q", Seq: 100, Count: 2}, Event{Kind: Acknowledged, At: 300, Queue: "q", Seq: 103, Count: 1})
	if got := decoded(t, r.Take()...); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestReplayedEventsThatAreStoredAreForgotten(t *testing.T) {
	var r Recorder
	for i := range samples {
		r.Add(&samples[i])
		r.EndRecord(uint64(i + 1))
	}
	r.Forget(1)
	if got := decoded(t, r.Take()...); !reflect.DeepEqual(got, samples[1:]) {
		t.Errorf("got %+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	for i := range samples {
		f.Add(new(Encoder).Append(nil, &samples[i]))
	}
	f.Fuzz(func(t *testing.T, chunk []byte) {
		_ = Decode(chunk, func(e *Event) bool {
			if again := decoded(t, new(Encoder).Append(nil, e)); again[0].Seq != e.Seq || again[0].Count != e.Count || again[0].Name != e.Name {
				t.Errorf("%+v came back as %+v", e, again)
			}
			return true
		})
	})
}
