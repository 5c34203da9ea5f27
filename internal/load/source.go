package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"dxp/internal/convert"
	"dxp/message"
)

// sourcesLayout says how far each growing file has been loaded. A source's latest progress has
// version 0. The earlier versions of a watched file stay, each under its stamp, and so does what
// each piece of a followed file has read, for a reload.
var sourcesLayout = layout{
	name:    "dxp_sources",
	columns: slices.Concat(columnsOf(convert.Text, "source"), columnsOf(convert.Int, "version"), columnsOf(convert.Text, "progress")),
	key:     []string{"source", "version"},
}

// progress is what the next piece or version of a file needs to know of this one.
type progress struct {
	Size int64 `json:"size"` // bytes from the file's start that are accounted for

	// Of a followed file.
	State      []byte              `json:"state,omitempty"` // the converter's
	Holes      []hole              `json:"holes,omitempty"` // before Size, in order
	Node       message.Incarnation `json:"node,omitempty"`  // that accepted the last piece
	Early      early               `json:"early,omitzero"`
	HasGoodRow bool                `json:"has_good_row,omitempty"`

	// Of one piece, or of one version.
	Stamp int64  `json:"stamp,omitempty"`
	Parts []hole `json:"parts,omitempty"`

	// Of a watched file. Versions that grew from one another share a Root, the stamp of the first,
	// and a Base, the last row that they all left to some other version.
	Root    int64      `json:"root,omitempty"`
	Base    lastRow    `json:"base,omitzero"`
	Message message.ID `json:"message,omitzero"`
	SHA256  []byte     `json:"sha256,omitempty"`
	Last    lastRow    `json:"last,omitzero"`
}

// source is a file that comes in pieces or versions, as one transaction sees it.
type source struct {
	name       string
	stored     []*progress // by stamp: the latest, and the neighbours of any older version in hand
	reached    *progress   // by the last file that this transaction has read
	hasGoodRow bool
}

// around returns the versions just before and just after a stamp. Either may be nil.
func (s *source) around(stamp int64) (before, after *progress) {
	for _, p := range s.stored {
		if p.Stamp < stamp {
			before = p
		} else if after == nil {
			after = p
		}
	}
	if s.reached != nil && (before == nil || s.reached.Stamp >= before.Stamp) {
		before = s.reached
	}
	return before, after
}

func (s *source) latest() *progress {
	if len(s.stored) == 0 {
		return nil
	}
	return s.stored[len(s.stored)-1]
}

// sourceName is empty for a file that stands alone. It is a hash, since names can be too long to index.
func (s *session) sourceName(f *file) string {
	var parts []string
	switch {
	case f.isPiece():
		parts = []string{s.name, f.Sender, f.about.Identity}
	case f.about.Watched && s.Append:
		parts = []string{s.name, f.Sender, f.about.Name, s.Table}
	default:
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%x", parts))
	return hex.EncodeToString(sum[:16])
}

// linkSources gives a source, as yet empty, to each file that needs one.
func (s *session) linkSources(files []*file) map[string]*source {
	sources := map[string]*source{}
	for _, f := range files {
		if name := s.sourceName(f); name != "" {
			if sources[name] == nil {
				sources[name] = &source{name: name}
			}
			f.source = sources[name]
		}
	}
	return sources
}

// findSources links each file that needs it to what is known of its earlier pieces or versions.
func (s *session) findSources(ctx context.Context, files []*file) error {
	sources := s.linkSources(files)
	if len(sources) == 0 {
		return nil
	}
	err := s.readProgress(ctx, sources, s.conn.In("source", "$1")+" AND version = 0", slices.Collect(maps.Keys(sources)))
	for _, f := range files {
		if err != nil || f.source == nil || f.source.latest() == nil || f.source.latest().Stamp < f.stamp {
			continue
		}
		name := f.source.name
		err = s.readProgress(ctx, sources, `source = $1 AND version > 0 AND version IN (
			(SELECT max(version) FROM dxp_sources WHERE source = $2 AND version < $3),
			(SELECT min(version) FROM dxp_sources WHERE source = $4 AND version > $5))`, name, name, f.stamp, name, f.stamp)
	}
	return err
}

func (s *session) readProgress(ctx context.Context, sources map[string]*source, where string, args ...any) error {
	var name, encoded string
	var damaged error
	err := s.conn.Query(ctx, "SELECT source, progress FROM dxp_sources WHERE "+where, args, []any{&name, &encoded}, func() {
		p, src := new(progress), sources[name]
		if err := json.Unmarshal([]byte(encoded), p); err != nil {
			damaged = fmt.Errorf("the row for source %s in dxp_sources is damaged: restore it, or delete it: %w", name, err)
		}
		at, _ := slices.BinarySearchFunc(src.stored, p.Stamp, func(p *progress, stamp int64) int { return cmp.Compare(p.Stamp, stamp) })
		src.stored = slices.Insert(src.stored, at, p)
		src.hasGoodRow = src.hasGoodRow || p.HasGoodRow
	})
	return cmp.Or(err, damaged)
}

// saveProgress records how far files have taken their sources.
func (s *session) saveProgress(ctx context.Context, files []*file) error {
	var rows [][]convert.Value
	var failed error
	write := func(src *source, version int64, p *progress) {
		p.HasGoodRow = src.hasGoodRow
		encoded, err := json.Marshal(p)
		failed = cmp.Or(failed, err)
		rows = append(rows, []convert.Value{text(src.name), number(version), {Text: encoded}})
	}
	latest := map[*source]*progress{}
	for _, f := range files {
		if f.progress == nil {
			continue
		}
		newer, older := f.progress, cmp.Or(latest[f.source], f.source.latest())
		if older != nil && older.Stamp > newer.Stamp {
			newer, older = older, newer
		}
		if older != nil && !f.isPiece() {
			write(f.source, older.Stamp, older)
		}
		if len(f.parts) > 0 && f.failure == "" {
			write(f.source, f.stamp, &progress{Stamp: f.stamp, Parts: f.parts})
		}
		latest[f.source] = newer
	}
	var names []string
	for src, p := range latest {
		names = append(names, src.name)
		write(src, 0, p)
	}
	if failed != nil || len(rows) == 0 {
		return failed
	}
	if _, err := s.conn.Exec(ctx, "DELETE FROM dxp_sources WHERE "+s.conn.In("source", "$1")+" AND version = 0", names); err != nil {
		return err
	}
	return s.conn.Copy(ctx, s.sources, rows)
}
