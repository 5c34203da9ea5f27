package rpc

import (
	"bufio"
	"encoding/json"
	"io"
	"time"

	"google.golang.org/grpc"

	"dxp/internal/exchange"
	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type monitorService struct {
	pb.UnimplementedMonitorServer
	monitor *monitor.Monitor
}

type chunkStream = grpc.ServerStreamingServer[pb.Chunk]

// streamTo sends what write writes. The stream is done with each piece once it has taken it.
func streamTo(stream chunkStream, write func(io.Writer) error) error {
	out := bufio.NewWriterSize(backupStream{stream}, 64<<10)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

func streamJSON(stream chunkStream, value any, err error) error {
	if err != nil {
		return err
	}
	return streamTo(stream, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	})
}

// Trace implements pb.MonitorServer.
func (s *monitorService) Trace(request *pb.TraceRequest, stream chunkStream) error {
	timelines, err := s.monitor.Trace(stream.Context(), sessionOf(stream.Context()), string(request.GetIdOrName()))
	return streamJSON(stream, monitor.Timelines{Timelines: timelines}, err)
}

// Search implements pb.MonitorServer.
func (s *monitorService) Search(r *pb.SearchRequest, stream chunkStream) error {
	found, err := s.monitor.Search(stream.Context(), sessionOf(stream.Context()), monitor.Search{
		App: r.GetApp(), Queue: r.GetQueue(), Node: r.GetNode(), Kind: r.GetKind(), Name: string(r.GetName()),
		From: wire.FromTime(r.GetSince()), Until: wire.FromTime(r.GetUntil()), Limit: int(r.GetLimit()), Page: r.GetPage(),
	})
	return streamJSON(stream, found, err)
}

// Throughput implements pb.MonitorServer.
func (s *monitorService) Throughput(r *pb.ThroughputRequest, stream chunkStream) error {
	points := s.monitor.Throughput(monitor.Chart{
		Queue: r.GetQueue(), Node: r.GetNode(), Span: time.Duration(r.GetSpanMinutes()) * time.Minute, Step: time.Duration(r.GetStepMinutes()) * time.Minute,
	})
	return streamJSON(stream, monitor.Points{Points: points}, sessionOf(stream.Context()).Require(exchange.View))
}

// Board implements pb.MonitorServer.
func (s *monitorService) Board(r *pb.BoardRequest, stream chunkStream) error {
	ctx := stream.Context()
	if err := sessionOf(ctx).Require(exchange.View); err != nil {
		return err
	}
	q := board.RatesQuery{By: board.Period(r.GetBy()), Query: board.Query{
		Expectation: r.GetExpectation(), From: wire.FromTime(r.GetSince()), Until: wire.FromTime(r.GetUntil()), Slots: int(r.GetSlots()),
		Station: r.GetStation(), Trouble: r.GetTrouble(), Offset: int(r.GetOffset()), Limit: int(r.GetLimit()),
	}}
	switch {
	case r.GetCsv() && q.By == "":
		return streamTo(stream, func(w io.Writer) error { return s.monitor.BoardCSV(ctx, w, q.Query) })
	case r.GetCsv():
		return streamTo(stream, func(w io.Writer) error { return s.monitor.RatesCSV(ctx, w, q) })
	case q.By == "":
		page, err := s.monitor.Board(ctx, q.Query)
		return streamJSON(stream, page, err)
	}
	rates, err := s.monitor.Rates(ctx, q)
	return streamJSON(stream, rates, err)
}

// Standings implements pb.MonitorServer.
func (s *monitorService) Standings(_ *pb.StandingsRequest, stream chunkStream) error {
	if err := sessionOf(stream.Context()).Require(exchange.View); err != nil {
		return err
	}
	standings, err := s.monitor.Standings(stream.Context())
	return streamJSON(stream, monitor.Standings{Expectations: standings}, err)
}
