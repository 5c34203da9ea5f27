package rest

import (
	"bufio"
	"net/http"
	"slices"
	"strings"
	"time"

	"dxp/internal/archive"
	"dxp/internal/load"
	"dxp/message"
)

func keptRoutes() []route {
	id, name := param{"id", anID, "Only this file"}, param{"name", aText, "A file's whole name, or the part after its last slash"}
	choice := []param{
		id, name, {"queue", aText, "Only from this queue"}, {"sender", aText, "Only from this app"},
		{"since", aTime, "Accepted at or after"}, {"until", aTime, "Accepted before"},
	}
	with := func(more ...param) []param { return slices.Concat(choice, more) }
	ofLoad, reason := param{"load", aText, "Only this load's"}, param{"reason", aText, "Some text that the reason holds"}
	return []route{
		{method: http.MethodGet, path: "/v1/files", id: "listFiles", out: keptFiles{}, serve: listFiles,
			summary: "List the files that are kept after loading, the newest first", params: with(limitParam)},
		{method: http.MethodGet, path: "/v1/files/{id}", id: "getFile", out: octets, serve: getFile, summary: "Download a kept file"},
		{method: http.MethodGet, path: "/v1/rejects", id: "listRejects", out: rejectedRows{}, serve: listRejects,
			summary: "List the rows that loads set aside", params: with(ofLoad, reason, limitParam)},
		{method: http.MethodGet, path: "/v1/rejects/export", id: "exportRejects", out: octets, serve: exportRejects,
			summary: "Download the rows that loads set aside, as they were written", params: with(ofLoad, reason)},
		{method: http.MethodPost, path: "/v1/reload", id: "reload", out: reloaded{}, serve: reload,
			summary: "Load the kept files of a queue or a load again, in place of their earlier runs",
			params:  with(ofLoad, param{"dry_run", aFlag, "Do all the work, and commit none of it"})},
	}
}

type keptFiles struct {
	Files []keptFile `json:"files"`
}

type keptFile struct {
	Header
	Queue     string    `json:"queue"`
	KeptUntil time.Time `json:"kept_until"`
}

func listFiles(c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	entries, err := c.Kept.As(c.session).List(archive.Filter{
		ID: c.id("id"), Name: c.text("name"), Queue: strings.TrimPrefix(c.text("queue"), "queue/"), Sender: c.text("sender"),
		Since: c.time("since"), Until: c.time("until"), Limit: limit,
	})
	return c.answer(keptFiles{each(entries, func(e *archive.Entry) keptFile {
		m := message.Message{ID: e.ID, Sender: e.Sender, Accepted: e.Accepted, Properties: e.Properties, Kind: e.Kind, File: &e.File}
		return keptFile{headerOf(&m), e.Queue, e.Expires}
	})}, err)
}

func getFile(c *call) error {
	id, err := message.ParseID(c.r.PathValue("id"))
	if err != nil {
		return err
	}
	entry, body, err := c.Kept.As(c.session).Open(id)
	if err != nil {
		return err
	}
	if strings.Contains(c.r.Header.Get("Range"), ",") { // they might go backwards, so the whole is sent
		c.r.Header.Del("Range")
	}
	return c.download(id.String(), &forwardSeeker{ReadCloser: body, size: entry.Size})
}

type rejectedRows struct {
	Rejects []rejectedRow `json:"rejects"`
}

type rejectedRow struct {
	Load   string     `json:"load"`
	ID     message.ID `json:"id" doc:"The file's"`
	File   string     `json:"file"`
	Sender string     `json:"sender"`
	Line   int64      `json:"line"`
	Text   string     `json:"text"`
	Reason string     `json:"reason"`
}

func listRejects(c *call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	rejects, err := c.Loads.As(c.session).Rejects(c.r.Context(), rejectFilter(c, limit))
	return c.answer(rejectedRows{each(rejects, func(r *load.Reject) rejectedRow {
		return rejectedRow{r.Load, r.File, r.Name, r.Sender, r.Line, r.Text, r.Reason}
	})}, err)
}

func rejectFilter(c *call, limit int) load.RejectFilter {
	return load.RejectFilter{
		Load: c.text("load"), Queue: c.text("queue"), Sender: c.text("sender"), File: c.id("id"), Name: c.text("name"), Reason: c.text("reason"),
		Since: c.time("since"), Until: c.time("until"), Limit: limit,
	}
}

func exportRejects(c *call) error {
	c.offerDownload()
	out := bufio.NewWriter(c)
	err := c.Loads.As(c.session).ExportRejects(c.r.Context(), rejectFilter(c, 0), func(r load.Reject) error {
		_, err := out.WriteString(r.Text + "\n")
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
