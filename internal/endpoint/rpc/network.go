package rpc

import (
	"context"
	"strings"

	"google.golang.org/protobuf/proto"

	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/recent"
	pb "dxp/proto/dxp/v1"
)

// The questions that a node answers for those above it.
const (
	askStatus = "status"
	askLog    = recent.Topic
)

// linkService lets gateways in.
type linkService struct {
	pb.UnimplementedLinkServer
	links *link.Manager
}

func (s *linkService) Connect(stream pb.Link_ConnectServer) error {
	return s.links.Serve(sessionOf(stream.Context()), stream)
}

// network tells the administrator of other nodes, and them of this one.
type network struct {
	pb.UnimplementedNetworkServer
	admin *Admin
}

func newNetwork(a *Admin) *network {
	a.Links.HandleFromAbove(askLog, func(context.Context, string, []byte) ([]byte, error) {
		return proto.Marshal(a.recentLog())
	})
	a.Links.HandleFromAbove(askStatus, func(context.Context, string, []byte) ([]byte, error) {
		status, err := a.status(a.Exchange.System())
		if err != nil {
			return nil, err
		}
		return proto.Marshal(status)
	})
	return &network{admin: a}
}

func (n *network) Routes(ctx context.Context, _ *pb.RoutesRequest) (*pb.RoutesResponse, error) {
	if err := sessionOf(ctx).Require(exchange.View); err != nil {
		return nil, err
	}
	return &pb.RoutesResponse{Routes: n.admin.Links.Routes()}, nil
}

func (n *network) Log(ctx context.Context, request *pb.LogRequest) (*pb.LogResponse, error) {
	if err := sessionOf(ctx).Require(exchange.Operate); err != nil {
		return nil, err
	}
	if n.admin.isElsewhere(request.GetNode()) {
		response := &pb.LogResponse{}
		return response, n.admin.ask(ctx, request.GetNode(), askLog, response)
	}
	return n.admin.recentLog(), nil
}

func (a *Admin) recentLog() *pb.LogResponse {
	lines := a.Recent.Lines()
	for i, line := range lines {
		lines[i] = text(strings.TrimSuffix(line, "\n"))
	}
	return &pb.LogResponse{Lines: lines}
}

func (a *Admin) isElsewhere(node string) bool { return node != "" && node != a.Exchange.Name() }

func (a *Admin) ask(ctx context.Context, node, topic string, answer proto.Message) error {
	if err := sessionOf(ctx).Require(exchange.View); err != nil {
		return err
	}
	data, err := a.Links.Ask(ctx, node, topic, nil)
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, answer)
}
