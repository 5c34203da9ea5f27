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
	{Kind: Loaded, At: 200, Queue: "other", Seq: 103, Count: 1, Detail: "table", Rows: 10, Rejects: 1, From: -5, Until: 6, Times: []Stride{{-5, 11, 2}}, Dated: true},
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

func TestTimesKeepTheirGapsUntilThereAreTooMany(t *testing.T) {
	var times Times
	for _, at := range []Micros{30, 10, 20, 20, 90, 10, 40} {
		times.Add(at)
	}
	var few, many Event
	if times.Describe(&few); !reflect.DeepEqual(few, Event{From: 10, Until: 90, Times: []Stride{{10, 10, 4}, {90, 0, 1}}}) {
		t.Errorf("got %+v", few)
	}
	for at := range Micros(2 * maxTimes) {
		times.Add(at + 5)
	}
	if times.Describe(&many); !reflect.DeepEqual(many, Event{From: 5, Until: 2*maxTimes + 4}) {
		t.Errorf("got %+v", many)
	}
}
