package rpc

import (
	"context"
	"time"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/exchange"
	"dxp/internal/registry"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func readOrder(r *pb.NewProfileRequest) registry.Order {
	return registry.Order{Name: r.GetName(), Via: r.GetVia(), URLs: r.GetUrls(), Terms: exchange.Terms{
		Valid: time.Duration(r.GetValidNanos()), Within: time.Duration(r.GetWithinNanos()),
		RevokeEarlier: r.GetRevokeEarlier(), Overlap: time.Duration(r.GetOverlapNanos()),
	}}
}

type credentialsService struct {
	pb.UnimplementedCredentialsServer
	registry *registry.Registry
}

func (s *credentialsService) NewToken(ctx context.Context, request *pb.NewProfileRequest) (*pb.EnrolmentToken, error) {
	token, err := s.registry.NewToken(sessionOf(ctx), readOrder(request))
	return &pb.EnrolmentToken{Token: token}, err
}

func (*credentialsService) ImportPassword(ctx context.Context, request *pb.ImportPasswordRequest) (*pb.Done, error) {
	order := readOrder(request.GetOrder())
	return &pb.Done{}, sessionOf(ctx).ImportPassword(ctx, order.Name, string(request.GetPassword()), order.Terms)
}

func (s *credentialsService) List(ctx context.Context, request *pb.ListCredentialsRequest) (*pb.ListCredentialsResponse, error) {
	items, err := s.registry.List(sessionOf(ctx), request.GetName())
	response := &pb.ListCredentialsResponse{}
	for _, i := range items {
		response.Credentials = append(response.Credentials, &pb.Credential{Name: i.Name, Id: i.ID, Kind: i.Kind, State: i.State, Made: wire.ToTime(i.Made), Ends: wire.ToTime(i.Ends)})
	}
	return response, err
}

func (*credentialsService) Revoke(ctx context.Context, request *pb.RevokeRequest) (*pb.Done, error) {
	if request.GetCertificate() == "" {
		return &pb.Done{}, sessionOf(ctx).Revoke(request.GetName(), request.GetId())
	}
	chain, err := auth.ParseCertificates([]byte(request.GetCertificate()))
	if err != nil {
		return nil, fault.New(fault.Invalid, "the certificate cannot be read: %v", err)
	}
	return &pb.Done{}, sessionOf(ctx).RevokeCertificate(chain[0])
}

func (*credentialsService) Declare(ctx context.Context, request *pb.DeclareRequest) (*pb.Done, error) {
	var newcomers []exchange.Newcomer
	for _, app := range request.GetApps() {
		newcomers = append(newcomers, exchange.Newcomer{Name: app.GetName(), Gateway: app.GetGateway(), From: app.GetFrom()})
	}
	return &pb.Done{}, sessionOf(ctx).DeclareLike(request.GetLike(), newcomers)
}

func (s *credentialsService) Renew(ctx context.Context, request *pb.RenewRequest) (*pb.RenewResponse, error) {
	session := sessionOf(ctx)
	standing, err := session.Standing(wire.FromTime(request.GetEnds()))
	if err != nil || standing.RenewIn > 0 {
		return &pb.RenewResponse{AgainNanos: int64(standing.RenewIn)}, err
	}
	certificate, err := s.registry.Renew(ctx, session.Name(), standing.Public)
	return &pb.RenewResponse{Certificate: certificate, AgainNanos: int64(standing.Left / 2)}, err
}

type enrolmentService struct {
	pb.UnimplementedEnrolmentServer
	registry *registry.Registry
}

func (s *enrolmentService) Authorities(context.Context, *pb.AuthoritiesRequest) (*pb.Certified, error) {
	return &pb.Certified{Pem: s.registry.Authorities()}, nil
}

func (s *enrolmentService) Enrol(ctx context.Context, r *pb.EnrolRequest) (*pb.Certified, error) {
	certificate, err := s.registry.Enrol(ctx, callerOf(ctx), auth.Application{Name: r.GetName(), Public: r.GetPublicKey(), Token: r.GetToken(), Signature: r.GetSignature()})
	return &pb.Certified{Pem: certificate}, err
}
