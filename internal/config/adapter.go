package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"dxp/internal/adapter/mapper"
	"dxp/message"
)

const (
	maxConcurrency = 256
	// commandVariablePrefix keeps a configuration from setting a variable that loads code, such as LD_PRELOAD.
	commandVariablePrefix = "ADAPTER_"
)

// Adapter answers an app's messages by calling a system that knows nothing of dxp. It has one of
// HTTP, SOAP, SQL and Command.
type Adapter struct {
	App   string        `yaml:"app"`
	From  string        `yaml:"from"` // a type or a queue
	Home  string        `yaml:"home"` // the gateway that answers the type; "" is the hub
	Input mapper.Format `yaml:"input"`

	HTTP    *HTTPCall    `yaml:"http"`
	SOAP    *SOAPCall    `yaml:"soap"`
	SQL     *SQLCall     `yaml:"sql"`
	Command *CommandCall `yaml:"command"`

	Output mapper.Format `yaml:"output"`
	Reply  mapper.Body   `yaml:"reply"`
	To     string        `yaml:"to"` // for the replies to a queue's messages

	Idempotent  bool     `yaml:"idempotent"`
	Timeout     Duration `yaml:"timeout"`
	Retries     *int     `yaml:"retries"`
	Backoff     Duration `yaml:"backoff"`
	Concurrency int      `yaml:"concurrency"`
}

// Web is the address of a service. Both settings may hold variables.
type Web struct {
	URL     string            `yaml:"url"` // a template
	Headers map[string]string `yaml:"headers"`
}

// HTTPCall is one HTTP request.
type HTTPCall struct {
	Method string `yaml:"method"`
	Web
	Body mapper.Body `yaml:"body"`
}

// SOAPCall is one operation of a SOAP service.
type SOAPCall struct {
	Web
	Version string `yaml:"version"`
	Action  string `yaml:"action"`
	Header  string `yaml:"header"` // fixed XML, which may hold variables
	Body    string `yaml:"body"`   // a template
}

// SQLCall is one statement, with an expression for each of its parameters.
type SQLCall struct {
	Database  string   `yaml:"database"`
	Statement string   `yaml:"statement"`
	Params    []string `yaml:"params"`
}

// CommandCall is a program in the node's folder of commands.
type CommandCall struct {
	Name  string            `yaml:"name"`
	Args  []string          `yaml:"args"`
	Env   map[string]string `yaml:"env"`
	Stdin mapper.Body       `yaml:"stdin"`
}

// Poll sends the new rows of a table or a query.
type Poll struct {
	App      string   `yaml:"app"`
	Database string   `yaml:"database"`
	Table    string   `yaml:"table"`
	Query    string   `yaml:"query"`
	Cursor   string   `yaml:"cursor"`
	Key      []string `yaml:"key"`
	Every    Duration `yaml:"every"`
	To       string   `yaml:"to"`
	Home     string   `yaml:"home"` // the gateway that polls; "" is the hub
}

// Address compiles the URL, with its variables filled in from this process's environment.
func (w Web) Address() (*mapper.URL, error) {
	return mapper.CompileURL(w.URL, func(written string) (string, error) {
		return expandURL(written, func(string) error { return nil })
	})
}

func (a Adapter) web() (key string, w Web) {
	if a.HTTP != nil {
		return "http", a.HTTP.Web
	} else if a.SOAP != nil {
		return "soap", a.SOAP.Web
	}
	return "", Web{}
}

// WithVariables returns the settings in which variables are filled in, as they were written.
func (a Adapter) WithVariables() []string {
	_, web := a.web()
	texts, named := []string{web.URL}, web.Headers
	if a.SOAP != nil {
		texts = append(texts, a.SOAP.Header)
	} else if a.Command != nil {
		named = a.Command.Env
	}
	for _, text := range sorted(named) {
		texts = append(texts, text)
	}
	return texts
}

