package rest

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"dxp/fault"
)

var decoding = json.JoinOptions(
	json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(json.UnmarshalFromFunc(typeNumber)),
	// A body is its sender's own JSON, and the base64 tool breaks lines.
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.ParseBytesWithLooseRFC4648(true),
)

// decodeJSON reads exactly one value, with no unknown field.
func decodeJSON(what string, text []byte, into any) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return fault.New(fault.Invalid, "%s is empty, and must be JSON", what)
	case !utf8.Valid(text):
		return fault.New(fault.Invalid, "%s is not UTF-8, as JSON must be", what)
	}
	err := json.Unmarshal(text, into, decoding)
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return ours
	}
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.Invalid, "%s is not one JSON value: %.200v, at byte %d", what, broken.Err, broken.ByteOffset)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fault.New(fault.Invalid, "%s has the unknown field %.200s: /openapi.json shows its form", what, wrong.JSONPointer)
	case wrong.Err != nil:
		return fault.New(fault.Invalid, "%s has a wrong value at %.200s: %.200v", what, wrong.JSONPointer, wrong.Err)
	}
	return fault.New(fault.Invalid, "%s cannot have a JSON %s at %.200s: /openapi.json shows its form", what, jsonKinds[wrong.JSONKind], cmp.Or(wrong.JSONPointer, "/"))
}

var jsonKinds = map[jsontext.Kind]string{'n': "null", 'f': "boolean", 't': "boolean", '"': "string", '0': "number", '{': "object", '[': "array"}

// typeNumber makes a number in a map or a list an int64 if it is written as a whole one, and otherwise a float64.
func typeNumber(decoder *jsontext.Decoder, value *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if bytes.ContainsAny(number, ".eE") {
		*value, err = strconv.ParseFloat(string(number), 64)
	} else {
		*value, err = strconv.ParseInt(string(number), 10, 64)
	}
	if err != nil {
		return fault.New(fault.Invalid, "the number %.40s does not fit 64 bits: put it in quotes", number)
	}
	return nil
}
