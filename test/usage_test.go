package test

import (
	"strings"
	"testing"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	visited := 0
	var visit func(path ...string)
	visit = func(path ...string) {
		visited++
		help := s.dxp(append(path, "--help")...).ok()
		_, examples, _ := strings.Cut(help, "\nExamples:\n")
		if examples, _, _ = strings.Cut(examples, "\n\n"); !strings.Contains(examples, strings.Join(append([]string{"dxp"}, path...), " ")) {
			t.Errorf("the help of %q has no example of it", path)
		}
		_, commands, _ := strings.Cut(help, "\nExamples:\n"+examples)
		commands, _, _ = strings.Cut(commands, "\nFlags:\n")
		for line := range strings.Lines(commands) {
			if words := strings.Fields(line); strings.HasPrefix(line, "  ") && words[0] != "help" && words[0] != "completion" { // those are the library's
				visit(append(path[:len(path):len(path)], words[0])...)
			}
		}
	}
	if visit(); visited < 20 {
		t.Errorf("the help lists only %d commands", visited)
	}
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for args, cause := range map[string]string{
		"sned":                             "send",
		"send":                             "an argument is missing from: dxp send DEST [BODY]",
		"send work two words":              `"words" is one argument too many`,
		"serve dxp.yaml":                   `"dxp.yaml" is one argument too many`,
		"serve --amqp 5672":                "--amqp takes HOST:PORT",
		"dead lst":                         "did you mean list?",
		"format":                           "needs a command after it: list, show, suggest",
		"help sned":                        "send",
		"completion tcsh":                  "did you mean",
		"receive work --count many":        "--count takes a whole number",
		"receive work --wait 5":            `--wait: "5" is not a duration`,
		"receive work --wait 2d --json=no": "--json takes no value",
		"send work body --lines":           "--lines",
		"send work body -p nothing":        "KEY=VALUE",
		"receive work --count 0":           "--count",
		"receive work --wait soon":         "--wait",
		"dead":                             "command",
		"dead purge":                       "purge",
		"dead drop":                        "--all",
		"agent out":                        "--to",
		"agent out --to work --setle 2s":   "did you mean --settle?",
		"agent out --to work --route any":  "GLOB=DEST",
		"serve --tls --plain":              "--plain",
		"serve --cert alone.pem":           "--key",
	} {
		stdout, stderr := s.dxp(strings.Fields(args)...).exits(2)
		equal(t, stdout, "")
		contains(t, stderr, cause, "--help")
	}
}

func TestFailuresExitWithOneAndNameTheNextStep(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.dxp("status").fails("no node", "dxp serve")
	s.dxp("status", "--profile", s.write("broken.json", "{")).fails("broken.json", "dxp key")
	s.dxp("serve", "--listen", "127.0.0.1:0", "--apply", s.write("bad.yaml", "queus: {}")).fails("bad.yaml:1", "queues")

	h := s.serve("queues: {work: {}}")
	h.dxp("send", "nowhere", "body").fails("nowhere")
	h.dxp("receive", "nowhere").fails("nowhere")
	h.dxp("key", "nobody").fails("nobody")
	h.dxp("put", "work", "dxp.yaml", "absent.csv").fails("absent.csv")
	equal(t, h.queue("work").Messages, 0)
}
