package rpc

import (
	"context"

	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

type seals struct{ pb.UnimplementedSealsServer }

// PublicKeys implements pb.SealsServer.
func (seals) PublicKeys(ctx context.Context, request *pb.PublicKeysRequest) (*pb.PublicKeysResponse, error) {
	keys := map[string][]string{}
	var err error
	if app := request.GetApp(); app != "" {
		keys[app], err = sessionOf(ctx).PublicKeys(app)
	} else {
		keys, err = sessionOf(ctx).ReceiverKeys(request.GetDestination())
	}
	response := &pb.PublicKeysResponse{}
	for app, list := range keys {
		response.Apps = append(response.Apps, &pb.AppKeys{App: app, Keys: list})
	}
	return response, err
}

// Confirm implements pb.SealsServer.
func (seals) Confirm(ctx context.Context, request *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	id, err := message.ParseID(request.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.ConfirmResponse{}, sessionOf(ctx).Confirm(ctx, request.GetQueue(), id, request.GetReceipt())
}
