package portal_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"dxp/client"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/portal/portaltest"
	"dxp/message"
)

func setUp(t *testing.T, yaml string, adjust ...func(*node.Options)) (*nodetest.Node, filler) {
	t.Parallel()
	n := nodetest.Start(t, yaml, adjust...)
	return n, filler{portaltest.Admin(t, n.Node), t}
}

// shownOnce returns the text that a page offers to copy.
func shownOnce(page *portaltest.Page) string {
	return html.UnescapeString(regexp.MustCompile(`(?s)<pre class="wrap" id="\w+"[^>]*>(.*?)</pre>`).FindStringSubmatch(page.Is(http.StatusOK).HTML)[1])
}

func wantEntry(t *testing.T, n *nodetest.Node, section, name, want string) {
	t.Helper()
	doc, _ := n.Exchange.Config()
	if got := strings.Join(strings.Fields(string(doc.Entry(section, name))), " "); got != want {
		t.Fatalf("%s/%s is %s, not %s", section, name, got, want)
	}
}

func deliver(t *testing.T, n *nodetest.Node, to, name, content string) {
	_, err := n.Exchange.System().Send(t.Context(), to, &message.Message{Body: []byte(content), File: &message.File{Name: name, Size: int64(len(content))}})
	must(t, err)
}

func TestAStationIsAddedAndItsCredentialRevoked(t *testing.T) {
	n, f := setUp(t, "")
	form := f.Get(linkTo(t, f.Get("/apps").Says("No apps yet"), "/apps/new"))
	form = f.press(form, "Add", "name", "站 <b>1", "queue", "surface", "within", "soon").Is(http.StatusBadRequest).Says("soon")
	wantEntry(t, n, "queues", "surface", "")
	issued := f.press(form, "Add", "within", "10m").Says("dxp agent ./outbox --to queue/surface --profile '站 <b>1.json'").Lacks("<b>1")
	var profile client.Profile
	must(t, json.Unmarshal([]byte(shownOnce(issued)), &profile))
	_, err := nodetest.Dial(t, profile).Send(t.Context(), "surface", &message.Message{})
	must(t, err)

	f.press(form, "Add", "within", "10m").Is(http.StatusConflict)
	f.press(form, "Add", "name", "s2", "within", "10m", "kind", "").Says("None yet")
	wantEntry(t, n, "expectations", "surface", `queue: surface from: ["站 <b>1", s2] schedule: "@hourly" zone: UTC within: 10m`)
	f.press(form, "Add", "name", "s3", "within", "5m", "kind", "token").Is(http.StatusConflict).Says("s3 has been added", "no TLS")
	wantEntry(t, n, "expectations", "surface-2", `queue: surface from: [s3] schedule: "@hourly" zone: UTC within: 5m`)

	page := f.press(f.Get(linkTo(t, issued, "/apps/app")).Lacks(profile.Secret), "Save", "receive", "surface\r\n\r\n topic/* ").Says("has been saved")
	wantEntry(t, n, "apps", profile.Name, `send: [queue/surface] receive: [surface, "topic/*"]`)
	f.press(f.press(page, "Revoke…").Says("cut off at once"), "Revoke").Says("has been revoked")
	if _, err := n.Exchange.Login(profile.Name, profile.Secret); err == nil {
		t.Error("a revoked profile works")
	}
	f.press(page, "Remove…").Is(http.StatusBadRequest).Says("expectations.surface")
}

func TestTheGridChangesOnlyWhatItShows(t *testing.T) {
	yaml := "queues: {a: {}, b: {}"
	for i := range 20 {
		yaml += fmt.Sprintf(", q%02d: {}", i)
	}
	yaml += "}\napps:\n  all: {send: [\"q*\"]}\n"
	for i := range 2000 {
		yaml += fmt.Sprintf("  s%04d: {send: [a, q19]}\n", i)
	}
	n, f := setUp(t, yaml)
	f.Get("/apps?page=41").Says("s1999", "2,001 to 2,001 of 2,001")
	first := f.Get("/apps/grid").Says("Destinations 1 to 10 of 22").Lacks("s0049", "q19")
	f.press(first, "Save", "-send", "1-0", "+receive", "1-1", "+send", "0-0").Says("2 apps changed")
	wantEntry(t, n, "apps", "all", `send: ["q*", queue/a]`)
	wantEntry(t, n, "apps", "s0000", "send: [q19] receive: [queue/b]")
	f.press(first, "Save").Is(http.StatusConflict).Says("somebody else")

	f.press(f.Get("/apps/grid?page=2&skip=20"), "Save", "-send", "0-1").Says("1 app changed", "Destinations 21 to 22")
	wantEntry(t, n, "apps", "s0049", "send: [a]")
	f.Get("/apps/grid?to=nothing").Says("Nothing matches")
}

