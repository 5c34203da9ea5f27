package exchange

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"reflect"
	"testing"

	"dxp/fault"
	"dxp/internal/codec"
	"dxp/internal/config"
	"dxp/internal/envelope"
	"dxp/message"
)

const arrivalConfig = `
gateways: {east: {}, west: {}}
queues: {open: {}, secret: {}, western: {home: west}}
topics: {news: {}}
apps:
  shop: {gateways: [east], send: [open, western, topic/news, type/price], receive: [type/stock]}
  erp: {send: [secret, type/stock], receive: [type/price]}
`

func packed(tag uint64, m message.Message, t transit) []byte {
	m.ID, m.Node, m.Transit = message.ID{Node: 7, Seq: tag}, "east", t.append(nil)
	raw := envelope.Append(nil, &m)
	return append(binary.LittleEndian.AppendUint32(codec.AppendUint(nil, tag), uint32(len(raw))), raw...)
}

func sampleParcels() [][]byte {
	to := func(name string) transit { return transit{legs: []leg{{config.Parent, name}}} }
	reply := map[string]any{message.AboutProperty: message.ID{Node: 1, Seq: 1}.String(), message.StatusProperty: string(message.Replied), message.TypeProperty: "stock"}
	plain := packed(1, message.Message{Sender: "shop", Destination: "queue/open", Body: []byte("a")}, to("queue/open"))
	return [][]byte{
		plain, append(bytes.Clone(plain), plain...),
		packed(2, message.Message{Sender: "shop", Destination: "queue/western", File: &message.File{Name: "a"}}, to("queue/western")),
		packed(3, message.Message{Sender: "shop", Destination: "queue/secret"}, to("queue/secret")),
		packed(4, message.Message{Sender: "erp", Destination: "queue/secret"}, to("queue/secret")),
		packed(5, message.Message{Sender: "shop", Destination: "topic/news", TTL: 1}, transit{}),
		packed(6, message.Message{Sender: "shop", Destination: "type/price", Properties: map[string]any{message.TypeProperty: "price", message.SynchronousProperty: true}}, to("erp")),
		packed(7, message.Message{Sender: "shop", Properties: reply}, transit{addressee: addressee{node: config.Hub, app: "erp"}}),
		packed(8, message.Message{Sender: "shop", Properties: reply}, transit{verdict: replied}),
		packed(9, message.Message{Sender: "shop", Destination: "queue/open", Blob: &message.Blob{Number: 1, Size: 1 << 20}}, to("queue/open")),
	}
}

func FuzzUnpack(f *testing.F) {
	for _, content := range sampleParcels() {
		f.Add(content)
	}
	f.Add(bytes.Repeat(sampleParcels()[0], MaxParcelMessages+1))
	f.Fuzz(func(t *testing.T, content []byte) {
		tags, messages, err := unpack(content)
		if len(tags) != len(messages) || len(tags) > MaxParcelMessages || err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Fatalf("%d tags and %d messages, with %v", len(tags), len(messages), err)
		}
	})
}

func FuzzReadTransit(f *testing.F) {
	f.Add((&transit{legs: []leg{{"east", "queue/a"}}, taken: true, hops: 2, addressee: addressee{"hub", "erp", "queue/b"}, verdict: refused}).append(nil))
	f.Fuzz(func(t *testing.T, raw []byte) {
		first, err := readTransit(raw)
		if err != nil {
			return
		}
		if second, err := readTransit(first.append(nil)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v is read back as %+v, with %v", first, second, err)
		}
	})
}

// Whatever a gateway sends, the node goes on, and nothing enters a queue that its apps may not use.
func FuzzLinkStore(f *testing.F) {
	for _, content := range sampleParcels() {
		f.Add(content, false)
		f.Add(content, true)
	}
	x, err := Open(Options{Dir: f.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = x.Close() })
	if _, err := x.System().Apply(f.Context(), config.Source{Path: "/dxp.yaml", Text: []byte(arrivalConfig)}, ApplyOptions{}); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, content []byte, calls bool) {
		ctx := context.Background()
		link, err := x.As("east").AcceptLink(7)
		if err != nil {
			t.Fatal(err)
		}
		defer link.Close()
		arrival, err := link.Store(ctx, Parcel{Number: 1, Calls: calls, Content: bytes.Clone(content)})
		if err == nil {
			_, err = arrival.Wait(ctx)
		}
		if code := fault.CodeOf(err); code == fault.Internal {
			t.Fatal(err)
		}
		if err := x.commit(ctx, func() {}); err != nil {
			t.Fatalf("the node has stopped: %v", err)
		}
		for _, q := range x.queueStatus() {
			if q.Name == "secret" && q.Accepted > 0 {
				t.Fatal("it has reached the queue secret")
			}
		}
	})
}
