package portal

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/convert"
	"dxp/internal/convert/builtin"
	"dxp/internal/convert/suggest"
)

func formatRoutes() []route {
	return []route{
		{"GET /loads/formats", view, listFormats},
		{"GET /loads/format", view, showFormat},
		{"POST /loads/format", administer, editFormat},
		{"GET /loads/draft", administer, showDraft},
		{"POST /loads/draft", administer, draftFormat},
	}
}

type formatRow struct {
	Name, About string
	Loads       []string
}

// loadsOf returns the loads that read with a format, or with one that extends it.
func loadsOf(doc *config.Document, format string) []string {
	return slices.DeleteFunc(sortedNames(doc.Loads), func(name string) bool {
		used := doc.Loads[name].Format
		for range len(doc.Formats) { // a format may extend the built-in one of its own name
			if used != format && used != "" {
				used = doc.Formats[used].Extends
			}
		}
		return used != format || format == ""
	})
}

func listFormats(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	page := struct {
		listing[formatRow]
		BuiltIn []formatRow
	}{}
	names := filtered(v, sortedNames(doc.Formats), func(name string) string { return name })
	page.Pager, page.Any = names.Pager, names.Any
	for _, name := range names.Rows {
		page.Rows = append(page.Rows, formatRow{name, cmp.Or(doc.Formats[name].Extends, doc.Formats[name].Type, "csv"), loadsOf(doc, name)})
	}
	for _, name := range builtin.Names() {
		if _, hidden := doc.Formats[name]; !hidden {
			page.BuiltIn = append(page.BuiltIn, formatRow{Name: name, About: builtin.Summary(name)})
		}
	}
	return v.show("formats", page)
}

// formatPage is the editor. It holds all its state in its form, the sample too.
type formatPage struct {
	Name, Text string
	Base       int
	New        bool
	// Definition is that of a built-in format, which the editor then starts by extending.
	Definition string
	Loads      []string
	Doubts     []string
	Sample     *sample
	Preview    *suggest.Preview
	Failure    string // why the sample cannot be read, or not to its end
}

func showFormat(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	name := v.Value("name")
	page := &formatPage{Name: name, Text: string(doc.Entry("formats", name)), Base: base, Loads: loadsOf(doc, name)}
	if definition, isBuiltIn := builtin.Definition(name); page.Text == "" && isBuiltIn {
		page.Definition, page.Text, page.New = string(definition), "extends: "+name+"\n", true
	} else if page.Text == "" {
		return v.missing(name)
	}
	page.Sample = v.keptSample(doc, page.Loads)
	return v.tryFormat(doc, page)
}

// tryFormat shows the editor, with what its text makes of its sample.
func (v *visit) tryFormat(doc *config.Document, page *formatPage) error {
	format, err := doc.TryFormat(page.Name, config.YAML(page.Text))
	if err != nil {
		return v.again(err, func(v *visit) error { return v.show("format", page) })
	} else if page.Sample == nil {
		return v.show("format", page)
	}
	converter, err := convert.Compile(format)
	if err != nil {
		return err
	} else if len(format.Command) > 0 {
		page.Failure = v.t("This format runs a program, which a preview never does. Try it with dxp convert.")
		return v.show("format", page)
	}
	ctx, cancel := context.WithTimeout(v.ctx, previewTime)
	defer cancel()
	content, origin, err := v.openSample(page.Sample)
	if err == nil {
		defer func() { _ = content.Close() }()
		page.Preview = new(suggest.Preview)
		*page.Preview, err = suggest.Try(ctx, converter, content, origin)
	}
	if err != nil {
		page.Failure = err.Error()
	}
	return v.show("format", page)
}

func editFormat(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	page := &formatPage{Name: v.Value("name"), Text: v.Text("text"), Base: base, New: v.Value("new") != "", Loads: loadsOf(doc, v.Value("name"))}
	retry := func(v *visit) error { return v.tryFormat(doc, page) }
	if page.Sample, err = v.postedSample(); err != nil {
		return v.again(err, retry)
	} else if v.Value("save") == "" {
		return retry(v)
	}
	if err := v.edit(config.Edit{Section: "formats", Name: page.Name, Value: config.YAML(page.Text), New: page.New}); err != nil {
		return v.again(err, retry)
	}
	if len(page.Loads) == 0 && page.New {
		return v.done(address("/loads/new", "format", page.Name), v.t("%s has been saved.", page.Name))
	}
	return v.done(address("/loads/format", "name", page.Name), v.t("%s has been saved. New files are read with it; load the earlier ones again below.", page.Name))
}

func showDraft(v *visit) error { return v.show("draft", nil) }

func draftFormat(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	s, err := v.postedSample()
	if err == nil && (s == nil || s.content == nil) {
		err = fault.New(fault.Invalid, "%s", v.t("Choose a sample file first."))
	}
	if err != nil {
		return v.again(err, showDraft)
	}
	ctx, cancel := context.WithTimeout(v.ctx, previewTime)
	defer cancel()
	options := suggest.Options{Name: v.Value("name"), Encoding: v.Value("encoding"), Zone: v.Value("zone")}
	draft, err := suggest.File(ctx, io.NewSectionReader(bytes.NewReader(s.content), 0, int64(len(s.content))), v.uploaded(s), options)
	if err != nil {
		return v.again(fault.New(fault.Invalid, "%s: %v", s.Name, err), showDraft)
	}
	return v.tryFormat(doc, &formatPage{Name: freeName(doc.Formats, draft.Name), Text: draft.Settings(), Base: base, New: true, Doubts: draft.Doubts, Sample: s})
}