func TestALoadIsDraftedPreviewedMendedAndRunAgain(t *testing.T) {
	const clean, flawed = "station,time,temp\nA,2030-01-01 08:00,3.5\nB,2030-01-01 08:00,4.25\n", "station,time,temp\nA,2030-01-01 09:00,1.5\nB,2030-01-01 09:00,<i>\n"
	n, f := setUp(t, "")
	draft := f.Get(linkTo(t, f.Get("/loads").Says("No loads yet"), "/loads/draft"))
	f.press(draft, "Draft").Is(http.StatusBadRequest).Says("Choose a sample")
	f.press(draft, "Draft", "@big.csv", strings.Repeat("x", 4<<20+1)).Is(http.StatusRequestEntityTooLarge)
	f.press(draft, "Draft", "@hourly.csv", clean).Says("check them", "zone")
	editor := f.press(draft, "Draft", "@hourly.csv", clean, "zone", "Asia/Shanghai").Says("2 rows", "0 rejected", "2030-01-01T00:00:00Z 4.25")
	f.press(editor, "Preview", "text", "fields:\n  temp: {type: flaot}").Is(http.StatusBadRequest).Says("line 2", "flaot")
	f.press(editor, "Preview", "text", "fields: {temp: {type: float, scale: 10}}").Says("hourly.csv", "42.5")
	f.press(editor, "Preview", "@other.csv", flawed).Says("1 rejected", "Line 3", "B,2030-01-01 09:00,<i>").Lacks("<i>")

	form := f.press(f.press(editor, "Save").Says("hourly has been saved"), "Add", "queue", "surface").Is(http.StatusBadRequest).Says("needs key")
	f.press(form, "Add", "+key", "station", "+key", "time").Says("hourly has been added")
	deliver(t, n, "surface", "nine.csv", flawed)
	awaitPage(t, f.Browser, "/loads", "1 1 1 Load again")

	editor = awaitPage(t, f.Browser, "/loads/format?name=hourly", "nine.csv").Says("1 rejected")
	doc, _ := n.Exchange.Config()
	editor = f.press(editor, "Preview", "text", string(doc.Entry("formats", "hourly"))+"missing: [<i>]").Says("2 rows", "0 rejected")
	saved := f.press(editor, "Save").Says("load the earlier ones again")
	f.press(editor, "Save", "text", "fields: {station: {}, time: {}}").Is(http.StatusConflict).Says("somebody else")
	reload := f.Get(linkTo(t, saved, "/loads/reload"))
	f.press(reload, "Try it", "sender", "nobody").Says("nothing to load again")
	f.press(f.press(reload, "Try it").Says("1 row of the earlier run is removed"), "Load again").Says("2 rows loaded, and 0 rejected")

	deliver(t, n, "surface", "alien.csv", "quite,other\n1,2\n")
	awaitPage(t, f.Browser, "/loads/format?name=hourly", "alien.csv").Says("0 rows")
	chief := filler{portaltest.SignIn(t, n.Node, exchange.User{Name: "chief", Role: config.Administrator}), t}
	chief.Get("/loads/format?name=hourly").Says("No sample yet")
	chief.press(editor, "Preview").Says("may not read the bodies").Lacks("2030-01-01")
}

func TestAPreviewRunsNoProgram(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "decode"), []byte("#!/bin/sh\ntouch \"$0.ran\"\n"), 0o755))
	_, f := setUp(t, "", func(o *node.Options) { o.Commands = dir })
	editor := f.Get("/loads/format?name=toa5").Says("The built-in definition", "extends: toa5")
	f.press(editor, "Preview", "name", "own", "text", "{type: command, command: [decode], fields: {a: {}}}", "@x.bin", "x").Says("never does")
	if _, err := os.Stat(filepath.Join(dir, "decode.ran")); err == nil {
		t.Error("the program has run")
	}
}

func TestTheConfigurationIsReviewedAppliedAndRolledBack(t *testing.T) {
	n, f := setUp(t, `{queues: {a: {}}, apps: {erp: {}}, databases: {main: "postgres://u:hunter2@db/x"}}`)
	editor := f.Get("/configuration/edit").Lacks("hunter2")
	f.press(editor, "Check and compare").Says("nothing differs")
	f.press(editor, "Check and compare", "text", "queues:\n  a: {colour: red}").Is(http.StatusBadRequest).Says("line 2", "colour: red")
	review := f.press(editor, "Check and compare", "text", "queues:\n  a: {max_messages: 5}\n").Lacks("hunter2").
		Says("removes 2 entries: apps/erp, databases/main", "credentials", "+ a: {max_messages: 5}")
	wantEntry(t, n, "queues", "a", "{}")
	f.press(review, "Go on editing").Says("max_messages: 5")
	history := f.press(review, "Apply").Says("3 entries changed", "Version 2")
	f.press(review, "Apply").Is(http.StatusConflict).Says("somebody else", "max_messages: 5")
	f.press(history, "Compare").Says("From version 1 to 2", "- erp: {}").Lacks("hunter2")
	f.press(f.press(history, "Go back to this…").Says("+ erp: {}"), "Apply").Says("Went back to 1")

	added := f.press(f.Get("/configuration/entry?section=topics"), "Save", "name", "news").Says("news has been saved")
	f.press(f.press(added, "Remove…").Says("topics/news"), "Apply").Says("news has been removed")
	deliver(t, n, "a", "f", "x")
	f.press(f.Get("/configuration/entry?section=queues&name=a"), "Remove…").Is(http.StatusConflict).Says("still holds 1")
	f.Get("/configuration/download").Lacks("hunter2")
	f.Get("/configuration/entry?section=databases&name=main").Says("postgres://u:").Lacks("hunter2")
}

