package load

import (
	"cmp"
	"context"

	"dxp/internal/exchange"
)

// Access is what an account may do with the loads. Endpoints go through it.
type Access struct {
	manager *Manager
	session *exchange.Session
}

// As returns the loads as an account has them.
func (m *Manager) As(session *exchange.Session) Access { return Access{m, session} }

// Reload is Manager.Reload for an operator.
func (a Access) Reload(ctx context.Context, request ReloadRequest) (reports []ReloadReport, err error) {
	var files int64
	if !request.DryRun {
		defer a.session.Record(&err, "load.reload", cmp.Or(request.Load, request.Queue), "sender", request.Sender, "name", request.Name, "files", &files)
	}
	if err := a.session.Require(exchange.Operate); err != nil {
		return nil, err
	}
	reports, err = a.manager.Reload(ctx, request)
	for _, report := range reports {
		files += report.Files
		for i := range report.Failures {
			report.Failures[i].Reason = a.session.Reason(report.Failures[i].Reason)
		}
	}
	return reports, err
}

// Rejects is Manager.Rejects for a viewer. One who may not read bodies gets neither a row's text
// nor the reason, which quotes it.
func (a Access) Rejects(ctx context.Context, filter RejectFilter) ([]Reject, error) {
	needed := exchange.View
	if filter.Reason != "" {
		needed |= exchange.ReadBodies
	}
	if err := a.session.Require(needed); err != nil {
		return nil, err
	}
	all, err := a.manager.Rejects(ctx, filter)
	if !a.session.Can(exchange.ReadBodies) {
		for i := range all {
			all[i].Text, all[i].Reason = "", ""
		}
	}
	return all, err
}

// ExportRejects is Manager.ExportRejects for one who may read bodies.
func (a Access) ExportRejects(ctx context.Context, filter RejectFilter, visit func(Reject) error) error {
	if err := a.session.Require(exchange.ReadBodies); err != nil {
		return err
	}
	return a.manager.ExportRejects(ctx, filter, visit)
}
