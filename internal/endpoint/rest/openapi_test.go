package rest_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"dxp/internal/endpoint/rest"
)

// described is the document, which is the same for every node.
var described struct {
	sync.Mutex
	schemas *jsonschema.Compiler
	routes  *http.ServeMux
}

func (c caller) document() reply {
	response, err := c.web.Get(c.profile.URLs[0] + "/openapi.json")
	must(c.t, err)
	return c.read(response).ok()
}

func (c caller) schema(pointer string) *jsonschema.Schema {
	c.t.Helper()
	described.Lock()
	defer described.Unlock()
	if described.schemas == nil {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(c.document().body))
		must(c.t, err)
		described.schemas, described.routes = jsonschema.NewCompiler(), http.NewServeMux()
		must(c.t, described.schemas.AddResource("urn:openapi", document))
		for route := range rest.Routes() {
			described.routes.Handle(route, http.NotFoundHandler())
		}
	}
	schema, err := described.schemas.Compile("urn:openapi#" + pointer)
	must(c.t, err)
	return schema
}

// conforms holds every JSON answer in these tests to what the document promises.
func (c caller) conforms(r *http.Request, answer reply) {
	c.t.Helper()
	schema := c.schema("/components/schemas/Problem")
	if answer.status < 400 {
		if answer.header.Get("Content-Type") != "application/json" {
			return
		}
		_, route := described.routes.Handler(r)
		method, path, _ := strings.Cut(route, " ")
		schema = c.schema("/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + strings.ToLower(method) + "/responses/200/content/application~1json/schema")
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(answer.body))
	must(c.t, err)
	must(c.t, schema.Validate(value))
}

var pathParam = regexp.MustCompile(`\{\w+\}`)

func TestDocumentDescribesEveryRoute(t *testing.T) {
	r := start(t)
	var document struct {
		OpenAPI string
		Paths   map[string]map[string]struct {
			OperationID, Summary string
			Parameters           []struct{ Name, In, Description string }
		}
		Components struct{ Schemas map[string]any }
	}
	must(t, json.Unmarshal([]byte(r.admin.document().body), &document))
	for name := range document.Components.Schemas {
		r.admin.schema("/components/schemas/" + name)
	}
	ids := map[string]bool{}
	for route := range rest.Routes() {
		method, path, _ := strings.Cut(route, " ")
		op := document.Paths[path][strings.ToLower(method)]
		if op.Summary == "" || op.OperationID == "" || ids[op.OperationID] {
			t.Errorf("%s lacks a summary or an id of its own", route)
		}
		ids[op.OperationID] = true
		for _, p := range op.Parameters {
			if p.Description == "" {
				t.Errorf("%s does not explain %s", route, p.Name)
			} else if p.In == "path" {
				path = strings.Replace(path, "{"+p.Name+"}", "", 1)
			}
		}
		if pathParam.MatchString(path) {
			t.Errorf("%s does not declare all that is in its path", route)
		}
	}
	if document.OpenAPI != "3.1.0" {
		t.Errorf("the version is %q", document.OpenAPI)
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	r := start(t)
	var strangers sync.WaitGroup // all at once, since their failures are slowed
	defer strangers.Wait()
	for route, forAdmin := range rest.Routes() {
		line := pathParam.ReplaceAllString(route, "x")
		bodiless := strings.HasPrefix(line, http.MethodHead)
		strangers.Go(func() {
			t.Run(route, func(t *testing.T) {
				stranger := r.erp
				stranger.t, stranger.profile.Secret = t, "wrong"
				if got := stranger.do(line, ""); !bodiless {
					got.refused(401, "unauthenticated", "dxp key")
				} else if got.status != 401 {
					t.Errorf("a stranger gets %d", got.status)
				}
			})
		})
		if bodiless {
			continue
		}
		if got := r.erp.do(line, "", "Authorization: ").refused(401, "unauthenticated", "curl -u"); got.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s has no challenge", route)
		}
		for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example", "Origin: null"} {
			r.admin.do(line, "", header).refused(403, "forbidden", "another site")
		}
		r.admin.do(line+"?selecter=x", "").refused(400, "invalid", "selecter")
		if forAdmin {
			r.erp.do(line, "").refused(403, "forbidden", "may not administer")
		}
	}
	r.admin.do("GET /v1/status", "", "Sec-Fetch-Site: same-origin", "Origin: "+r.Admin.URLs[0]).ok()
	r.admin.do("GET /v1/events/queue/orders?ack=auto", "", "User-Agent: Mozilla/5.0").refused(403, "forbidden", "another site")
}
