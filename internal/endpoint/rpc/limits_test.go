package rpc_test

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func TestRequestsAreLimited(t *testing.T) {
	ctx, conn := connect(t)
	node := pb.NewExchangeClient(conn)
	refused := func(err error, part string) {
		t.Helper()
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a refusal with %q", err, part)
		}
	}
	_, err := node.Send(ctx, &pb.SendRequest{Destination: "work", Messages: []*pb.Message{{Body: make([]byte, wire.MaxRequest)}}})
	refused(err, "larger than max")
	_, err = node.Send(ctx, &pb.SendRequest{Destination: "work", Messages: slices.Repeat([]*pb.Message{{}}, 1<<16+1)})
	refused(err, "65536 messages")
	_, err = node.Info(metadata.AppendToOutgoingContext(ctx, wire.ConnectionKey, strings.Repeat("x", 129)), &pb.InfoRequest{})
	refused(err, "128 bytes")
	if _, err = node.Info(metadata.AppendToOutgoingContext(ctx, "x", strings.Repeat("x", 16<<10)), &pb.InfoRequest{}); !strings.Contains(fmt.Sprint(err), "16384") {
		t.Errorf("long metadata gave %v", err)
	}
}

// A client of gRPC would wait for its turn, so this one writes its own frames.
func TestStreamsAreLimited(t *testing.T) {
	const limit = 2048
	_, target := connect(t)
	conn, err := net.Dial("tcp", target.Target())
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	var head, frames bytes.Buffer
	encoder, out := hpack.NewEncoder(&head), http2.NewFramer(&frames, nil)
	frames.WriteString(http2.ClientPreface)
	must(t, out.WriteSettings())
	for i := range uint32(limit + 1) {
		head.Reset()
		for _, field := range [][2]string{
			{":method", "POST"}, {":scheme", "http"}, {":authority", "h"},
			{":path", "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"}, {"content-type", "application/grpc"},
		} {
			must(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		must(t, out.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: head.Bytes(), EndHeaders: true}))
	}
	_, err = frames.WriteTo(conn)
	for in := http2.NewFramer(nil, conn); err == nil; {
		var f http2.Frame
		f, err = in.ReadFrame()
		if reset, is := f.(*http2.RSTStreamFrame); is {
			if reset.StreamID != 2*limit+1 || reset.ErrCode != http2.ErrCodeRefusedStream {
				t.Errorf("got %v", reset)
			}
			return
		}
	}
	t.Error(err)
}
