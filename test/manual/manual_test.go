package manual

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"dxp/examples/weather"
	"dxp/internal/config"
	"dxp/seal"
)

const root = "../.."

func pages(t *testing.T) []Page {
	t.Helper()
	all, err := Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func fenced(language, text string) string { return "```" + language + "\n" + text + "\n```\n" }

// hold has each page of the manual pass a check, and each of some wrong pages fail it with the given words.
func hold(t *testing.T, check func(Page) error, wrong map[string]string) {
	t.Helper()
	for _, page := range pages(t) {
		if err := check(page); err != nil {
			t.Error(err)
		}
	}
	for source, want := range wrong {
		if err := check(Parse("docs/wrong.md", []byte(source))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %s", source, err, want)
		}
	}
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	anchors := map[string]map[string]bool{}
	for _, page := range pages(t) {
		anchors[page.Path] = page.Anchors
	}
	hold(t, func(page Page) (err error) {
		for _, link := range page.Links {
			file, anchor, hasAnchor := strings.Cut(link.Text, "#")
			target := path.Join(path.Dir(page.Path), file)
			if strings.HasPrefix(file, "https://") {
				continue
			} else if _, missing := os.Stat(path.Join(root, target)); missing != nil {
				err = errors.Join(err, link.Errorf("there is no %s", target))
			} else if hasAnchor && !anchors[target][anchor] && (file != "" || !page.Anchors[anchor]) {
				err = errors.Join(err, link.Errorf("%s leads to no heading", link.Text))
			}
		}
		return err
	}, map[string]string{
		"# A\n\nSee [it](agents.md).":       "wrong.md:3: there is no docs/agents.md",
		"![it](absent.png)":                 "there is no docs/absent.png",
		"| a |\n| - |\n| [b](agent.md#c) |": "agent.md#c leads to no heading",
		"# A b\n[it](#a-c)":                 "#a-c leads to no heading",
	})
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	all := pages(t)
	readme := all[slices.IndexFunc(all, func(page Page) bool { return page.Path == "README.md" })]
	for _, page := range all {
		if page.Path != readme.Path && !slices.ContainsFunc(readme.Links, func(link Piece) bool { return link.Text == page.Path }) {
			t.Errorf("the README does not list %s", page.Path)
		}
	}
}

var (
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	shortKey = regexp.MustCompile(`dxp1\.…`)
)

// A page's configurations are applied one after the other, as files of their own. The mark "after dxp init"
// starts from the example, and "not for dxp" is on another program's.
func TestConfigurationsApply(t *testing.T) {
	example, err := weather.Files.ReadFile("dxp.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	hold(t, func(page Page) (err error) {
		var state config.State
		apply := func(sample Piece, name, text string) {
			next, changes, refusal := state.Apply(config.Source{Path: path.Join(dir, name), Text: []byte(text)}, false)
			if refusal != nil {
				err = errors.Join(err, sample.Errorf("%w", refusal))
			} else if len(changes) == 0 {
				err = errors.Join(err, sample.Errorf("it changes nothing"))
			}
			state = next
		}
		for i, sample := range page.Samples {
			if sample.Language != "yaml" || sample.Mark == "not for dxp" {
				continue
			} else if sample.Mark == "after dxp init" {
				apply(sample, "dxp.yaml", string(example))
			}
			for _, name := range variable.FindAllStringSubmatch(sample.Text, -1) {
				if t.Setenv(name[1], "secret"); strings.HasSuffix(name[1], "_URL") {
					t.Setenv(name[1], "https://example.org/hook")
				}
			}
			apply(sample, fmt.Sprint(i, ".yaml"), shortKey.ReplaceAllStringFunc(sample.Text, func(string) string { return publicKey(t) }))
		}
		return err
	}, map[string]string{
		"\n" + fenced("yaml", "queues: {a: {bakoff: 1s}}"):       "wrong.md:2: ",
		fenced("yaml", "# queues"):                               "changes nothing",
		fenced("yaml", "apps: {a: {send: [queue/undeclared]}}"):  "undeclared",
		fenced("yaml", "formats: {a: {fields: {b: {type: x}}}}"): "formats.a",
	})
}

func TestSamplesNameTheirLanguageAndAreWellFormed(t *testing.T) {
	hold(t, func(page Page) (err error) {
		for _, sample := range page.Samples {
			var fault error
			switch sample.Language {
			case "json":
				fault = json.Unmarshal([]byte(sample.Text), new(any))
			case "xml":
				fault = xml.Unmarshal([]byte(sample.Text), new(struct{}))
			case "sh", "bash", "console", "yaml", "go", "text", "sql", "python", "java", "bat", "powershell":
			default:
				fault = errors.New("name a language that the checks know, or else text")
			}
			if fault != nil {
				err = errors.Join(err, sample.Errorf("%w", fault))
			}
		}
		return err
	}, map[string]string{fenced("", "dxp status"): "name a language", fenced("json", "{a}"): "invalid", fenced("xml", "<a></b>"): "closed by"})
}

func TestEveryShellSampleHasAScene(t *testing.T) {
	hold(t, func(page Page) error {
		scenes := os.DirFS("scenes")
		if page.Path == "docs/wrong.md" {
			scenes = fstest.MapFS{"wrong.sh": {Data: []byte("sample 'dxp key' 'NAME' 'erp'")}}
		}
		_, err := page.Scenes(scenes)
		return err
	}, map[string]string{
		fenced("sh", "dxp key NAME") + fenced("sh", "dxp status"): "wrong.md:4: no scene runs this",
		fenced("sh", "dxp key erp"):                               "lacks 'NAME'",
		fenced("sh", "dxp key NAME 'open"):                        "closing quote",
		"No sample.":                                              "0 samples",
	})
}

// publicKey takes the place of one that a sample has cut short.
func publicKey(t *testing.T) string {
	t.Helper()
	key, err := new(seal.Keys).Generate()
	if err != nil {
		t.Fatal(err)
	}
	return key.String()
}
