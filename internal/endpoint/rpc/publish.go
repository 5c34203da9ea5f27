package rpc

import (
	"context"

	"dxp/internal/publish"
	pb "dxp/proto/dxp/v1"
)

type publications struct {
	pb.UnimplementedPublicationsServer
	manager *publish.Manager
}

// Run implements pb.PublicationsServer.
func (p *publications) Run(ctx context.Context, request *pb.RunPublicationRequest) (*pb.RunPublicationResponse, error) {
	count, err := p.manager.Run(ctx, sessionOf(ctx), request.GetName())
	return &pb.RunPublicationResponse{Released: int64(count)}, err
}
