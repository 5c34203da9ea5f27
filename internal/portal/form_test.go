package portal_test

import (
	"bytes"
	"cmp"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"dxp/internal/portal/portaltest"
)

// filler sends a page's own forms as a browser would, so that their hidden fields are tested too.
type filler struct {
	*portaltest.Browser
	t *testing.T
}

func attribute(n *html.Node, name string) (value string, has bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func textOf(n *html.Node) (text string) {
	for part := range n.Descendants() {
		if part.Type == html.TextNode {
			text += part.Data
		}
	}
	return text
}

func fieldsOf(form, pressed *html.Node) url.Values {
	fields := url.Values{}
	for n := range form.Descendants() {
		name, _ := attribute(n, "name")
		value, _ := attribute(n, "value")
		kind, _ := attribute(n, "type")
		_, checked := attribute(n, "checked")
		if _, disabled := attribute(n, "disabled"); name == "" || disabled || kind == "file" || n.Data == "button" && n != pressed || (kind == "checkbox" || kind == "radio") && !checked {
			continue
		} else if n.Data == "textarea" {
			value = strings.ReplaceAll(textOf(n), "\n", "\r\n")
		}
		first := true
		for option := range n.Descendants() {
			if _, selected := attribute(option, "selected"); option.Data == "option" && (first || selected) {
				var has bool
				if value, has = attribute(option, "value"); !has {
					value = textOf(option)
				}
				first = false
			}
		}
		fields.Add(name, value)
	}
	return fields
}

// press sends the form of the first button with a text. Each pair replaces a field; a name with + adds
// a value, one with - takes a value away, and one with @ is a file's.
func (f filler) press(page *portaltest.Page, button string, pairs ...string) *portaltest.Page {
	f.t.Helper()
	root, err := html.Parse(strings.NewReader(page.HTML))
	must(f.t, err)
	for n := range root.Descendants() {
		if n.Data == "button" && strings.TrimSpace(textOf(n)) == button {
			for form := range n.Ancestors() {
				if form.Data == "form" {
					action, _ := attribute(form, "action")
					return f.submit(form, cmp.Or(action, page.Request.URL.RequestURI()), fieldsOf(form, n), pairs)
				}
			}
		}
	}
	f.t.Fatalf("%s has no button %q: %s", page.Request.URL, button, page.Text())
	return nil
}

func (f filler) submit(form *html.Node, action string, fields url.Values, pairs []string) *portaltest.Page {
	f.t.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for i := 0; i < len(pairs); i += 2 {
		switch name, value := pairs[i], pairs[i+1]; name[0] {
		case '+':
			fields.Add(name[1:], value)
		case '-':
			fields[name[1:]] = slices.DeleteFunc(fields[name[1:]], func(held string) bool { return held == value })
		case '@':
			file, err := parts.CreateFormFile("sample", name[1:])
			must(f.t, err)
			_, _ = file.Write([]byte(value))
		default:
			fields.Set(name, value)
		}
	}
	if _, posts := attribute(form, "method"); !posts {
		return f.Get(strings.Split(action, "?")[0] + "?" + fields.Encode())
	} else if _, hasFiles := attribute(form, "enctype"); !hasFiles {
		return f.Send(http.MethodPost, action, "application/x-www-form-urlencoded", strings.NewReader(fields.Encode()))
	}
	for name, values := range fields {
		for _, value := range values {
			must(f.t, parts.WriteField(name, value))
		}
	}
	must(f.t, parts.Close())
	return f.Send(http.MethodPost, action, parts.FormDataContentType(), &body)
}
