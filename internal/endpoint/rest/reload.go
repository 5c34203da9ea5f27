package rest

import (
	"dxp/internal/load"
	"dxp/message"
)

type reloaded struct {
	Loads []reloadReport `json:"loads"`
}

type reloadReport struct {
	Load           string          `json:"load"`
	Table          string          `json:"table"`
	Files          int64           `json:"files"`
	Removed        int64           `json:"removed" doc:"Rows that the earlier runs of those files had left"`
	RejectedBefore int64           `json:"rejected_before"`
	Inserted       int64           `json:"inserted"`
	Replaced       int64           `json:"replaced"`
	Duplicates     int64           `json:"duplicates"`
	Superseded     int64           `json:"superseded"`
	Rejected       int64           `json:"rejected"`
	Failed         int64           `json:"failed" doc:"Files that could not be loaded, and whose rows are as they were"`
	Failures       []reloadFailure `json:"failures" doc:"The first hundred of those"`
}

type reloadFailure struct {
	ID     message.ID `json:"id"`
	File   string     `json:"file"`
	Reason string     `json:"reason"`
}

func reload(c *call) error {
	reports, err := c.Loads.As(c.session).Reload(c.r.Context(), load.ReloadRequest{
		Queue: c.text("queue"), Load: c.text("load"), Sender: c.text("sender"), File: c.id("id"), Name: c.text("name"),
		Since: c.time("since"), Until: c.time("until"), DryRun: c.flag("dry_run"),
	})
	return c.answer(reloaded{each(reports, func(r *load.ReloadReport) reloadReport {
		return reloadReport{
			r.Load, r.Table, r.Files, r.Removed, r.RejectedBefore, r.Inserted, r.Replaced, r.Duplicates, r.Superseded, r.Rejected, r.Failed,
			each(r.Failures, func(f *load.ReloadFailure) reloadFailure { return reloadFailure{f.File, f.Name, f.Reason} }),
		}
	})}, err)
}
