package portal

import (
	"maps"
	"slices"
	"strings"

	"dxp/internal/config"
)

func showNewExpectation(v *visit) error {
	doc, _ := v.Exchange.Config()
	return v.show("board-new", slices.Sorted(maps.Keys(doc.AllReadable())))
}

func addExpectation(v *visit) error {
	settings := v.settings("queue", "schedule", "zone", "within", "name_time")
	if from := strings.Fields(strings.ReplaceAll(v.Value("from"), ",", " ")); len(from) > 0 {
		settings["from"] = from
	}
	if err := v.addEntry("expectations", v.Value("name"), settings); err != nil {
		return v.again(err, showNewExpectation)
	}
	return v.done("/board", v.t("%s has been added.", v.Value("name")))
}

// settings returns those of the form's fields that are filled in.
func (v *visit) settings(fields ...string) map[string]any {
	settings := map[string]any{}
	for _, field := range fields {
		if v.Value(field) != "" {
			settings[field] = v.Value(field)
		}
	}
	return settings
}

// addEntry leaves it to the configuration to read and check the settings.
func (v *visit) addEntry(section, name string, settings map[string]any) error {
	return v.edit(config.Edit{Section: section, Name: name, Value: asYAML(settings), New: true})
}
