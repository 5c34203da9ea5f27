package tracestore

import (
	"testing"

	"dxp/internal/monitor/shelf"
	"dxp/internal/trace"
	"dxp/message"
)

// FuzzChunks takes what a gateway could pass up, and wants to find in a segment each event that was stored.
func FuzzChunks(f *testing.F) {
	var encoder trace.Encoder
	events := encoder.Append(nil, &trace.Event{Kind: trace.Accepted, At: 5, Seq: 7, Count: 2, Queue: "q", App: "a", Name: "n", Origin: message.ID{Node: 1, Seq: 3}})
	events = encoder.Append(events, &trace.Event{Kind: trace.Acknowledged, At: 9, Seq: 7, Count: 1, Queue: "link:parent"})
	f.Add((&Chunk{Node: "east", Incarnation: 1, Position: 1, Events: events}).Append(nil))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var blocks drafts
		var taken, found int
		err := EachChunk(raw, func(c *Chunk) (err error) {
			blocks, err = blocks.add(c, func(*Chunk, *trace.Event) { taken++ })
			return err
		})
		if err != nil {
			return
		}
		w := newWriter()
		w.add(blocks)
		w.finish(1)
		for _, block := range w.blocks {
			stored, err := shelf.Unpack(nil, w.content[block.at.Offset:][:block.at.Size])
			if err == nil {
				err = EachChunk(stored, func(c *Chunk) error { return c.each(func(*Chunk, *trace.Event) { found++ }) })
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if found != taken {
			t.Errorf("%d events were stored, and %d found", taken, found)
		}
	})
}

// FuzzSegment gives a segment any index and directory, with checksums that hold.
func FuzzSegment(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 0, 0}, []byte{1, 0, 2, 2, 1, 1, 11, 1})
	f.Fuzz(func(t *testing.T, index, directory []byte) {
		store, s := newFixture(t), &Segment{}
		content, _ := shelf.Pack(nil, index)
		content, s.Directory = shelf.Pack(content, directory)
		var err error
		s.File, err = store.files.Put(t.Context(), content)
		store.must(err)
		if d, err := s.directory(t.Context(), store.files); err == nil {
			if counts, err := s.count(t.Context(), store.files, d, []key{0, 1, 1 << 31}); err == nil && len(counts) != len(d.blocks) {
				t.Errorf("%d counts for %d blocks", len(counts), len(d.blocks))
			}
		}
	})
}
