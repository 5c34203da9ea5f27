package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheFileSettingsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/ftp.md")
	if err != nil {
		t.Fatal(err)
	}
	var doc *Document
	for _, example := range strings.Split(string(page), "```yaml")[1:] {
		example, _, _ = strings.Cut(example, "```")
		doc = parse(t, example)
		wantRoundTrip(t, doc)
	}
	wantEqual(t, doc.Apps["partner"].Files.Resolve("/data/in/a"), "/send/orders/a")
	wantEqual(t, doc.Apps["partner"].Files.Resolve("/data/inner"), "/data/inner")
}

func TestMistakesInFileSettings(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	for settings, want := range map[string]string{
		`ssh_keys: "` + key + ` a comment"`:   "",
		`ssh_keys: [id_ed25519.pub]`:          "the line in the .pub file",
		`ssh_keys: ["restrict ` + key + `"]`:  "does not enforce",
		`encoding: utf-16`:                    "not an encoding for file names",
		`encoding: chinese-simplified`:        "not an encoding for file names",
		`aliases: {in: /send/q}`:              `write "/in"`,
		`aliases: {/in: /send/q/}`:            `write "/send/q"`,
		`aliases: {/in: /srv/ftp}`:            "not in the account's tree",
		`aliases: {/in: /receive/q}`:          "may not receive",
		`start: /in, aliases: {/in: /send/q}`: "",
		`start: /send/other`:                  "may not send",
		`start: /data`:                        "not in the account's tree",
		`temporary: ["tmp/*"]`:                "a pattern for one name",
		`setle: 2s`:                           "settle",
	} {
		_, _, err := State{}.Apply(source("a", "queues: {q: {}}\napps: {a: {send: [q], files: {"+settings+"}}}"), false)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngave: %v\nwant: %s", settings, err, want)
		}
	}
}
