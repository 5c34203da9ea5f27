package link

import (
	"context"
	"errors"
	"testing"
	"time"

	"dxp/fault"
	pb "dxp/proto/dxp/v1"
)

func TestOnlyTheNewestConnectionGetsTheLink(t *testing.T) {
	e := &end{turn: make(chan struct{}, 1)}
	m := &Manager{ends: map[string]*end{"east": e}}
	dial := func() (*connection, chan error) {
		c, took := &connection{m: m, name: "east", began: time.Now()}, make(chan error, 1)
		c.ctx, c.fail = context.WithCancelCause(t.Context())
		go func() {
			_, err := m.takeTurn(c)
			took <- err
		}()
		return c, took
	}
	first, took := dial()
	if err := <-took; err != nil {
		t.Fatal(err)
	}
	_, stale := dial()
	<-first.ctx.Done() // which has yet to let go
	newest, took := dial()
	if err := <-stale; !errors.Is(err, errReplaced) {
		t.Fatalf("the one that waited got %v", err)
	}
	<-e.turn
	if err := <-took; err != nil || e.conn != newest || e.next != nil {
		t.Fatalf("the newest got %v, and the link is %+v", err, e)
	}
}

func TestAFrameHoldsNoMoreThanItCountsFor(t *testing.T) {
	piece := &pb.Piece{}
	piece.ProtoReflect().SetUnknown(make([]byte, 1<<20))
	if err := trim(&pb.Frame{Kind: &pb.Frame_Piece{Piece: piece}}); err != nil || len(piece.ProtoReflect().GetUnknown()) > 0 {
		t.Errorf("the piece keeps its padding, with %v", err)
	}
	for _, frame := range []*pb.Frame{
		{Kind: &pb.Frame_Report{Report: &pb.Report{Routes: make([]*pb.Route, maxRoutes+1)}}},
		{Kind: &pb.Frame_Resume{Resume: &pb.Resume{Receipts: make([]*pb.Receipt, tagsPerResume+1)}}},
	} {
		if err := trim(frame); fault.CodeOf(err) != fault.Invalid {
			t.Errorf("%T gave %v", frame.GetKind(), err)
		}
	}
}

func TestLargeQuestionsAreNotAllWorkedOn(t *testing.T) {
	c := &connection{}
	c.asks.heard.Store(maxAsked - MaxAsk/2)
	c.hearAsk(&pb.Ask{Data: make([]byte, MaxAsk)}) // with no manager, an answer would panic
	if c.working.Wait(); c.asks.heard.Load() != maxAsked-MaxAsk/2 {
		t.Error("the question still counts")
	}
}
