package portal

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

// setupRoutes are those of the pages that set a node up.
func setupRoutes() []route {
	return slices.Concat(appRoutes(), gridRoutes(), credentialRoutes(), loadRoutes(), formatRoutes(), publicationRoutes(),
		configurationRoutes(), userRoutes(), auditRoutes(), backupRoutes(), logRoutes())
}

// OnHub reports whether the node has a configuration and users of its own.
func (v *visit) OnHub() bool { return v.Exchange.Gateway == "" }

// MayEdit reports whether the visitor may change the configuration here.
func (v *visit) MayEdit() bool { return v.May(administer) && v.OnHub() }

// document returns the live configuration, and the version that the page's forms start from. A form
// that comes back keeps its own, so that it cannot overwrite a change which it has not seen.
func (v *visit) document() (doc *config.Document, base int, err error) {
	doc, base, err = v.session.Configuration()
	if options := v.editOptions(false); options.Base != nil {
		base = *options.Base
	}
	return doc, base, err
}

func (v *visit) editOptions(dryRun bool) exchange.EditOptions {
	options := exchange.EditOptions{DryRun: dryRun}
	if base, err := strconv.Atoi(v.r.PostForm.Get("base")); err == nil {
		options.Base = &base
	}
	return options
}

func (v *visit) edit(edits ...config.Edit) error {
	_, err := v.session.Edit(v.editOptions(false), edits...)
	return err
}

// Posted reports whether the page answers a form, so that its fields should stay as they were sent.
func (v *visit) Posted() bool { return len(v.r.PostForm) > 0 }

// Field returns what a form has sent or, on a fresh page, the initial text.
func (v *visit) Field(name, initial string) string {
	if v.r.Form.Has(name) {
		return v.Text(name)
	}
	return initial
}

// Ticked reports whether a box of the form was sent with a value.
func (v *visit) Ticked(name, value string) bool { return slices.Contains(v.r.Form[name], value) }

// lines returns those of a text area that are not empty.
func (v *visit) lines(name string) (lines []string) {
	for line := range strings.Lines(v.Text(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Lines writes a list for a text area.
func (*visit) Lines(items []string) string { return strings.Join(items, "\n") }

func (v *visit) missing(name string) error {
	return fault.New(fault.NotFound, "%s", v.t("There is nothing named %s here.", name))
}

func sortedNames[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }

// freeName returns wanted, with a number after it if that is taken.
func freeName[T any](entries map[string]T, wanted string) string {
	for n, name := 2, wanted; ; n, name = n+1, wanted+"-"+strconv.Itoa(n) {
		if _, taken := entries[name]; !taken {
			return name
		}
	}
}

// withQueue adds a queue to the edits, if there is none of that name.
func withQueue(doc *config.Document, name string, edits ...config.Edit) []config.Edit {
	if _, declared := doc.Readable(name); declared {
		return edits
	}
	return append(edits, config.Edit{Section: "queues", Name: name, Value: config.Queue{}})
}
