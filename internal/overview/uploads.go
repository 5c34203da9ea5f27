package overview

import (
	"strings"

	"dxp/internal/exchange"
	"dxp/internal/filetree"
)

// maxUploads keeps a report small when many stations have broken off at once.
const maxUploads = 1000

// Upload describes a body that has not yet arrived whole, and can be resumed.
type Upload struct {
	App         string `json:"app"`
	Destination string `json:"destination"`
	File        string `json:"file"`
	Received    int64  `json:"received"`
	Size        int64  `json:"size"`
	Active      bool   `json:"active" doc:"Its sender is connected"`
	Expires     string `json:"expires"`
	Reason      string `json:"reason,omitempty" doc:"Why an upload by SFTP or FTP, whose size is unknown, has not been sent"`
}

// uploads returns those that were last written to.
func uploads(session *exchange.Session) []Upload {
	partials, _ := session.Partials() // it fails as the rest of the report does
	return each(partials[max(len(partials)-maxUploads, 0):], func(p *exchange.PartialStatus) Upload {
		return Upload{p.App, p.Destination, strings.ToValidUTF8(p.Name, "?"), p.Offset, p.Size, p.Active, moment(p.Expires), ""}
	})
}

// unsent is uploads for those by SFTP and FTP.
func (n Parts) unsent(session *exchange.Session) []Upload {
	files := n.Files.Unsent(session)
	return each(files[max(len(files)-maxUploads, 0):], func(f *filetree.Unsent) Upload {
		return Upload{App: f.App, Destination: f.Destination, File: strings.ToValidUTF8(f.Name, "?"), Received: f.Size, Expires: moment(f.Expires), Reason: f.Why}
	})
}
