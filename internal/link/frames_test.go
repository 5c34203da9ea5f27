package link_test

import (
	"testing"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func TestAnEndlessListOfReceiptsEndsTheLink(t *testing.T) {
	s := startHub(t)
	stream := value(pb.NewLinkClient(s.as("east", s.hub).Conn()).Connect(s.ctx))
	s.must(stream.Send(&pb.Frame{Kind: &pb.Frame_Hello{Hello: &pb.Hello{Version: value(stream.Recv()).GetHello().GetVersion()}}}))
	resume := &pb.Resume{More: true, Receipts: []*pb.Receipt{{Tags: make([]uint64, exchange.MaxParcelMessages)}}}
	for range exchange.MaxReceipts / exchange.MaxParcelMessages {
		_ = stream.Send(&pb.Frame{Kind: &pb.Frame_Resume{Resume: resume}}) // Recv has the cause
	}
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	s.refused(wire.FromStatus(err), fault.Invalid, "more receipts")
}
