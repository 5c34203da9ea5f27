package portal

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"time"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/exchange"
	"dxp/internal/load"
	"dxp/message"
)

const (
	// maxSample bounds an uploaded sample, which goes to and fro with the editor's form.
	maxSample   = 4 << 20
	previewTime = 10 * time.Second
)

// sample is a file to try a format on: an upload, a kept file, or a dead letter of a queue.
type sample struct {
	Name, Sender string
	content      []byte
	ID           message.ID
	DeadIn       string
}

// Encoded is an upload's content, for a hidden field.
func (s *sample) Encoded() string { return base64.RawURLEncoding.EncodeToString(s.content) }

// postedSample returns the form's new upload, or else the sample that it had, or nil.
func (v *visit) postedSample() (*sample, error) {
	s := &sample{Name: v.Value("sample_name"), Sender: v.Value("sender"), DeadIn: v.Value("dead_in")}
	if file, about, err := v.r.FormFile("sample"); err == nil {
		defer func() { _ = file.Close() }()
		if about.Size > maxSample {
			return nil, fault.New(fault.TooLarge, "%s", v.t("A sample is limited to %s. Use the start of the file, or dxp format suggest.", size(maxSample)))
		}
		s.Name, s.DeadIn = printable(about.Filename), ""
		s.content, err = io.ReadAll(file)
		return s, err
	}
	var err error
	if v.Value("sample_id") != "" {
		s.ID, err = message.ParseID(v.Value("sample_id"))
	} else if s.content, err = base64.RawURLEncoding.DecodeString(v.Value("sample_content")); s.Name == "" {
		return nil, nil
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s", v.t("Choose a sample file first."))
	}
	return s, nil
}

// keptSample returns the file that most wants mending among those of some loads, or nil. It is only an
// offer, so a load that cannot be asked is passed over.
func (v *visit) keptSample(doc *config.Document, loads []string) *sample {
	if !v.May(readBodies) {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, rejectsTime)
	defer cancel()
	var newest *sample
	for _, name := range loads[:min(len(loads), maxItems)] {
		l := doc.Loads[name]
		letters, _ := v.session.DeadLetters(ctx, exchange.DeadFilter{Queue: l.Queue, Limit: pageSize})
		for _, letter := range letters {
			if file := archive.FileOf(&letter.Message); l.Takes(file.Name) {
				return &sample{Name: file.Name, ID: letter.Message.ID, DeadIn: letter.Queue}
			}
		}
		rejects, _ := v.Loads.As(v.session).Rejects(ctx, load.RejectFilter{Load: name, Limit: 1})
		filter := archive.Filter{Queue: l.Queue, Limit: pageSize}
		if len(rejects) > 0 {
			filter.ID = rejects[0].File
		}
		kept, _ := v.Kept.As(v.session).List(filter)
		for _, e := range kept {
			if len(rejects) > 0 {
				return &sample{Name: e.Name, ID: e.ID}
			} else if newest == nil && l.Takes(e.Name) {
				newest = &sample{Name: e.Name, ID: e.ID}
			}
		}
	}
	return newest
}

func (v *visit) uploaded(s *sample) convert.Origin {
	now := v.Exchange.Now()
	return convert.Origin{Name: s.Name, Sender: s.Sender, Accepted: now, Modified: now, Size: int64(len(s.content))}
}

func (v *visit) openSample(s *sample) (content io.ReadCloser, origin convert.Origin, err error) {
	var e archive.Entry
	switch {
	case s.ID.IsZero():
		return io.NopCloser(bytes.NewReader(s.content)), v.uploaded(s), nil
	case s.DeadIn == "":
		e, content, err = v.Kept.As(v.session).Open(s.ID)
	default:
		err = v.session.EachDeadLetter(exchange.DeadFilter{Queue: s.DeadIn, IDs: []message.ID{s.ID}}, func(letter exchange.DeadLetter) error {
			m := &letter.Message
			e = archive.Entry{Sender: m.Sender, Accepted: m.Accepted, File: archive.FileOf(m), Properties: m.Properties}
			return nil
		})
		if err == nil {
			content, err = v.session.OpenBody(s.DeadIn, s.ID)
		}
	}
	origin = convert.Origin{
		Name: e.Name, Sender: e.Sender, MessageID: s.ID.String(), Accepted: e.Accepted, Modified: e.Modified, Size: e.Size, Properties: map[string]string{},
	}
	for name, value := range e.Properties {
		origin.Properties[name] = fmt.Sprint(value)
	}
	return content, origin, err
}
