package publish

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"path"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/publish/naming"
	"dxp/internal/schedule"
	"dxp/message"
)

const (
	// maxBundled is the most files in one bundle, whose directory is kept in memory.
	maxBundled = 10_000
	// maxKept is the largest body that stays in memory while its message is in hand. Others are read again.
	maxKept = 2 << 10
	// zipOverhead is more than a zip file adds to an entry, other than for its name and its size.
	zipOverhead = 256
)

// item is a message in hand.
type item struct {
	tag                uint64
	id                 message.ID
	brief              *exchange.Delivery
	name               string // safe at any target
	size               int64
	accepted, modified time.Time
	open               func() (io.ReadCloser, error)
}

// parcel is what goes to a target as one file, mail or request: a message, or a bundle of them.
type parcel struct {
	name  string
	items []*item
	// values and head describe the message. A bundle has no head.
	values  naming.Values
	head    *message.Message
	settled bool
}

// packer names messages, and makes parcels of them.
type packer struct {
	publication   string
	name, bundled naming.Template
	zone          *time.Location
	capacity      int64 // of a bundle, in bytes
}

func newPacker(publication string, settings config.Publication) packer {
	p := packer{publication: publication, capacity: math.MaxInt64}
	p.name, _ = naming.Parse(cmp.Or(settings.Name, "{name}")) // the configuration has been checked
	p.bundled, _ = naming.Parse(settings.Bundle)
	p.zone, _ = schedule.Zone(settings.Zone)
	return p
}

// single returns a delivery as a parcel of its own.
func (p packer) single(from *exchange.Consumer, d *exchange.Delivery) *parcel {
	m := d.Message
	values := naming.Values{
		Name: m.ID.String(), ID: m.ID.String(), Sender: m.Sender, Publication: p.publication, Time: m.Accepted.In(p.zone), Properties: m.Properties,
	}
	it := &item{tag: d.Tag, brief: d.Brief(), id: m.ID, accepted: m.Accepted, modified: values.Time}
	if m.File != nil {
		values.Name, it.modified = m.File.Name, cmp.Or(m.File.Modified, m.Accepted).In(p.zone)
	}
	if it.name = p.name.Path(&values); m.File != nil && m.File.Identity != "" {
		it.name = naming.Marked(it.name, fmt.Sprintf("%012d", m.File.Offset)) // so that no piece replaces another
	}

	body := m.Flat()
	it.size, it.open = int64(len(body)), func() (io.ReadCloser, error) {
		again, err := from.Reread(it.tag)
		if err != nil {
			return nil, err
		}
		return from.Open(&again)
	}
	if m.Blob != nil {
		it.size = m.Blob.Size
	} else if len(body) <= maxKept {
		kept := bytes.Clone(body) // or it would pin its whole record
		it.open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(kept)), nil }
	}
	if m.Structured() {
		m.ContentType = "application/json"
	}
	head := &message.Message{Kind: m.Kind, ContentType: m.ContentType, File: m.File}
	m.TraceContext().AddTo(head)
	return &parcel{name: it.name, items: []*item{it}, values: values, head: head}
}

// bundle packs items into as few zip files as will hold them, in their order.
func (p packer) bundle(items []*item, at time.Time) (parcels []*parcel) {
	var last *parcel
	var room int64
	var taken map[string]bool
	for _, it := range items {
		weight := it.size + it.size>>10 + int64(2*len(it.name)) + zipOverhead // if it does not shrink at all
		if last == nil || weight > room {
			last = &parcel{values: naming.Values{ID: it.id.String(), Publication: p.publication, Time: at.In(p.zone)}}
			last.name = p.bundled.Path(&last.values)
			last.values.Name = last.name
			parcels, room, taken = append(parcels, last), p.capacity, map[string]bool{}
		}
		if taken[strings.ToLower(it.name)] {
			it.name = naming.Marked(it.name, it.id.String())
		}
		last.items, room, taken[strings.ToLower(it.name)] = append(last.items, it), room-weight, true
	}
	return parcels
}

func (p *parcel) tags() []uint64 {
	tags := make([]uint64, len(p.items))
	for i, it := range p.items {
		tags[i] = it.tag
	}
	return tags
}

// key is the same whenever the same messages are delivered, so that a receiver can tell a repeat.
func (p *parcel) key() string {
	if p.head != nil {
		return p.values.ID
	}
	sum := sha256.New()
	for _, it := range p.items {
		_, _ = fmt.Fprintln(sum, it.id)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// weight returns the size of its messages.
func (p *parcel) weight() (size int64) {
	for _, it := range p.items {
		size += it.size
	}
	return size
}

func (p *parcel) contentType() string {
	switch {
	case p.head == nil:
		return "application/zip"
	case p.head.Kind == message.Text:
		return cmp.Or(cleanType(p.head.ContentType), "text/plain; charset=utf-8")
	}
	return cmp.Or(cleanType(p.head.ContentType), "application/octet-stream")
}

// write gives the same bytes each time.
func (p *parcel) write(w io.Writer) error {
	if p.head != nil {
		return p.items[0].write(w)
	}
	bundle := zip.NewWriter(w)
	for _, it := range p.items {
		entry, err := bundle.CreateHeader(&zip.FileHeader{Name: it.name, Method: zip.Deflate, Modified: it.modified})
		if err == nil {
			err = it.write(entry)
		}
		if err != nil {
			return err
		}
	}
	return bundle.Close()
}

// write gives no receiver the end of a damaged body, as the exchange holds that back.
func (it *item) write(w io.Writer) error {
	body, err := it.open()
	if err == nil {
		defer func() { _ = body.Close() }()
		if it.size <= message.MaxInline {
			_, err = io.Copy(w, body)
		} else {
			_, err = io.CopyBuffer(struct{ io.Writer }{w}, body, make([]byte, 256<<10))
		}
	}
	if fault.CodeOf(err) == fault.Damaged {
		return hopeless{err}
	}
	return err
}

// meter counts what is written through it, and fails once that is more than its limit or ctx has ended.
type meter struct {
	ctx          context.Context
	to           io.Writer
	count, limit int64
}

var errPastLimit = errors.New("past the limit")

func (m *meter) Write(p []byte) (int, error) {
	if m.count += int64(len(p)); m.count > m.limit {
		return 0, errPastLimit
	} else if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	return m.to.Write(p)
}

// cleanType returns a sender's content type as a header can hold it, or "". One that a mail
// program would open up, to find headers inside, is left out too.
func cleanType(written string) string {
	kind, parameters, err := mime.ParseMediaType(written)
	if err != nil || len(written) > 200 || strings.HasPrefix(kind, "multipart/") || strings.HasPrefix(kind, "message/") {
		return ""
	}
	return mime.FormatMediaType(kind, parameters)
}

// disposition names a parcel in a header.
func (p *parcel) disposition() string {
	return mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(p.name)})
}
