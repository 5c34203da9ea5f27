package config

import (
	"os"
	"strings"
	"testing"
)

func TestAdapterProblemsNameTheirLine(t *testing.T) {
	const head = "queues: {q: {}}\ndatabases: {d: 'sqlite:/d.db'}\napps: {stock: {receive: [q]}}\nadapters:\n  a:\n    app: stock\n    from: q\n    "
	for setting, want := range map[string]string{
		`http: {url: "http://{{ body.host }}/"}`:                        ":8: adapters.a.http.url: a message cannot choose the host",
		`http: {url: "${BASE}{{ body.path }}"}`:                         ":8: adapters.a.http.url: a message cannot choose the host",
		`http: {url: "http://h/?{{ body.name }}=1"}`:                    ":8: adapters.a.http.url: a message cannot choose",
		`http: {url: "http://me:pw@h/"}`:                                ":8: adapters.a.http.url: an export would show",
		`http: {url: "http://h", headers: {Authorization: Bearer abc}}`: ":8: adapters.a.http.headers.Authorization: an export would show",
		`http: {url: "http://h", headers: {X: "{{ body }}"}}`:           ":8: adapters.a.http.headers.X: this is fixed text",
		`soap: {url: "http://h", body: "<a>"}`:                          ":8: adapters.a.soap.body: the template is not well-formed",
		`sql: {database: d, statement: x, params: ["body."]}`:           ":8: adapters.a.sql.params.0: in \"body.\"",
		`command: {name: ../tool}`:                                      ":8: adapters.a.command.name: write the plain name",
		`command: {name: tool, env: {LD_PRELOAD: x}}`:                   ":8: adapters.a.command.env.LD_PRELOAD: write a name that starts with ADAPTER_",
		"command: {name: tool}\n    reply:\n      json: reslt":          ":10: adapters.a.reply.json: in \"reslt\": unknown name",
		"command: {name: tool}\n    to: type/x":                         ":9: adapters.a.to: the app \"stock\" is not listed",
		"command: {name: tool}\n    http: {url: 'http://h'}":            ":5: adapters.a: an adapter has exactly one",
		"command: {name: tool}\n    input: yaml":                        ":9: adapters.a.input: \"yaml\" is not json",
	} {
		if _, err := Parse(Source{Path: "dxp.yaml", Text: []byte(head + setting)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", setting, err, want)
		}
	}
}

func TestTheAdaptersOfTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/adapters.md")
	if err != nil {
		t.Fatal(err)
	}
	var all string
	for _, rest := range strings.Split(string(page), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(rest, "```")
		all += strings.TrimPrefix(example, "adapters:\n") // the later ones go on with the first's section
	}
	if _, _, err := (State{}).Apply(Source{Path: "/dxp.yaml", Text: []byte(all)}, false); err == nil || !strings.Contains(err.Error(), "lacks ${STOCK_TOKEN}") {
		t.Errorf("without its variable: %v", err)
	}
	t.Setenv("STOCK_TOKEN", "token")
	doc := parse(t, all)
	wantEqual(t, len(doc.Adapters)+len(doc.Polls), 5)
	wantRoundTrip(t, doc)
}
