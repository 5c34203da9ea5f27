package portal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"
)

// functions are what templates may call.
func (s *Server) functions(voice speaker) template.FuncMap {
	return template.FuncMap{
		"t": voice.t, "say": voice.say, "state": voice.state, "span": voice.span,
		"ago":     func(t time.Time) string { return voice.ago(t, s.Exchange.Now()) },
		"seconds": func(n float64) time.Duration { return time.Duration(n * float64(time.Second)) },
		"count":   count, "size": size, "percent": percent, "moment": moment, "printable": printable,
		"address": address, "segment": url.PathEscape, "backlog": backlog, "nameOf": nameOf, "step": voice.step, "clock": clock, "role": voice.role, "rateTone": rateTone,
		"alertTone": alertTone, "alertPage": alertPage,
		"share":   func(part, whole int64) float64 { return float64(part) / float64(whole) },
		"instant": func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) },
		"static":  func(name string) string { return "/static/" + s.edition() + "/" + name },
		"list":    func(items ...any) []any { return items },
		"dict": func(pairs ...any) map[string]any {
			all := map[string]any{}
			for i := 0; i+1 < len(pairs); i += 2 {
				all[fmt.Sprint(pairs[i])] = pairs[i+1]
			}
			return all
		},
	}
}

func (v *visit) template(name string) (*template.Template, error) {
	key := v.Language + "/" + name
	if parsed, found := v.templates.Load(key); found {
		return parsed.(*template.Template), nil
	}
	parsed, err := template.New("layout.html").Funcs(v.functions(v.speaker)).ParseFS(files, "pages/layout.html", "pages/_*.html", "pages/"+name+".html")
	if err == nil {
		v.templates.Store(key, parsed)
	}
	return parsed, err
}

// show answers with pages/NAME.html.
func (v *visit) show(name string, data any) error {
	page, err := v.template(name)
	if err != nil {
		return err
	}
	if notice := cookie(v.r, noticeCookie); notice != "" && !v.refreshing() {
		v.Notice, _ = url.QueryUnescape(notice) // a damaged one is not shown
		v.setCookie(noticeCookie, "", 0)
	}
	v.Data = data
	var html bytes.Buffer
	if err := page.Execute(&html, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = html.WriteTo(v.w) // the browser has gone
	return nil
}

// refreshing reports whether the script has asked, rather than a person.
func (v *visit) refreshing() bool { return v.r.Header.Get("Dxp-Refresh") != "" }

// Zone names the node's time zone.
func (v *visit) Zone() string { return "UTC" + v.Exchange.Now().Local().Format("-07:00") }

// staticEdition changes with any static file, so that browsers may keep them for good.
func staticEdition() string {
	sum := sha256.New()
	entries, _ := files.ReadDir("static") // embedded files can always be read
	for _, entry := range entries {
		content, _ := files.ReadFile("static/" + entry.Name())
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

func (s *Server) serveStatic(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("edition") == s.edition() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}
