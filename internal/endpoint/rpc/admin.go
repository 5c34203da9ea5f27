package rpc

import (
	"context"
	"strings"

	"dxp/internal/alert"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/link"
	"dxp/internal/overview"
	"dxp/internal/recent"
	"dxp/internal/registry"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// Admin is the service that runs a node.
type Admin struct {
	pb.UnimplementedAdminServer
	overview.Parts
	Kept     *archive.Store
	Backup   *backup.Source
	Links    *link.Manager
	Recent   *recent.Log
	Registry *registry.Registry
	Alerts   *alert.Manager
}

// Status implements pb.AdminServer.
func (a *Admin) Status(ctx context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	if a.isElsewhere(request.GetNode()) {
		response := &pb.StatusResponse{}
		return response, a.ask(ctx, request.GetNode(), askStatus, response)
	}
	return a.status(sessionOf(ctx))
}

func (a *Admin) status(session *exchange.Session) (*pb.StatusResponse, error) {
	report, err := a.Report(session)
	if err != nil {
		return nil, err
	}
	response := &pb.StatusResponse{}
	return response, wire.Recast(report, response)
}

// text makes any string fit for a protobuf string field.
func text(s string) string { return strings.ToValidUTF8(s, "?") }

// Apply implements pb.AdminServer.
func (*Admin) Apply(ctx context.Context, request *pb.ApplyRequest) (*pb.ApplyResponse, error) {
	changes, err := sessionOf(ctx).Apply(ctx, config.Source{Path: request.GetPath(), Text: request.GetText()},
		exchange.ApplyOptions{DryRun: request.GetDryRun(), Prune: request.GetPrune()})
	response := &pb.ApplyResponse{}
	for _, c := range changes {
		response.Changes = append(response.Changes, &pb.Change{Action: c.Action, Section: c.Section, Name: c.Name})
	}
	return response, err
}

// Export implements pb.AdminServer.
func (*Admin) Export(ctx context.Context, _ *pb.ExportRequest) (*pb.ExportResponse, error) {
	yaml, err := sessionOf(ctx).Export()
	return &pb.ExportResponse{Yaml: string(yaml)}, err
}

// NewProfile implements pb.AdminServer.
func (a *Admin) NewProfile(ctx context.Context, request *pb.NewProfileRequest) (*pb.Profile, error) {
	p, warning, err := a.Registry.NewProfile(sessionOf(ctx), readOrder(request))
	return &pb.Profile{Urls: p.URLs, Name: p.Name, Secret: p.Secret, Ca: p.CA, Warning: warning}, err
}

// NewCertificate implements pb.AdminServer.
func (*Admin) NewCertificate(ctx context.Context, request *pb.NewProfileRequest) (*pb.Certificate, error) {
	pem, err := sessionOf(ctx).IssueCertificate(request.GetName(), readOrder(request).Terms)
	return &pb.Certificate{Pem: string(pem)}, err
}

// Pause implements pb.AdminServer.
func (*Admin) Pause(ctx context.Context, request *pb.PauseRequest) (*pb.Done, error) {
	return &pb.Done{}, sessionOf(ctx).Pause(request.GetQueue(), request.GetPaused())
}

// Purge implements pb.AdminServer.
func (*Admin) Purge(ctx context.Context, request *pb.PurgeRequest) (*pb.Count, error) {
	purge := sessionOf(ctx).Purge
	if request.GetDryRun() {
		purge = sessionOf(ctx).CountIdle
	}
	count, err := purge(ctx, request.GetQueue(), request.GetSelector())
	return &pb.Count{Count: int64(count)}, err
}

// Move implements pb.AdminServer.
func (*Admin) Move(ctx context.Context, request *pb.MoveRequest) (*pb.Count, error) {
	count, err := sessionOf(ctx).Move(ctx, request.GetQueue(), request.GetTo(), request.GetSelector())
	return &pb.Count{Count: int64(count)}, err
}

func readDeadFilter(from *pb.DeadFilter) (exchange.DeadFilter, error) {
	filter := exchange.DeadFilter{Queue: from.GetQueue(), Limit: int(from.GetLimit())}
	for _, text := range from.GetIds() {
		id, err := message.ParseID(text)
		if err != nil {
			return filter, err
		}
		filter.IDs = append(filter.IDs, id)
	}
	return filter, nil
}

// ListDead implements pb.AdminServer.
func (*Admin) ListDead(request *pb.DeadFilter, stream pb.Admin_ListDeadServer) error {
	filter, err := readDeadFilter(request)
	if err != nil {
		return err
	}
	return sessionOf(stream.Context()).EachDeadLetter(filter, func(letter exchange.DeadLetter) error {
		return stream.Send(&pb.DeadLetter{
			Message: wire.FillMessage(&pb.Message{}, &letter.Message), Size: letter.Size, Queue: letter.Queue,
			Reason: letter.Reason, At: wire.ToTime(letter.At), Deliveries: uint32(letter.Deliveries),
		})
	})
}

// RetryDead implements pb.AdminServer.
func (*Admin) RetryDead(ctx context.Context, request *pb.DeadFilter) (*pb.Count, error) {
	return changeDead(request, sessionOf(ctx).RetryDead)
}

// DropDead implements pb.AdminServer.
func (*Admin) DropDead(ctx context.Context, request *pb.DeadFilter) (*pb.Count, error) {
	return changeDead(request, sessionOf(ctx).DropDead)
}

func changeDead(request *pb.DeadFilter, change func(exchange.DeadFilter) (int, error)) (*pb.Count, error) {
	filter, err := readDeadFilter(request)
	if err != nil {
		return nil, err
	}
	count, err := change(filter)
	return &pb.Count{Count: int64(count)}, err
}
