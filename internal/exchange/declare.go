package exchange

import (
	"maps"
	"reflect"
	"slices"

	"dxp/fault"
	"dxp/internal/config"
)

// Newcomer is an app to declare after a template.
type Newcomer struct {
	Name string
	// Gateway and From replace the template's, if given.
	Gateway string
	From    []string
}

// DeclareLike adds apps with the settings of another, all of them or none. One that is there
// already must have just these, so that a slip in a list gives nobody another app's rights.
func (s *Session) DeclareLike(template string, newcomers []Newcomer) error {
	_, err := s.reconfigure(Version{How: "edit", Source: "a list like " + template}, false, func(live config.State) (config.State, []config.Change, error) {
		edits, err := declarations(live.Document().Apps, template, newcomers)
		if err != nil {
			return live, nil, err
		}
		return live.Edit(s.x.besideData(), edits...)
	})
	return err
}

func declarations(apps map[string]config.App, template string, newcomers []Newcomer) (edits []config.Edit, err error) {
	like, known := apps[template]
	if !known {
		return nil, fault.New(fault.NotFound, "there is no app %.200q%s to serve as the template: add it under apps and run 'dxp apply'", template, suggestion(template, slices.Sorted(maps.Keys(apps))))
	}
	like.Files.SSHKeys = nil // these are credentials
	for _, n := range newcomers {
		app := like
		if n.Gateway != "" {
			app.Gateways = []string{n.Gateway}
		}
		if len(n.From) > 0 {
			app.From = n.From
		}
		if existing, exists := apps[n.Name]; !exists {
			edits = append(edits, config.Edit{Section: "apps", Name: n.Name, Value: app, New: true})
		} else if !reflect.DeepEqual(existing, app) {
			return nil, fault.New(fault.Conflict, "there is an app %s already, and it is not like %s: take it off the list", n.Name, template)
		}
	}
	return edits, nil
}
