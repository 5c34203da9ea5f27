package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"dxp/fault"
	"dxp/message"
)

// Type holds the settings of a kind of request. Those of a queue apply to each receiving app's share.
type Type struct {
	// Schema is a JSON Schema, as JSON text, that every request's body must meet.
	Schema string `yaml:"schema"`
	// ReplyWithin is the time after which a request without a reply is overdue.
	ReplyWithin Duration `yaml:"reply_within"`
	Queue
}

// AllTypes returns the types that have settings, and those that an app's list names in full.
func (d *Document) AllTypes() map[string]Type {
	all := map[string]Type{}
	for _, app := range d.Apps {
		for _, pattern := range slices.Concat(app.Send, app.Receive) {
			if to, err := message.ParseDestination(pattern); err == nil && to.Kind == message.Type {
				all[to.Name] = Type{}
			}
		}
	}
	maps.Copy(all, d.Types)
	return all
}

// Schema checks the bodies of a type's requests. A nil one takes any.
type Schema struct{ compiled *jsonschema.Schema }

// CompileSchema returns nil for a type without a schema.
func (t Type) CompileSchema() (*Schema, error) {
	if t.Schema == "" {
		return nil, nil
	}
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(t.Schema))
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON (%w): write it out after `schema: |`", err)
	}
	const name = "dxp:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref reads no file and no URL
	if err := compiler.AddResource(name, parsed); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil, errors.New(oneLine(err))
	}
	return &Schema{compiled}, nil
}

// Check says where a body departs from the schema.
func (s *Schema) Check(body []byte) error {
	if s == nil {
		return nil
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return fault.New(fault.Invalid, "the request's type has a schema, and its body is not JSON: %v", err)
	}
	if hasHugeNumber(parsed) {
		return fault.New(fault.TooLarge, "a number in a request with a schema is limited to %d characters, and an exponent of three digits", maxNumber)
	}
	if err := s.compiled.Validate(parsed); err != nil {
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return fault.New(fault.Invalid, "the request does not meet its type's schema: %s", oneLine(errors.New(causes)))
	}
	return nil
}

const maxNumber = 100

// hasHugeNumber finds what would take the validator, which compares numbers exactly, very long.
func hasHugeNumber(value any) bool {
	switch v := value.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		return len(v) > maxNumber || len(strings.TrimLeft(exponent, "+-0")) > 3
	case []any:
		return slices.ContainsFunc(v, hasHugeNumber)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), hasHugeNumber)
	}
	return false
}

func oneLine(err error) string {
	return fmt.Sprintf("%.1000s", strings.Join(strings.Fields(err.Error()), " "))
}

func (c checker) requestType(at path, t Type) {
	if _, err := t.CompileSchema(); err != nil {
		c.at(at.to("schema"), "%v", err)
	}
	c.homeless(at, t.Queue, message.Type)
	c.queue(at, t.Queue)
}
