package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const transferBase = "queues: {q: {}}\ntopics: {t: {}}\napps: {a: {send: [q]}}\n"

func TestTransfersKeepTheirPasswordsUnseen(t *testing.T) {
	n := &node{T: t}
	n.apply("a", transferBase+`
publications:
  p:
    from: topic/t
    to: ["ftpes://u:sesame1@h/a", "smb://u:sesame2@h/s#label", "mailto:a@example.org", "file:out"]
    mail: {server: "smtp://u:sesame3@h", from: dxp@example.org}
collections:
  c: {from: "sftp://u:sesame4@h", to: q}
`, "add queues.q", "add topics.t", "add apps.a", "add publications.p", "add collections.c")
	exported := n.export()
	if strings.Contains(exported, "sesame") {
		t.Errorf("the export shows a password: %s", exported)
	}
	n.prune("export", exported)
	p := n.Document().Publications["p"]
	wantEqual(t, p.To, []string{"ftpes://u:sesame1@h/a", "smb://u:sesame2@h/s#label", "mailto:a@example.org", FileURL(filepath.Join(configDir, "out"))})
	wantEqual(t, p.Mail.Server, "smtp://u:sesame3@h")
	wantEqual(t, n.Document().Collections["c"].From, "sftp://u:sesame4@h")
	n.refuse("export", strings.Replace(exported, "@h/a", "@other/a", 1), false, "write the password")
}

func TestATargetKeepsItsQueue(t *testing.T) {
	queues := func(to ...string) (names []string) {
		for _, target := range (Publication{To: to}).Targets("p") {
			names = append(names, target.Queue)
		}
		slices.Sort(names)
		return names
	}
	wantEqual(t, queues("sftp://u:old@h/a", "file:///b"), queues("file:///b", "sftp://u:${NEW}@h/a"))
	wantEqual(t, queues("sftp://u@h/a#partner"), []string{"p@partner"})
}

func TestAPublicationRunsWhereItsQueueLives(t *testing.T) {
	doc := parse(t, `
gateways: {east: {}}
queues: {q: {home: east}}
topics: {t: {}}
publications:
  there: {from: q, to: ["file:a#a"]}
  also: {from: topic/t, home: east, to: ["file:b#b"]}
  here: {from: topic/t, to: ["file:c#c"]}
`)
	part := State{doc: doc}.PartFor("east", nil).Document()
	wantEqual(t, []int{len(part.Publications), len(part.Topics), len(doc.RunBy(Hub).Publications)}, []int{2, 1, 1})
	wantEqual(t, []string{part.HomeOf("there@a"), part.HomeOf("also@topic"), doc.HomeOf("here@c")}, []string{"east", "east", Hub})
}

func TestTransferMistakes(t *testing.T) {
	publication := func(settings string) string { return "publications: {p: {from: q, " + settings + "}}" }
	const toFolder = `to: ["file:out"], `
	for text, want := range map[string]string{
		publication(`to: []`):                                                         "to is missing",
		publication(`to: ["/srv/out"]`):                                               "write file:///FOLDER",
		publication(`to: ["file://srv/out"]`):                                         "write file:///srv/out",
		publication(`to: ["file:out", "file:out"]`):                                   "listed twice",
		publication(`to: ["ftp://u:sesame@partner.example"]`):                         "add plain: true",
		publication(`to: ["https://partner.example/${UNSET}"]`):                       "lacks ${UNSET}",
		publication(`to: ["sftp://u@h"]`):                                             "no way to log in",
		publication(`to: ["smb://u:sesame@h"]`):                                       "needs a share",
		publication(`to: ["mailto:a@example.org"]`):                                   "mail.server is missing",
		publication(`to: ["mailto:a@example.org%0D%0ABcc:b@example.org"]`):            "write mailto:NAME@DOMAIN",
		publication(toFolder + `schedule: "7 am"`):                                    "not a schedule",
		publication(toFolder + `schedule: "@daily", zone: Shanghai`):                  "not a time zone",
		publication(toFolder + `name: "{file}"`):                                      "not a field",
		publication(toFolder + `if_exists: skip`):                                     "none of keep_both",
		publication(toFolder + `selector: "a ="`):                                     "selector",
		publication(toFolder + `headers: {Authorization: sesame}`):                    "${VARIABLE}",
		publication(toFolder + `host_keys: {h: "ssh-rsa AAAA"}`):                      "ssh-keygen",
		`publications: {p: {from: q, to: ["file:a"]}, r: {from: q, to: ["file:b"]}}`:  "only some of its messages",
		publication(`to: ["file:in/sub"]`) + "\nfolders: {f: {path: in, to: q}}":      "round for ever",
		`folders: {f: {path: out, from: q, app: a}}`:                                  "lacks queue/q in its receive list",
		`folders: {f: {path: out, from: q, to: q}}`:                                   "use two folders",
		`folders: {f: {path: out, from: topic/t}}`:                                    "declare a subscription",
		`collections: {c: {from: "file:///in", to: q}}`:                               "write sftp://",
		`collections: {c: {from: "ftpes://h", to: q, move_to: ../done}}`:              "write a subfolder",
		`collections: {c: {from: "ftpes://h", to: q, move_to: done, delete: true}}`:   "not both",
		`collections: {c: {from: "ftpes://u:sesame@h", to: topic/t, app: a}}`:         "lacks topic/t in its send list",
		`collections: {c: {from: "sftp://u@h", to: q, key: k, passphrase: "sesame"}}`: "${VARIABLE}",
	} {
		_, _, err := State{}.Apply(source("a", transferBase+text), false)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheExamplesOfPublishingAndShares(t *testing.T) {
	for _, name := range []string{"publishing", "shares"} {
		page, err := os.ReadFile("../../docs/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range strings.Split(string(page), "```yaml")[1:] {
			example, _, _ := strings.Cut(block, "```")
			if doc := parse(t, example); len(doc.Publications)+len(doc.Folders)+len(doc.Collections) == 0 {
				t.Errorf("%s has an example of nothing: %s", name, example)
			}
		}
	}
}
