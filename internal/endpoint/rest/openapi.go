package rest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

// document is built when it is first asked for, so that it costs a node nothing until then.
var document = sync.OnceValues(func() ([]byte, error) {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	api := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{Title: "dxp", Version: "1",
			Description: "Messaging and administration. Any query parameter can be a header instead: reply_to is Dxp-Reply-To."},
		Security: []map[string][]string{{"profile": {}}},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"profile": {Type: "http", Scheme: "basic", Description: "The name and the secret of a profile"},
		}},
	}
	for _, r := range routes() {
		api.AddOperation(r.operation(schemas))
	}
	return json.Marshal(api)
})

func serveDocument(c *call) error {
	if c.r.Method != http.MethodGet || c.unread {
		return c.wrongMethod(http.MethodGet)
	}
	text, err := document()
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, "application/json", text)
}

var pathDocs = map[string]string{
	"kind":         "queue, topic, type or reply; or temp-queue or temp-topic, to answer a JMS client",
	"name":         "The destination's name. For reply it is a request's id, or * to receive all",
	"type":         "The type of the request",
	"upload":       "The last part of the Location that an upload was given",
	"receipt":      "A delivery's receipt",
	"id":           "A message's id",
	"subscription": "The subscription's name. The administrator gives its queue's",
	"user":         "A user's name",
	"section":      "A section of the configuration, such as queues",
	"entry":        "The name of an entry in it",
	"publication":  "A publication's name",
	"app":          "An app's name",
	"account":      "An app, or admin",
	"queue":        "A queue's name, as the status shows it",
}

func (r route) operation(schemas huma.Registry) *huma.Operation {
	op := &huma.Operation{
		Method: r.method, Path: r.path, OperationID: r.id, Summary: r.summary, Tags: []string{"messaging"}, Parameters: r.parameters(),
		Responses: map[string]*huma.Response{"default": {Description: "A refusal", Content: map[string]*huma.MediaType{
			problemType: {Schema: schemas.Schema(reflect.TypeFor[problem](), true, "")},
		}}},
	}
	if r.admin {
		op.Tags = []string{"administration"}
	}
	if r.in != nil {
		op.RequestBody = &huma.RequestBody{Required: r.in != anyBytes, Content: contentOf(r.in, schemas)}
	}
	if r.out != nil {
		op.Responses["200"] = &huma.Response{Description: "Done", Content: contentOf(r.out, schemas)}
	} else if r.creates {
		op.Responses["201"] = &huma.Response{Description: "Created"}
	} else {
		op.Responses["204"] = &huma.Response{Description: "Done"}
	}
	return op
}

func (r route) parameters() (all []*huma.Param) {
	text := &huma.Schema{Type: huma.TypeString}
	for element := range strings.SplitSeq(r.path, "/") {
		if name := strings.Trim(element, "{}"); name != element {
			all = append(all, &huma.Param{Name: name, In: "path", Required: true, Description: pathDocs[name], Schema: text})
		}
	}
	for _, p := range r.params {
		schema := &huma.Schema{Type: p.form.schemaType, Description: p.form.example}
		if p.form.many {
			schema = &huma.Schema{Type: huma.TypeArray, Items: schema}
		}
		all = append(all, &huma.Param{Name: p.name, In: "query", Description: p.doc, Schema: schema})
	}
	if _, isBatch := r.in.(batch); isBatch || r.id == "send" {
		all = append(all, &huma.Param{Name: "Idempotency-Key", In: "header", Schema: text,
			Description: "A repeat with the same key and destination is answered like the first, and not stored"})
	}
	return all
}

func contentOf(body any, schemas huma.Registry) map[string]*huma.MediaType {
	switch body {
	case anyBytes, octets:
		return map[string]*huma.MediaType{string(body.(media)): {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	}
	if mediaType, isText := body.(media); isText {
		return map[string]*huma.MediaType{string(mediaType): {Schema: &huma.Schema{Type: huma.TypeString}}}
	}
	return map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(reflect.TypeOf(body), true, "")}}
}
