package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/config"
)

func TestConvertPrintsGoodRowsAndReportsTheRest(t *testing.T) {
	conf := filepath.Join(t.TempDir(), "dxp.yaml")
	if err := os.WriteFile(conf, []byte("formats:\n  f:\n    fields: {id: {}, n: {type: int}}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const mixed, good = "id,n\n001,1\n\x1b[2J,x\n", `{"id":"001","n":1}` + "\n"
	for _, tt := range []struct{ flags, input, stdout, stderr, failure string }{
		{"--format f", mixed, good, "stdin: line 3: n: \"x\" is not a number", ""},
		{"--strict", mixed, good, `    \x1b[2J,x`, "1 of 2 rows rejected"},
		{"--to csv", "id,n\n", "id,n\n", "", ""},
		{"", "id,n\n1,x\n", "", "line 2", "1 of 1 rows rejected"},
		{"--to xml", "id,m\n", "", "", `has no column "n"`},
		{"--format g", mixed, "", "", `no format "g"; there are catalogue, `},
		{"--format toa5 --zone +01:00 --to csv", "TOA5,S\nTIMESTAMP,T\n2026-01-01 01:00,2\n", "station,time,record,variable,value,text,unit\nS,2026-01-01T00:00:00Z,,T,2,,\n", "", ""},
		{"--to pdf", mixed, "", "", "use jsonl, csv or xml"},
	} {
		var stdout, stderr strings.Builder
		root := newRoot()
		root.SetArgs(append([]string{"convert", "-", "--config", conf}, strings.Fields(tt.flags)...))
		root.SetIn(strings.NewReader(tt.input))
		root.SetOut(&stdout)
		root.SetErr(&stderr)
		err := root.ExecuteContext(t.Context())
		if (err != nil) != (tt.failure != "") || err != nil && !strings.Contains(err.Error(), tt.failure) ||
			stdout.String() != tt.stdout || !strings.Contains(stderr.String(), tt.stderr) {
			t.Errorf("%s on %q: error %v\nstdout: %s\nstderr: %s", tt.flags, tt.input, err, &stdout, &stderr)
		}
	}
}

func TestConvertTakesWhatANodeWouldKnowFromFlags(t *testing.T) {
	conf := filepath.Join(t.TempDir(), "dxp.yaml")
	const format = `formats: {f: {fields: {n: {}, all: {take: [sender, file.name, properties.site, message.accepted]}}}}`
	if err := os.WriteFile(conf, []byte(format), 0o600); err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	root := newRoot()
	root.SetArgs([]string{"convert", "-", "--config", conf, "--to=csv", "--sender=a", "--name=in/b.csv", "-p", "site=c", "--accepted=2026-01-01T08:00:00+08:00"})
	root.SetIn(strings.NewReader("n\n1\n"))
	root.SetOut(&stdout)
	if err := root.ExecuteContext(t.Context()); err != nil || stdout.String() != "n,all\n1,a b.csv c 2026-01-01T00:00:00Z\n" {
		t.Errorf("%q, %v", &stdout, err)
	}
}

func TestFormatShowPrintsAConfiguration(t *testing.T) {
	run := func(args ...string) string {
		var stdout strings.Builder
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(&stdout)
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		return stdout.String()
	}
	if list := run("format", "list"); !strings.Contains(list, "Campbell Scientific TOA5") {
		t.Errorf("the list is %q", list)
	}
	doc, err := config.Parse(config.Source{Text: []byte(run("format", "show", "ndbc"))})
	if err != nil || doc.Formats["ndbc"].Type != "whitespace" {
		t.Errorf("%v, %v", doc, err)
	}
}
