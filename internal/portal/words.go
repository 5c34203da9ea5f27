package portal

import (
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"strings"
)

const english, chinese = "en", "zh-Hans"

// phrase is a text in English that is translated later, with say.
type phrase string

// catalogue has the Chinese for each English text.
type catalogue map[string]string

func readCatalogue() catalogue {
	all := catalogue{}
	names, _ := fs.Glob(files, "words/*.txt") // embedded files can always be read
	for _, name := range names {
		text, _ := files.ReadFile(name)
		for line := range strings.Lines(string(text)) {
			if from, to, found := strings.Cut(strings.TrimSpace(line), " | "); found {
				all[from] = to
			}
		}
	}
	return all
}

// speaker writes in one language.
type speaker struct {
	Language  string
	catalogue func() catalogue
}

var plural = regexp.MustCompile(`\[(?:([a-z ]+)/)?([a-z ]+)\]`)

// t translates a text, and fills in its arguments.
func (s speaker) t(text string, args ...any) string { return s.say(phrase(text), args...) }

func (s speaker) say(p phrase, args ...any) string {
	text, form := string(p), ""
	filled := make([]any, len(args))
	for i, arg := range args {
		if value := reflect.ValueOf(arg); !value.CanInt() && !value.CanUint() {
			filled[i] = fmt.Sprint(arg)
		} else if filled[i] = count(arg); form == "" && filled[i] == "1" {
			form = "${1}"
		} else if form == "" {
			form = "${2}"
		}
	}
	if s.Language == chinese && s.catalogue()[text] != "" {
		text = s.catalogue()[text]
	} else if form != "" {
		text = plural.ReplaceAllString(text, form)
	}
	if len(args) == 0 {
		return text
	}
	return fmt.Sprintf(text, filled...)
}
