package overview

import (
	"time"

	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
)

// Kept describes the loaded and delivered files that a queue keeps.
type Kept struct {
	Queue string `json:"queue"`
	Bytes int64  `json:"bytes"`
	Error string `json:"error,omitempty" doc:"Why its archive folder takes none"`
}

// Backup describes a scheduled backup.
type Backup struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	Copies int    `json:"copies"`
	Last   string `json:"last,omitempty" doc:"When the newest began"`
	Next   string `json:"next,omitempty"`
	Error  string `json:"error,omitempty"`
}

// storage describes kept files and backups, to users only.
func (n Parts) storage(session *exchange.Session) ([]Kept, []Backup) {
	var kept []archive.Status
	var backups []backup.Status
	if session.Can(exchange.View) {
		kept, backups = n.Archive.Status(), n.Backups.Status()
	}
	queues := each(kept, func(k *archive.Status) Kept {
		if k.Trouble == nil {
			return Kept{Queue: k.Queue, Bytes: k.Bytes}
		}
		return Kept{k.Queue, k.Bytes, supervise.OneLine(k.Trouble.Error())}
	})
	return queues, each(backups, func(b *backup.Status) Backup {
		return Backup{b.Name, b.Path, b.Copies, moment(b.Last), moment(b.Next), b.Trouble}
	})
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
