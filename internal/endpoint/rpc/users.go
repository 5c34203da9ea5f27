package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/users"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func registerUsers(server *grpc.Server, service *users.Service) {
	pb.RegisterUsersServer(server, usersService{users: service})
	pb.RegisterAuditServer(server, auditService{})
	pb.RegisterVersionsServer(server, versionsService{})
}

// recast answers with one list, or with the error.
func recast[Answer any](field string, list any, err error) (*Answer, error) {
	if err != nil {
		return nil, err
	}
	answer := new(Answer)
	return answer, wire.Recast(map[string]any{field: list}, answer)
}

type usersService struct {
	pb.UnimplementedUsersServer
	users *users.Service
}

func (usersService) List(ctx context.Context, _ *pb.ListUsersRequest) (*pb.ListUsersResponse, error) {
	all, err := sessionOf(ctx).Users()
	return recast[pb.ListUsersResponse]("users", all, err)
}

func (usersService) Add(ctx context.Context, u *pb.User) (*pb.Done, error) {
	return &pb.Done{}, sessionOf(ctx).AddUser(exchange.User{Name: u.GetName(), Role: config.Role(u.GetRole()), Bodies: u.GetBodies()})
}

func (usersService) Change(ctx context.Context, c *pb.ChangeUserRequest) (*pb.Done, error) {
	return &pb.Done{}, sessionOf(ctx).ChangeUser(c.GetName(), exchange.UserChange{Role: config.Role(c.GetRole()), Bodies: c.Bodies, Disabled: c.Disabled})
}

func (usersService) Remove(ctx context.Context, u *pb.UserName) (*pb.Done, error) {
	return &pb.Done{}, sessionOf(ctx).RemoveUser(u.GetName())
}

func (s usersService) SetPassword(ctx context.Context, request *pb.SetPasswordRequest) (*pb.Done, error) {
	return &pb.Done{}, s.users.SetPassword(ctx, sessionOf(ctx), request.GetName(), request.GetPassword())
}

func (s usersService) NewLink(ctx context.Context, u *pb.UserName) (*pb.SignInLink, error) {
	path, err := s.users.NewLink(sessionOf(ctx), u.GetName())
	return &pb.SignInLink{Url: s.users.Origin() + path}, err
}

type auditService struct{ pb.UnimplementedAuditServer }

func (auditService) Search(f *pb.AuditFilter, stream pb.Audit_SearchServer) error {
	filter := audit.Filter{
		Who: f.GetWho(), Action: f.GetAction(), Outcome: f.GetOutcome(), Text: f.GetText(),
		Since: wire.FromTime(f.GetSince()), Before: f.GetBefore(), Limit: int(f.GetLimit()),
	}
	return sessionOf(stream.Context()).SearchAudit(stream.Context(), filter, func(e audit.Entry) error {
		var entry pb.AuditEntry
		if err := wire.Recast(e, &entry); err != nil {
			return err
		}
		return stream.Send(&entry)
	})
}

func (auditService) Export(_ *pb.ExportAuditRequest, stream pb.Audit_ExportServer) error {
	head, err := sessionOf(stream.Context()).ExportAudit(stream.Context(), func(lines []byte) error {
		for chunk := range slices.Chunk(lines, wire.ChunkSize) {
			if err := stream.Send(&pb.AuditLines{Lines: chunk}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return stream.Send(&pb.AuditLines{Head: &pb.AuditHead{Seq: head.Seq, Hash: head.Hash}})
}

func (auditService) Verify(ctx context.Context, request *pb.VerifyAuditRequest) (*pb.AuditHead, error) {
	var known []audit.Head
	for _, head := range request.GetKnown() {
		known = append(known, audit.Head{Seq: head.GetSeq(), Hash: head.GetHash()})
	}
	head, err := sessionOf(ctx).VerifyAudit(ctx, known...)
	return &pb.AuditHead{Seq: head.Seq, Hash: head.Hash}, err
}

type versionsService struct{ pb.UnimplementedVersionsServer }

func (versionsService) List(ctx context.Context, _ *pb.ListVersionsRequest) (*pb.ListVersionsResponse, error) {
	versions, err := sessionOf(ctx).History()
	return recast[pb.ListVersionsResponse]("versions", versions, err)
}

func (versionsService) Diff(ctx context.Context, request *pb.DiffRequest) (*pb.Differences, error) {
	widen := func(number *int32) *int {
		if number == nil {
			return nil
		}
		return new(int(*number))
	}
	differences, err := sessionOf(ctx).Diff(widen(request.From), widen(request.To))
	return recast[pb.Differences]("differences", differences, err)
}

func (versionsService) RollBack(ctx context.Context, request *pb.RollBackRequest) (*pb.Differences, error) {
	differences, err := sessionOf(ctx).RollBack(exchange.EditOptions{DryRun: request.GetDryRun()}, int(request.GetTo()))
	return recast[pb.Differences]("differences", differences, err)
}
