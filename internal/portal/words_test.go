package portal

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func usedTexts(t *testing.T) map[string]string {
	const quoted = `("(?:[^"\\]|\\.)*")`
	used := map[string]string{}
	for glob, call := range map[string]*regexp.Regexp{
		"*.go":         regexp.MustCompile(`(?:\.t|\bphrase)\(` + quoted),
		"pages/*.html": regexp.MustCompile(`[{( ]t ` + quoted),
	} {
		names, _ := filepath.Glob(glob)
		for _, name := range names {
			source, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			} else if name == "portal.go" || strings.HasSuffix(name, "_test.go") {
				source = regexp.MustCompile(`(?m)^//.*$`).ReplaceAll(source, nil)
			}
			for _, match := range call.FindAllSubmatch(source, -1) {
				if text, _ := strconv.Unquote(string(match[1])); !strings.HasSuffix(name, "_test.go") {
					used[text] = name
				}
			}
		}
	}
	return used
}

func TestEveryTextHasOneTranslationAndEveryTranslationIsUsed(t *testing.T) {
	used, known := usedTexts(t), map[string]string{}
	argument := regexp.MustCompile(`%(\[\d\])?s`)
	names, _ := fs.Glob(files, "words/*.txt")
	for _, name := range names {
		text, _ := files.ReadFile(name)
		for line := range strings.Lines(string(text)) {
			from, to, _ := strings.Cut(strings.TrimSpace(line), " | ")
			switch {
			case known[from] != "":
				t.Errorf("%s repeats %q of %s", name, from, known[from])
			case used[from] == "":
				t.Errorf("%s has %q, which nothing uses", name, from)
			case to == "" || len(argument.FindAllString(from, -1)) != len(argument.FindAllString(to, -1)):
				t.Errorf("%s: %q does not fit %q", name, to, from)
			}
			known[from] = name
		}
	}
	for text, name := range used {
		if known[text] == "" {
			t.Errorf("%s uses %q, which has no translation", name, text)
		}
	}
}

func TestTemplatesHoldNoProseOfTheirOwn(t *testing.T) {
	markup := regexp.MustCompile(`(?s)<(code|pre)\b.*?</(code|pre)>|<[^>]*>|&\w+;`)
	action, prose := regexp.MustCompile(`(?s)\{\{.*?\}\}`), regexp.MustCompile(`\b[A-Z][a-z]+\b|[a-z]+ [a-z]+`)
	names, _ := fs.Glob(files, "pages/*.html")
	for _, name := range names {
		text, _ := files.ReadFile(name)
		for _, words := range prose.FindAllString(markup.ReplaceAllString(action.ReplaceAllString(string(text), "|"), "|"), -1) {
			if words != "English" {
				t.Errorf("%s says %q without translating it", name, words)
			}
		}
	}
}

func TestNumbersAndTimesReadWell(t *testing.T) {
	en, zh, now := speaker{english, readCatalogue}, speaker{chinese, readCatalogue}, time.Now()
	for _, c := range [][2]string{
		{en.t("%s row[s] [is/are] loaded.", 1), "1 row is loaded."},
		{en.t("%s row[s] [is/are] loaded.", int64(1200)), "1,200 rows are loaded."},
		{zh.t("%s row[s] [is/are] loaded.", 2), "入库 2 行。"},
		{en.t("%s has been added.", "100%s[s]"), "100%s[s] has been added."},
		{count(-123456), "-123,456"},
		{size(1023) + " " + size(3<<29), "1023 B 1.5 GiB"},
		{percent(0.9999) + " " + percent(1) + " " + percent(0.29), "99.9% 100% 29%"},
		{en.ago(now.Add(-3*time.Hour), now) + ", " + zh.ago(now.Add(5*time.Minute), now), "3 h ago, 5 分钟后"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestEveryTemplateParses(t *testing.T) {
	v := &visit{Server: &Server{}}
	names, _ := fs.Glob(files, "pages/[a-z]*.html")
	for _, name := range names {
		if _, err := v.template(strings.TrimSuffix(filepath.Base(name), ".html")); err != nil {
			t.Error(err)
		}
	}
}
