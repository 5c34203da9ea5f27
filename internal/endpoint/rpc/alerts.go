package rpc

import (
	"context"
	"math"
	"time"

	"dxp/internal/alert"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// maxAlerts keeps an answer within what a client takes.
const maxAlerts = 1000

type alerts struct {
	pb.UnimplementedAlertsServer
	manager *alert.Manager
}

// ListAlerts implements pb.AlertsServer.
func (s *alerts) ListAlerts(ctx context.Context, r *pb.ListAlertsRequest) (*pb.ListAlertsResponse, error) {
	listing, err := s.manager.List(sessionOf(ctx), alert.Query{
		All: r.GetAll(), Pattern: r.GetPattern(), Cause: r.GetCause(), Language: alert.Language(r.GetLanguage()),
		Offset: int(min(r.GetOffset(), math.MaxInt32)), Limit: int(min(r.GetLimit(), maxAlerts)),
	})
	response := &pb.ListAlertsResponse{Total: int64(listing.Total), AtHub: listing.AtHub}
	for _, a := range listing.Alerts {
		response.Alerts = append(response.Alerts, &pb.Alert{
			Id: a.ID, Name: text(a.Name), Kind: string(a.Kind), Subject: text(a.Subject), Node: a.Node, Severity: string(a.Severity), State: string(a.State),
			Summary: a.Summary, Advice: a.Advice, Since: wire.ToTime(a.Since), Resolved: wire.ToTime(a.Resolved),
			Cause: text(a.Cause), Symptoms: int64(a.Symptoms), Silence: a.Silence,
			AcknowledgedBy: a.AcknowledgedBy, AcknowledgedAt: wire.ToTime(a.AcknowledgedAt), Note: a.Note,
		})
	}
	for _, silence := range listing.Silences {
		response.Silences = append(response.Silences, toSilence(silence))
	}
	for _, c := range listing.Channels {
		response.Channels = append(response.Channels, &pb.AlertChannel{Name: c.Name, Type: c.Type, Waiting: int64(c.Waiting), Sent: c.Sent, Error: text(c.Error)})
	}
	return response, err
}

func toSilence(s alert.Silence) *pb.AlertSilence {
	return &pb.AlertSilence{Id: s.ID, Pattern: s.Pattern, By: s.By, Note: s.Note, Since: wire.ToTime(s.Since), Until: wire.ToTime(s.Until), Matches: int64(s.Matches)}
}

// AcknowledgeAlerts implements pb.AlertsServer.
func (s *alerts) AcknowledgeAlerts(ctx context.Context, r *pb.AcknowledgeAlertsRequest) (*pb.AcknowledgeAlertsResponse, error) {
	count, err := s.manager.Acknowledge(sessionOf(ctx), r.GetPattern(), r.GetNote())
	return &pb.AcknowledgeAlertsResponse{Count: int64(count)}, err
}

// SilenceAlerts implements pb.AlertsServer.
func (s *alerts) SilenceAlerts(ctx context.Context, r *pb.SilenceAlertsRequest) (*pb.AlertSilence, error) {
	silence, err := s.manager.Silence(sessionOf(ctx), r.GetPattern(), time.Duration(r.GetLengthNanos()), r.GetNote())
	return toSilence(silence), err
}

// EndSilence implements pb.AlertsServer.
func (s *alerts) EndSilence(ctx context.Context, r *pb.EndSilenceRequest) (*pb.EndSilenceResponse, error) {
	return &pb.EndSilenceResponse{}, s.manager.Unsilence(sessionOf(ctx), r.GetId())
}

// TestChannel implements pb.AlertsServer.
func (s *alerts) TestChannel(ctx context.Context, r *pb.TestChannelRequest) (*pb.TestChannelResponse, error) {
	return &pb.TestChannelResponse{}, s.manager.Test(ctx, sessionOf(ctx), r.GetChannel())
}
