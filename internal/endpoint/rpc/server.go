// Package rpc serves the gRPC contract. It translates, and holds no rules.
package rpc

import (
	"context"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	maxStreams      = 2048 // on one connection
	maxHeaders      = 16 << 10
	maxConnectionID = 128
	handshakeTime   = 10 * time.Second
)

// Login finds the session for a name and a secret. With a nil one, the node's accounts log in.
type Login func(name, secret string) (*exchange.Session, error)

// NewServer returns a server for connections whose TLS, if any, is already set up. With a nil
// admin it has only the Exchange service.
func NewServer(x *exchange.Exchange, login Login, admin *Admin) *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(callers{insecure.NewCredentials(), x}),
		// The tap refuses a stranger before any of its request is read.
		grpc.InTapHandle(login.tap),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			response, err := handle(ctx, request)
			return response, wire.ToStatus(err)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return wire.ToStatus(handle(service, stream))
		}),
		grpc.ForceServerCodecV2(wire.Codec{}),
		experimental.BufferPool(wire.Buffers),
		grpc.MaxRecvMsgSize(wire.MaxRequest),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxHeaders),
		grpc.ConnectionTimeout(handshakeTime),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: wire.PingInterval, Timeout: wire.PingTimeout, MaxConnectionIdle: 5 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.StaticStreamWindowSize(wire.StreamWindow),
		grpc.StaticConnWindowSize(wire.ConnectionWindow),
		grpc.WriteBufferSize(wire.WriteBuffer),
		grpc.WaitForHandlers(true),
	)
	pb.RegisterExchangeServer(server, &service{x: x})
	pb.RegisterSealsServer(server, seals{})
	if admin != nil {
		pb.RegisterAdminServer(server, admin)
		pb.RegisterAlertsServer(server, &alerts{manager: admin.Alerts})
		registerUsers(server, admin.Users)
		pb.RegisterLoadsServer(server, &loadsService{admin: admin})
		pb.RegisterPublicationsServer(server, &publications{manager: admin.Publications})
		pb.RegisterBackupsServer(server, &backups{source: admin.Backup})
		pb.RegisterNetworkServer(server, newNetwork(admin))
		pb.RegisterAgentsServer(server, &agents{registry: admin.Agents})
		pb.RegisterCredentialsServer(server, &credentialsService{registry: admin.Registry})
		pb.RegisterEnrolmentServer(server, &enrolmentService{registry: admin.Registry})
		pb.RegisterMonitorServer(server, &monitorService{monitor: admin.Monitor})
		pb.RegisterLinkServer(server, &linkService{links: admin.Links})
	}
	reflection.Register(server)
	return server
}

type sessionKey struct{}

func (login Login) tap(ctx context.Context, call *tap.Info) (context.Context, error) {
	if strings.HasPrefix(call.FullMethodName, "/grpc.reflection.") || strings.HasPrefix(call.FullMethodName, "/dxp.v1.Enrolment/") {
		return ctx, nil // the contract is public, and a token speaks for itself
	}
	name, secret, given := (&http.Request{Header: http.Header{"Authorization": call.Header.Get("authorization")}}).BasicAuth()
	caller := callerOf(ctx)
	if !given && caller.Claim() == "" {
		return nil, wire.ToStatus(fault.New(fault.Unauthenticated, `give a name and a secret, as "authorization: Basic base64(name:secret)", or a client certificate`))
	}
	if login == nil {
		login = caller.Login
	}
	session, err := login(name, secret)
	if err != nil {
		return nil, wire.ToStatus(err)
	}
	if ids := call.Header.Get(wire.ConnectionKey); len(ids) > 0 {
		if len(ids[0]) > maxConnectionID {
			return nil, wire.ToStatus(fault.New(fault.TooLarge, "%s is limited to %d bytes", wire.ConnectionKey, maxConnectionID))
		}
		session = session.OnConnection(ids[0])
	}
	return context.WithValue(ctx, sessionKey{}, session.InTrace(message.ReadTraceContext(call.Header.Get))), nil
}

func sessionOf(ctx context.Context) *exchange.Session {
	return ctx.Value(sessionKey{}).(*exchange.Session)
}

type service struct {
	pb.UnimplementedExchangeServer
	x *exchange.Exchange
}

func (s *service) Info(ctx context.Context, _ *pb.InfoRequest) (*pb.InfoResponse, error) {
	return &pb.InfoResponse{Incarnation: uint64(s.x.Incarnation()), Account: sessionOf(ctx).Name()}, nil
}
