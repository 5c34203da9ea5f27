package rpc

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"google.golang.org/grpc/peer"

	"dxp/internal/exchange"
	"dxp/internal/presence"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

type agents struct {
	pb.UnimplementedAgentsServer
	registry *presence.Registry
}

// Attend implements pb.AgentsServer.
func (s *agents) Attend(stream pb.Agents_AttendServer) error {
	var address string
	if from, known := peer.FromContext(stream.Context()); known {
		address = from.Addr.String()
	}
	visit := s.registry.Visit(sessionOf(stream.Context()), address)
	hear := func() error {
		r, err := stream.Recv()
		if err != nil {
			return err
		}
		return visit.Report(presence.Report{
			ID: r.GetId(), Host: r.GetHost(), Folder: r.GetFolder(), Version: r.GetVersion(), Managed: r.GetManaged(), Once: r.GetOnce(), Backlog: r.GetBacklog(), Trouble: r.GetTrouble(),
		}, wire.FromTime(r.GetClock()), r.GetResent())
	}
	if err := hear(); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	go func() {
		var err error
		for err == nil {
			err = hear()
		}
		visit.End()
		end(err)
	}()
	for {
		orders, err := visit.NextOrders(ctx.Done())
		if orders != nil {
			err = stream.Send(toOrders(orders))
		} else if err == nil {
			err = context.Cause(ctx)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func toOrders(from *presence.Orders) *pb.AgentOrders {
	orders := &pb.AgentOrders{Resends: toResends(from.Resends)}
	for _, name := range slices.Sorted(maps.Keys(from.Folders)) {
		w := from.Folders[name]
		orders.Folders = append(orders.Folders, &pb.AgentFolder{
			Name: name, Path: w.Path, To: w.To, Include: w.Include, Exclude: w.Exclude, Follow: w.Follow,
			SettleNanos: (*int64)(w.Settle), Delete: w.Delete, MoveTo: w.MoveTo, Properties: w.Properties,
		})
	}
	return orders
}

func toResends(resends []presence.Resend) (all []*pb.Resend) {
	for _, r := range resends {
		all = append(all, &pb.Resend{
			Id: r.ID, Asked: wire.ToTime(r.Asked), Finished: wire.ToTime(r.Finished), Files: r.Files,
			Request: &pb.ResendRequest{App: r.App, From: wire.ToTime(r.From), Until: wire.ToTime(r.Until), Pattern: r.Pattern},
		})
	}
	return all
}

// ListAgents implements pb.AgentsServer.
func (s *agents) ListAgents(ctx context.Context, _ *pb.ListAgentsRequest) (*pb.ListAgentsResponse, error) {
	if err := sessionOf(ctx).Require(exchange.View); err != nil {
		return nil, err
	}
	response := &pb.ListAgentsResponse{Resends: toResends(s.registry.Resends())}
	for _, a := range s.registry.Agents() {
		response.Agents = append(response.Agents, &pb.Agent{
			App: a.App, Node: a.Node, Address: a.Address, State: string(a.State), LastSeen: wire.ToTime(a.LastSeen), SkewSeconds: a.SkewSeconds,
			Report: &pb.AgentReport{Id: a.ID, Host: a.Host, Folder: a.Folder, Version: a.Version, Managed: a.Managed, Once: a.Once, Backlog: a.Backlog, Trouble: a.Trouble},
		})
	}
	return response, nil
}

// AskResend implements pb.AgentsServer.
func (s *agents) AskResend(ctx context.Context, request *pb.ResendRequest) (*pb.Resend, error) {
	period := presence.Period{From: wire.FromTime(request.GetFrom()), Until: wire.FromTime(request.GetUntil()), Pattern: request.GetPattern()}
	resend, err := s.registry.AskResend(ctx, sessionOf(ctx), request.GetApp(), period)
	return toResends([]presence.Resend{resend})[0], err
}

// ForgetAgents implements pb.AgentsServer.
func (s *agents) ForgetAgents(ctx context.Context, request *pb.ForgetAgentsRequest) (*pb.ForgetAgentsResponse, error) {
	count, err := s.registry.Forget(ctx, sessionOf(ctx), request.GetApp())
	return &pb.ForgetAgentsResponse{Count: int64(count)}, err
}
