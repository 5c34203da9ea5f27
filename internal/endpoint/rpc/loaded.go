package rpc

import (
	"context"
	"strings"

	"dxp/internal/archive"
	"dxp/internal/load"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

// optionalID reads the id in a request, if there is one.
func optionalID(id string) (message.ID, error) {
	if id == "" {
		return message.ID{}, nil
	}
	return message.ParseID(id)
}

// ListFiles implements pb.AdminServer.
func (a *Admin) ListFiles(request *pb.FileFilter, stream pb.Admin_ListFilesServer) error {
	id, err := optionalID(request.GetId())
	if err != nil {
		return err
	}
	entries, err := a.Kept.As(sessionOf(stream.Context())).List(archive.Filter{
		ID: id, Name: string(request.GetName()), Queue: strings.TrimPrefix(request.GetQueue(), "queue/"), Sender: request.GetSender(),
		Since: wire.FromTime(request.GetSince()), Until: wire.FromTime(request.GetUntil()), Limit: int(request.GetLimit()),
	})
	for i := 0; err == nil && i < len(entries); i++ {
		e := &entries[i]
		m := message.Message{ID: e.ID, Sender: e.Sender, Accepted: e.Accepted, Properties: e.Properties, Kind: e.Kind, File: &e.File}
		err = stream.Send(&pb.KeptFile{Message: wire.FillMessage(&pb.Message{}, &m), Queue: e.Queue, Expires: wire.ToTime(e.Expires)})
	}
	return err
}

// GetFile implements pb.AdminServer.
func (a *Admin) GetFile(request *pb.GetFileRequest, stream pb.Admin_GetFileServer) error {
	id, err := optionalID(request.GetId())
	if err != nil {
		return err
	}
	_, body, err := a.Kept.As(sessionOf(stream.Context())).Open(id)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	return sendBody(stream, body)
}

// ListRejects implements pb.AdminServer.
func (a *Admin) ListRejects(request *pb.RejectFilter, stream pb.Admin_ListRejectsServer) error {
	id, err := optionalID(request.GetId())
	if err != nil {
		return err
	}
	filter := load.RejectFilter{
		Load: request.GetLoad(), Queue: request.GetQueue(), Sender: request.GetSender(), File: id, Name: string(request.GetName()), Reason: request.GetReason(),
		Since: wire.FromTime(request.GetSince()), Until: wire.FromTime(request.GetUntil()), Limit: int(request.GetLimit()),
	}
	send := func(r load.Reject) error {
		return stream.Send(&pb.RejectedRow{
			Load: r.Load, Id: r.File.String(), File: []byte(r.Name), Sender: r.Sender, Line: r.Line, Text: []byte(r.Text), Reason: text(r.Reason),
		})
	}
	if request.GetExport() {
		return a.Loads.As(sessionOf(stream.Context())).ExportRejects(stream.Context(), filter, send)
	}
	rejects, err := a.Loads.As(sessionOf(stream.Context())).Rejects(stream.Context(), filter)
	for i := 0; err == nil && i < len(rejects); i++ {
		err = send(rejects[i])
	}
	return err
}

type loadsService struct {
	pb.UnimplementedLoadsServer
	admin *Admin
}

func (s *loadsService) Reload(ctx context.Context, request *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	id, err := optionalID(request.GetId())
	if err != nil {
		return nil, err
	}
	reports, err := s.admin.Loads.As(sessionOf(ctx)).Reload(ctx, load.ReloadRequest{
		Queue: request.GetQueue(), Load: request.GetLoad(), Sender: request.GetSender(), File: id, Name: string(request.GetName()),
		Since: wire.FromTime(request.GetSince()), Until: wire.FromTime(request.GetUntil()), DryRun: request.GetDryRun(),
	})
	response := new(pb.ReloadResponse)
	for _, r := range reports {
		report := &pb.ReloadReport{
			Load: r.Load, Table: r.Table, Files: r.Files, Removed: r.Removed, RejectedBefore: r.RejectedBefore, Failed: r.Failed,
			Inserted: r.Inserted, Replaced: r.Replaced, Duplicates: r.Duplicates, Superseded: r.Superseded, Rejected: r.Rejected,
		}
		for _, f := range r.Failures {
			report.Failures = append(report.Failures, &pb.ReloadFailure{Id: f.File.String(), File: []byte(f.Name), Reason: text(f.Reason)})
		}
		response.Loads = append(response.Loads, report)
	}
	return response, err
}