func TestUsersAreManagedAndTheAuditLogTellsOfIt(t *testing.T) {
	n, f := setUp(t, "")
	f.press(f.Get("/users"), "Add", "name", "Admin").Is(http.StatusConflict).Says("taken")
	link := shownOnce(f.press(f.Get("/users"), "Add", "name", "li", "role", "operator", "bodies", "yes"))
	li := portaltest.Visit(t, n.Node)
	li.Post(strings.TrimPrefix(link, li.URL)).Says("New password")
	li.Get("/logs").Is(http.StatusOK)
	li.Post("/users/user", "name", "li", "role", "administrator").Is(http.StatusForbidden)

	page := f.press(f.Get("/users/user?name=li"), "Save", "role", "viewer")
	if u, _ := n.Exchange.User("li"); u.Role != config.Viewer || !u.Bodies || u.Disabled {
		t.Errorf("li is %+v", u)
	}
	li.Get("/logs").Says("Sign in")
	f.press(page, "New profile").Says("dxp status --profile li.json")
	f.press(f.press(page, "Remove…").Says("profiles end at once"), "Remove").Says("li has been removed")

	f.Get("/audit?action=user").Says("admin portal 127.0.0.1", "user.change Done li role: viewer", "user.remove").Lacks("sign-in<", link)
	f.Get("/audit?outcome=refused").Says("li portal", "/users/user")
	verified := f.Get("/audit/verify").Says("is intact")
	head := shownOnce(verified)
	f.press(verified, "Verify", "head", head).Says("passes through")
	f.press(verified, "Verify", "head", "9"+head).Says("not intact")
	if lines := f.Get("/audit/download").HTML; !strings.Contains(lines, strings.Split(head, ":")[1]) {
		t.Errorf("the download lacks the head: %s", lines)
	}
	for range 60 {
		var err error
		n.Exchange.System().Record(&err, "test.note", "")
	}
	f.Get(linkTo(t, f.Get("/audit").Lacks("user.add"), "/audit?before")).Says("user.add")
}

func TestPublicationsAndBackupsAreAddedAndRun(t *testing.T) {
	n, f := setUp(t, "queues: {out: {}}")
	target := t.TempDir()
	form := f.Get(linkTo(t, f.Get("/publications").Says("No publications yet"), "/publications/new"))
	f.press(form, "Add", "name", "daily", "to", "gopher://x").Is(http.StatusBadRequest)
	f.press(form, "Add", "name", "daily", "to", "file://"+filepath.ToSlash(target), "schedule", "0 0 1 1 *").Says("daily has been added")
	deliver(t, n, "out", "bulletin.txt", "fair")
	f.press(awaitPage(t, f.Browser, "/publications", "Run now"), "Run now").Says("1 message handed")
	nodetest.Await(t, "it is delivered", func() bool {
		_, err := os.Stat(filepath.Join(target, "bulletin.txt"))
		return err == nil
	})

	f.press(f.Get("/backups").Says("No backup is scheduled"), "Add", "path", t.TempDir()).Says("nightly has been added")
	page := f.press(awaitPage(t, f.Browser, "/backups", "Done"), "Run now").Says("The backup is written", "2 Run now")
	_, err := backup.Verify(t.Context(), strings.NewReader(f.press(page, "Download one now").HTML), nil)
	must(t, err)
	chief := portaltest.SignIn(t, n.Node, exchange.User{Name: "chief", Role: config.Administrator})
	chief.Get("/backups").Lacks("Download one now")
	chief.Post("/backups/download").Is(http.StatusForbidden).Says("bodies")
}

func TestAGatewaysLogIsShownAndItsPortalOffersNoEdit(t *testing.T) {
	n, f := setUp(t, "gateways: {east: {}, west: {}}\nqueues: {q: {}}\napps: {s: {send: [q], gateways: [east]}}")
	g := n.StartGateway(t, "east", n, nettest.Link{})
	g.Exchange.Log.Info("a note", "on", "<b>east")
	n.Exchange.Log.Warn("a warning on the hub")
	f.Get("/logs?level=warn").Says("a warning on the hub").Lacks("configuration applied")
	awaitPage(t, f.Browser, "/logs?node=east&q=note", "a note on=<b>east").Lacks("<b>east", "on the hub")
	f.Get("/logs?node=west").Says("west", "No lines to show")
	f.press(f.Get("/apps/gateways?q=west"), "New profile").Says("dxp serve --parent west.json")

	local := portaltest.Admin(t, g.Node.Node)
	checkPages(t, crawl(t, local))
	local.Get("/apps/app?name=s").Says("change it there").Lacks("Save", "New profile")
	local.Post("/apps/app", "name", "s").Is(http.StatusForbidden)
}
