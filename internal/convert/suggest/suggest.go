// Package suggest drafts a format from a sample file.
//
// It finds the file's shape, and lets package convert read every cell as text. Types and times are
// worked out from those cells, and the draft is then tried on the file. What the file cannot tell is
// marked in the draft, and never passed over in silence.
package suggest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"dxp/internal/config"
	"dxp/internal/convert"
)

// A trial reads this much of a file, so that a huge one takes no longer.
const (
	maxCells = 2_000_000
	maxText  = 64 << 20
)

// Options are the answers that the file cannot give. Any may be left out.
type Options struct {
	Name     string // of the format; by default it comes from the file's
	Encoding string
	Zone     string
}

// Check reports an encoding or a zone that a format would refuse.
func (o Options) Check() error {
	_, err := convert.Compile(convert.Format{Encoding: convert.Scalar(o.Encoding), Zone: convert.Scalar(o.Zone), Fields: convert.Fields{{Name: "a"}}})
	return err
}

// Suggestion is a configuration with one format, which has been tried on the file.
type Suggestion struct {
	Name string // the format's
	YAML string
	// Doubts are what the user must check, each with its setting. YAML has them as comments.
	Doubts           []string
	Records, Rejects int
	Partial          bool // the trial ended before the file did
}

// job is one file's suggestion in the making.
type job struct {
	Options
	ctx    context.Context
	file   *io.SectionReader
	origin convert.Origin
	sample
}

// File drafts a format for a file. For a binary one, or text that is no table, that is a catalogue.
func File(ctx context.Context, file *io.SectionReader, origin convert.Origin, options Options) (*Suggestion, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	j := &job{Options: options, ctx: ctx, file: file, origin: origin}
	j.Name = cmp.Or(j.Name, nameFor(origin.Name))
	if err := j.takeSample(); err != nil {
		return nil, err
	}
	why := "this is not text, or it needs --encoding"
	if !j.binary {
		d, err := j.draft()
		if err == nil {
			var s *Suggestion
			if s, err = j.conclude(d); err == nil {
				return s, nil
			}
		}
		// Where the kind of file is plain, a catalogue would only hide what is wrong with this one.
		if _, about := errors.AsType[*convert.FileError](err); !about || errors.Is(err, errNoRows) || j.workbook || j.isXML() || j.isJSON() {
			return nil, err
		}
		why = err.Error()
	}
	d := &draft{name: j.Name, settings: []setting{set("extends", "catalogue").doubting(
		"no records were found: %s. So each file becomes one record, with its name, time, size and checksum; for its content, write a format with `type: regex`, `fixed` or `command`", why)}}
	return j.conclude(d)
}

// nameFor names a format by the first words of a file's name that are not a station's or a day's.
func nameFor(file string) string {
	stem, _, _ := strings.Cut(path.Base(file), ".")
	words := slices.DeleteFunc(strings.Split(slug(stem, ""), "_"), func(word string) bool { return len(word) < 2 || digitRun().MatchString(word) })
	return cmp.Or(strings.ToLower(strings.Join(words[:min(len(words), 3)], "-")), "sample")
}

func (j *job) draft() (*draft, error) {
	if d := j.recognise(); d != nil {
		return d, nil
	}
	d := j.begin()
	var columns []*column
	var err error
	switch {
	case j.workbook:
		columns, err = j.findSheet(d)
	case j.isXML():
		columns, err = j.findXML(d)
	case j.isJSON():
		columns, err = j.findJSON(d)
	default:
		columns, err = j.findTable(d)
	}
	if err != nil || len(d.fields) > 0 {
		return d, err
	}
	if columns, err = j.survey(d, columns); err != nil {
		return nil, err
	}
	columns = j.findTimes(d, columns)
	d.typeColumns(slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.timed }))
	taken := names{}
	for _, c := range columns {
		d.fields = append(d.fields, c.field(taken))
	}
	return d, nil
}

// conclude tries a draft, which fails if it rejects most rows.
func (j *job) conclude(d *draft) (*Suggestion, error) {
	result, err := j.try(d, j.content(), nil)
	if err != nil {
		return nil, err
	}
	if result.rejects > result.records {
		return nil, unfit("most of its rows fit no one layout, first line %d: %s", result.first.Line, result.first.Reason)
	} else if result.rejects > 0 {
		d.doubt("%d of %d rows are rejected, first line %d: %s", result.rejects, result.records+result.rejects, result.first.Line, result.first.Reason)
	}
	s := &Suggestion{Name: d.name, Records: result.records, Rejects: result.rejects, Partial: result.partial}
	s.YAML, s.Doubts = d.render()
	return s, nil
}

func (j *job) content() io.Reader { return io.NewSectionReader(j.file, 0, j.file.Size()) }

// trial is the outcome of reading with a draft.
type trial struct {
	records, rejects int
	first            convert.Reject
	partial          bool
}

// try reads with a draft as dxp convert would. It fails with a FileError unless it gives a record.
func (j *job) try(d *draft, content io.Reader, each func(*convert.Record)) (t trial, err error) {
	converter, err := compile(d)
	if err != nil {
		return t, unfit("%v", err)
	}
	reader := converter.Open(content, j.origin)
	defer reader.Close()
	for cells, text := 0, 0; !t.partial; t.partial = cells > maxCells || text > maxText {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err = cmp.Or(j.ctx.Err(), err); err != nil {
			return t, err
		}
		for i := range batch.Records {
			if text += len(batch.Records[i].Text); each != nil {
				each(&batch.Records[i])
			}
		}
		if t.rejects == 0 && len(batch.Rejects) > 0 {
			t.first = batch.Rejects[0]
		}
		t.records, t.rejects = t.records+len(batch.Records), t.rejects+len(batch.Rejects)
		cells = (t.records + t.rejects) * len(converter.Columns())
	}
	switch {
	case t.records > 0:
		return t, nil
	case t.rejects > 0:
		return t, unfit("line %d: %s", t.first.Line, t.first.Reason)
	}
	return t, errNoRows
}

func compile(d *draft) (*convert.Converter, error) {
	text, _ := d.render()
	doc, err := config.Parse(config.Source{Path: "the draft", Text: []byte(text)})
	if err != nil {
		return nil, err
	}
	format, err := doc.Format(d.name)
	if err != nil {
		return nil, err
	}
	return convert.Compile(format)
}

var errNoRows = unfit("the file has no rows; give a sample that has some")

// unfit says why a file yields no records.
func unfit(format string, args ...any) error {
	return &convert.FileError{Message: fmt.Sprintf(format, args...)}
}
