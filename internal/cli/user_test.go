package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/nodetest"
)

func TestUserConfigAndAuditCommands(t *testing.T) {
	n, dir := nodetest.Start(t, "queues: {a: {}}"), t.TempDir()
	t.Setenv("DXP_PROFILE", filepath.Join(n.Options.Dir, "admin.json"))
	// says runs a command, and looks for a text in its output and its error.
	says := func(want, line string) string {
		t.Helper()
		var out, notes strings.Builder
		root := newRoot()
		root.SetArgs(strings.Fields(line))
		root.SetIn(strings.NewReader("a long password \r\n"))
		root.SetOut(&out)
		root.SetErr(&notes)
		err := root.ExecuteContext(t.Context())
		if all := strings.Join(strings.Fields(fmt.Sprint(out.String(), " ", notes.String(), " ", err)), " "); !strings.Contains(all, want) {
			t.Fatalf("dxp %s says %s, without %q", line, all, want)
		}
		return out.String()
	}
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}

	says(n.Admin.URLs[0]+"/sign-in/link?code=", "user add li --role operator --bodies")
	says("<nil>", "user password li")
	if _, err := n.Users.SignIn(t.Context(), "li", "a long password ", ""); err != nil {
		t.Error(err)
	}
	li := " --profile " + file("li.json", says("secret", "key li"))
	says("<nil>", "queue pause a"+li)
	says("<nil>", "user set li --role viewer")
	says("takes an operator", "queue resume a"+li)
	says("admin administrator yes link only li viewer yes password", "user list")
	says("did you mean li?", "user link lu")

	says("add queues/b", "apply "+file("more.yaml", "queues: {b: {}}"))
	says("add queues/b + b: {}", "config diff"+li)
	says("dry run", "config rollback 1 --dry-run")
	says("remove queues/b - b: {}", "config rollback 1")
	says("admin rollback 1 remove queues/b", "config history")
	says("Nothing differs", "config diff 1 3")
	says("not the number", "config diff x")

	says("li rpc 127.0.0.1 queue.resume a refused", "audit --who li")
	says(`"action":"sign-in","detail":"by: key"`, "audit --who li --action sign --within 1h --json")
	head := strings.TrimSpace(says("is intact", "audit verify"))
	log := says(head, "audit export")
	says("with the --head", "audit verify "+file("log", log))
	says("is intact", "audit verify --head "+head+" "+file("log", "\uFEFF"+strings.ReplaceAll(log, "\n", "\r\n")))
	says("should reach", "audit verify --head "+head+" "+file("log", log[:strings.LastIndex(log, `{"seq"`)]))
	says("<nil>", "user remove li")
	n.Stop()
	says("is intact", "audit verify --head "+head+" --data "+n.Options.Dir)
}