// resolveAdapters makes sure that the node can fill in the variables of the file's adapters.
func (d *Document) resolveAdapters(file *Document, found *problems) {
	for name := range sorted(file.Adapters) {
		if _, err := Expand(strings.Join(d.Adapters[name].WithVariables(), " ")); err != nil {
			found.at(path{"adapters", name}, "%v", err)
		}
	}
}

func (c checker) note(at path, err error) {
	if err != nil {
		c.at(at, "%v", err)
	}
}

// rights checks that an entry's app is listed for a destination.
func (c checker) rights(entry path, app, key, destination, list string, may func(App, message.Destination) bool) {
	d, err := message.ParseDestination(destination)
	if err == nil && d.Kind == message.Queue && key == "from" {
		c.destination(entry.to(key), destination, c.readable)
	} else if err != nil || d.Kind != message.Type {
		c.destination(entry.to(key), destination, c.doc.Queues)
	}
	if rights, declared := c.doc.Apps[app]; declared && err == nil && !may(rights, d) {
		c.at(entry.to(key), "the app %s is not listed for this: add %s to its %s list", quote(app), destination, list)
	}
}

func (c checker) adapter(at path, a Adapter) {
	if c.required(at, "app", a.App) {
		reference(c, at.to("app"), "app", a.App, c.doc.Apps)
	}
	if strings.HasPrefix(a.From, string(message.Topic)+"/") {
		c.at(at.to("from"), "a topic keeps nothing while the target is away: declare a subscription to it, and read that as queue/NAME")
	} else if c.required(at, "from", a.From) {
		c.rights(at, a.App, "from", a.From, "receive", App.MayReceive)
	}
	switch {
	case a.To == "":
	case strings.HasPrefix(a.From, "type/"):
		c.at(at.to("to"), "a request's reply goes to its requester: remove to")
	case strings.TrimPrefix(a.To, "queue/") == strings.TrimPrefix(a.From, "queue/"):
		c.at(at.to("to"), "the adapter would call its target with its own results for ever: name another queue")
	default:
		c.rights(at, a.App, "to", a.To, "send", App.MaySend)
	}
	if a.Concurrency > maxConcurrency {
		c.at(at.to("concurrency"), "the limit is %d", maxConcurrency)
	}
	if a.Output != "" && (a.SOAP != nil || a.SQL != nil) {
		c.at(at.to("output"), "only the result of http or command has a format to choose: remove output")
	}
	c.body(at.to("reply"), a.Reply)
	if calls := c.calls(at, a); calls > 1 || calls == 0 && !c.wasMisread(at) {
		c.at(at, "an adapter has exactly one of http, soap, sql and command")
	}
}

// calls checks each call that an adapter has, and counts them.
func (c checker) calls(at path, a Adapter) (count int) {
	if key, web := a.web(); key != "" {
		c.web(at.to(key), web)
	}
	if call := a.HTTP; call != nil {
		count++
		if !slices.Contains([]string{"", "GET", "POST", "PUT", "PATCH", "DELETE"}, call.Method) {
			c.at(at.to("http", "method"), "%s is not GET, POST, PUT, PATCH or DELETE", quote(call.Method))
		}
		c.body(at.to("http", "body"), call.Body)
	}
	if a.SOAP != nil {
		count++
		c.soap(at.to("soap"), a.SOAP)
	}
	if a.SQL != nil {
		count++
		c.sql(at.to("sql"), a.SQL)
	}
	if a.Command != nil {
		count++
		c.command(at.to("command"), a.Command)
	}
	return count
}

func (c checker) body(at path, b mapper.Body) {
	if _, err := b.Compile(); err != nil && b.Format() != "" {
		c.note(at.to(string(b.Format())), err)
	} else {
		c.note(at, err)
	}
}

