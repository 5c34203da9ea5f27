package portal

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/config"
	"dxp/internal/exchange"
)

// maxDifferences is how many changed entries a page shows with their lines.
const maxDifferences = 200

func configurationRoutes() []route {
	return []route{
		{"GET /configuration", view, showConfiguration},
		{"GET /configuration/download", view, downloadConfiguration},
		{"GET /configuration/edit", administer, showEditor},
		{"POST /configuration/edit", administer, saveConfiguration},
		{"GET /configuration/entry", view, showEntry},
		{"POST /configuration/entry", administer, saveEntry},
		{"POST /configuration/remove", administer, removeEntry},
		{"GET /configuration/history", view, showHistory},
		{"GET /configuration/diff", view, showDiff},
		{"POST /configuration/rollback", administer, rollBack},
	}
}

func showConfiguration(v *visit) error {
	doc, version, err := v.document()
	if err != nil {
		return err
	}
	page := struct {
		Version  int
		Sections []config.Section
		Section  string
		Entries  listing[string]
	}{Version: version, Sections: doc.Sections(), Section: v.Value("section")}
	for _, section := range page.Sections {
		if section.Name == page.Section || page.Section == "" && len(section.Entries) > 0 {
			page.Section, page.Entries = section.Name, filtered(v, slices.Clone(section.Entries), func(name string) string { return name })
		}
	}
	return v.show("configuration", page)
}

func downloadConfiguration(v *visit) error {
	text, err := v.session.Export()
	if err == nil {
		v.download("dxp.yaml", "application/yaml")
		_, _ = v.w.Write(text) // the browser has gone
	}
	return err
}

func showEditor(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	text, err := doc.Export()
	if err != nil {
		return err
	}
	return v.show("configuration-edit", map[string]any{"Base": base, "Text": string(text)})
}

// saveConfiguration first shows what would change, since a slip in a long text could remove much.
func saveConfiguration(v *visit) error {
	if v.Value("back") != "" {
		return showEditor(v)
	}
	differences, err := v.session.Replace(v.editOptions(!v.confirmed()), []byte(v.Text("text")))
	switch {
	case err != nil:
		return v.again(err, showEditor)
	case len(differences) == 0:
		v.Notice = v.t("It is valid, and nothing differs.")
		return showEditor(v)
	case !v.confirmed():
		return v.review(differences, v.t("Apply these changes?"), "")
	}
	return v.done("/configuration/history", v.t("%s entr[y/ies] changed.", len(differences)))
}

// changedEntry is a difference as the part "diff" takes it.
type changedEntry struct {
	config.Change
	Lines []diffLine
}

type diffLine struct{ Mark, Text string }

// changedEntries is the part "differences". More have not been shown.
type changedEntries struct {
	Entries []changedEntry
	More    int
}

func showable(differences []config.Difference) (shown changedEntries) {
	shown.More = max(len(differences)-maxDifferences, 0)
	for _, d := range differences[:len(differences)-shown.More] {
		entry := changedEntry{Change: d.Change}
		for _, line := range d.Lines {
			entry.Lines = append(entry.Lines, diffLine{line[:1], strings.TrimPrefix(line[1:], "  ")})
		}
		shown.Entries = append(shown.Entries, entry)
	}
	return shown
}

// review is confirm for a change of the configuration. Without an address to go back to, the form is
// posted with back.
func (v *visit) review(differences []config.Difference, title, back string) error {
	var removed []string
	for _, d := range differences {
		if d.Action == config.Removed {
			removed = append(removed, d.Section+"/"+d.Name)
		}
	}
	losesKeys := slices.ContainsFunc(removed, func(name string) bool {
		return strings.HasPrefix(name, "apps/") || strings.HasPrefix(name, "gateways/")
	})
	return v.show("review", map[string]any{
		"Title": title, "Back": back, "Fields": v.r.PostForm, "Differences": showable(differences),
		"Removed": len(removed), "First": strings.Join(removed[:min(len(removed), maxItems)], ", "), "LosesKeys": losesKeys,
	})
}

func entryPage(section, name string) string {
	return address("/configuration/entry", "section", section, "name", name)
}

// listOf returns the page that lists a section's entries.
func listOf(section string) string {
	return cmp.Or(map[string]string{
		"apps": "/apps", "loads": "/loads", "formats": "/loads/formats", "publications": "/publications", "backups": "/backups", "directories": "/users",
	}[section], address("/configuration", "section", section))
}

func showEntry(v *visit) error {
	doc, base, err := v.document()
	if err != nil {
		return err
	}
	section, name := v.Value("section"), v.Value("name")
	settings := doc.Entry(section, name)
	if settings == "" && name != "" && !v.Posted() {
		return v.missing(section + "/" + name)
	}
	return v.show("entry", map[string]any{"Base": base, "Text": string(settings), "New": name == "" || v.Value("new") != "", "List": listOf(section)})
}

func saveEntry(v *visit) error {
	section, name := v.Value("section"), v.Value("name")
	if err := v.edit(config.Edit{Section: section, Name: name, Value: config.YAML(v.Text("text")), New: v.Value("new") != ""}); err != nil {
		return v.again(err, showEntry)
	}
	return v.done(entryPage(section, name), v.t("%s has been saved.", name))
}

func removeEntry(v *visit) error {
	section, name := v.Value("section"), v.Value("name")
	differences, err := v.session.Edit(v.editOptions(!v.confirmed()), config.Edit{Section: section, Name: name})
	if err != nil {
		return v.again(err, showEntry)
	} else if !v.confirmed() {
		return v.review(differences, v.t("Remove %s?", name), listOf(section))
	}
	return v.done(listOf(section), v.t("%s has been removed.", name))
}

func showHistory(v *visit) error {
	versions, err := v.session.History()
	if err != nil {
		return err
	}
	page := struct {
		listing[exchange.Version]
		All []exchange.Version
	}{All: versions}
	page.Rows, page.Pager = paged(v, versions)
	return v.show("history", page)
}

func (v *visit) optionalNumber(name string) *int {
	if number, err := strconv.Atoi(v.Value(name)); err == nil {
		return &number
	}
	return nil
}

func showDiff(v *visit) error {
	differences, err := v.session.Diff(v.optionalNumber("from"), v.optionalNumber("to"))
	if err != nil {
		return err
	}
	return v.show("diff", showable(differences))
}

func rollBack(v *visit) error {
	differences, err := v.session.RollBack(v.editOptions(!v.confirmed()), v.number("to"))
	switch {
	case err != nil:
		return v.again(err, showHistory)
	case len(differences) == 0:
		return v.done("/configuration/history", v.t("The configuration is like that version already."))
	case !v.confirmed():
		return v.review(differences, v.t("Go back to version %s?", v.Value("to")), "/configuration/history")
	}
	return v.done("/configuration/history", v.t("%s entr[y/ies] changed.", len(differences)))
}
