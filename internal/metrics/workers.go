package metrics

import (
	"slices"

	"dxp/internal/adapter"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/bridge"
	"dxp/internal/load"
	"dxp/internal/supervise"
)

func (s *Source) workers(p *page) {
	loads := s.Loads.Status()
	ofLoad := func(l load.Status) string { return labels("load", l.Name) }
	table(p, loads, ofLoad, column[load.Status]{"dxp_load_up", "0 while the load waits for something to be mended.", func(l load.Status) float64 { return flag(l.State != load.Waiting) }})
	// Until its ledger has been read, zeros would pass for a reset, and the totals then for a burst.
	loads = slices.DeleteFunc(loads, func(l load.Status) bool { return l.Files == 0 && (l.State == load.Starting || l.State == load.Waiting) })
	table(p, loads, ofLoad, []column[load.Status]{
		{"dxp_load_files_total", "Files that were loaded.", func(l load.Status) float64 { return float64(l.Files) }},
		{"dxp_load_rows_total", "Rows that were inserted or replaced.", func(l load.Status) float64 { return float64(l.Rows) }},
		{"dxp_load_rejected_rows", "Rows that are set aside as rejected.", func(l load.Status) float64 { return float64(l.Rejected) }},
	}...)
	type transfer = supervise.Transfer
	table(p, append(s.Publications.Status(), s.Collections.Status()...), func(t transfer) string { return labels("kind", t.Kind, "name", t.Name, "queue", t.Queue) }, []column[transfer]{
		{"dxp_transfer_up", "0 while a publication's target, a folder or a collection waits for something to be mended.", func(t transfer) float64 { return flag(t.State != supervise.Waiting) }},
		{"dxp_transfer_files_total", "Files that were delivered or collected.", func(t transfer) float64 { return float64(t.Done) }},
		{"dxp_transfer_failures_total", "Attempts that failed.", func(t transfer) float64 { return float64(t.Failed) }},
	}...)
	table(p, s.Adapters.Status(), func(a adapter.Status) string { return labels("kind", string(a.Kind), "name", a.Name) }, []column[adapter.Status]{
		{"dxp_adapter_up", "0 while an adapter or a poll waits for its target.", func(a adapter.Status) float64 { return flag(a.State != adapter.Waiting) }},
		{"dxp_adapter_done_total", "Messages that were answered, or rows that were sent.", func(a adapter.Status) float64 { return float64(a.Done) }},
		{"dxp_adapter_refused_total", "Messages that became dead letters.", func(a adapter.Status) float64 { return float64(a.Refused) }},
	}...)
	table(p, s.Bridges.Status(), func(b bridge.Status) string { return labels("bridge", b.Name) }, []column[bridge.Status]{
		{"dxp_bridge_up", "1 while the bridge runs.", func(b bridge.Status) float64 { return flag(b.State == bridge.Running) }},
		{"dxp_bridge_moved_total", "Messages that were moved.", func(b bridge.Status) float64 { return float64(b.Moved) }},
		{"dxp_bridge_refused_total", "Messages that were refused.", func(b bridge.Status) float64 { return float64(b.Refused) }},
	}...)
	table(p, s.Backups.Status(), func(b backup.Status) string { return labels("backup", b.Name) }, []column[backup.Status]{
		{"dxp_backup_up", "0 if the last attempt failed.", func(b backup.Status) float64 { return flag(b.Trouble == "") }},
		{"dxp_backup_last_timestamp_seconds", "When the newest backup began, or 0.", func(b backup.Status) float64 { return float64(max(b.Last.Unix(), 0)) }},
	}...)
	table(p, s.Archive.Status(), func(k archive.Status) string { return labels("queue", k.Queue) },
		column[archive.Status]{"dxp_kept_bytes", "The size of the loaded and delivered files that the queue keeps.", func(k archive.Status) float64 { return float64(k.Bytes) }})
}