func (c checker) web(at path, w Web) {
	if c.required(at, "url", w.URL) {
		_, err := mapper.CompileURL(w.URL, sampleURL)
		c.note(at.to("url"), err)
	}
	for name, value := range sorted(w.Headers) {
		secret := slices.ContainsFunc([]string{"authorization", "cookie", "key", "token", "secret", "password"}, func(word string) bool {
			return strings.HasSuffix(strings.ToLower(name), word)
		})
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			c.at(at.to("headers", name), "a header is a name without spaces, and a value on one line")
		} else if secret && !variable.MatchString(value) {
			c.at(at.to("headers", name), "an export would show this secret: write ${VARIABLE}")
		}
		c.fixed(at.to("headers", name), value)
	}
}

// sampleURL fills in a URL without the values of its variables.
func sampleURL(written string) (string, error) {
	if HidePasswords(written) != written {
		return "", errors.New("an export would show this password: write ${VARIABLE}")
	}
	if first := variable.FindStringIndex(written); first != nil && first[0] == 0 {
		written = "http://host" + written[first[1]:]
	}
	address := fillURL(written, func(string) string { return "1" })
	return address, checkWrittenURL(written, func(string) error { return nil })
}

func (c checker) fixed(at path, text string) {
	if strings.Contains(text, "{{") {
		c.at(at, "this is fixed text, which a message cannot change: pass its values in the body or on stdin")
	}
}

func (c checker) soap(at path, call *SOAPCall) {
	if !slices.Contains([]string{"", "1.1", "1.2"}, call.Version) {
		c.at(at.to("version"), "%s is neither 1.1 nor 1.2", quote(call.Version))
	}
	if !httpguts.ValidHeaderFieldValue(call.Action) || strings.ContainsAny(call.Action, `"\`) {
		c.at(at.to("action"), "write the action's URI, without quotes")
	}
	c.required(at, "body", call.Body)
	c.fixed(at.to("action"), call.Action)
	c.fixed(at.to("header"), call.Header)
	for key, text := range sorted(map[string]string{"header": call.Header, "body": call.Body}) {
		_, err := mapper.CompileXML(text)
		if err == nil && strings.Contains(text, "<?xml") {
			err = fmt.Errorf("write only what goes inside the envelope's %s", key)
		}
		c.note(at.to(key), err)
	}
}

func (c checker) sql(at path, call *SQLCall) {
	if c.required(at, "database", call.Database) {
		reference(c, at.to("database"), "database", call.Database, c.doc.Databases)
	}
	if c.required(at, "statement", call.Statement) && strings.Contains(call.Statement, "{{ ") {
		c.at(at.to("statement"), "a message cannot change SQL: write $1 for the value, and its expression under params")
	}
	for i, source := range call.Params {
		_, err := mapper.Compile(source)
		c.note(at.to("params").item(i), err)
	}
}

func (c checker) command(at path, call *CommandCall) {
	if c.required(at, "name", call.Name) && !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(call.Name) {
		c.at(at.to("name"), "write the plain name of a file in the folder of 'dxp serve --commands', with no path")
	}
	for i, argument := range call.Args {
		c.fixed(at.to("args").item(i), argument)
	}
	for name, value := range sorted(call.Env) {
		if !strings.HasPrefix(name, commandVariablePrefix) || !variable.MatchString("${"+name+"}") || strings.Contains(name, "=") {
			c.at(at.to("env", name), "write a name that starts with %s: others could change what program runs", commandVariablePrefix)
		}
		c.fixed(at.to("env", name), value)
	}
	c.body(at.to("stdin"), call.Stdin)
}

func (c checker) poll(at path, p Poll) {
	if c.required(at, "app", p.App) {
		reference(c, at.to("app"), "app", p.App, c.doc.Apps)
	}
	if c.required(at, "database", p.Database) {
		reference(c, at.to("database"), "database", p.Database, c.doc.Databases)
	}
	if c.required(at, "to", p.To) {
		c.rights(at, p.App, "to", p.To, "send", App.MaySend)
	}
	c.required(at, "cursor", p.Cursor)
	if (p.Table == "") == (p.Query == "") && !c.wasMisread(at) {
		c.at(at, "a poll has either table or query")
	}
}
