//go:build peers

package portal_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/message"
)

const hourlyFormat = `type: csv
fields:
  station: {from: STATION}
  time: {from: TIME, type: time, zone: UTC}
  temp: {from: TEMP, type: float%s}
`

func TestAnOperatorsDay(t *testing.T) {
	const password = "a long enough password"
	var ahead atomic.Int64
	var welcome string
	n := nodetest.Start(t, `databases: {main: "sqlite:observations.db"}`, func(o *node.Options) {
		// The day starts at half past, so that no slot falls due before the test says so.
		ahead.Store(int64(time.Until(time.Now().Truncate(time.Hour).Add(90 * time.Minute))))
		o.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
		o.Trace, o.Welcome = true, func(link string) { welcome = link }
	})
	c := startChromium(t, n.Admin.URLs[0])

	t.Log("sign in by the first link, and then by password and keyboard alone")
	c.open(strings.TrimPrefix(welcome, c.site))
	c.press("Sign in")
	c.fill("password", password, "repeated", password)
	c.press("Set the password")
	c.press("Sign out")
	c.fill("name", "admin", "password", password)
	c.leave(chromedp.KeyEvent(kb.Enter))
	c.sees("First steps")
	run(c, chromedp.KeyEvent(kb.Tab+kb.Enter))
	run(c, chromedp.Poll[bool]("document.activeElement.id === 'main'"))

	t.Log("add a queue, two stations and a load")
	c.press("Add a queue")
	c.fill("name", "surface")
	c.press("Add")
	c.sees("surface has been added")
	station := addStation(c, "station-54511")
	addStation(c, "station-54401")
	addLoad(c)
	c.press("Arrival board")
	c.sees("station-54511", "station-54401")

	t.Log("see a file arrive, on a page that refreshes itself")
	ahead.Add(int64(32 * time.Minute))
	slot := n.Exchange.Now().UTC().Truncate(time.Hour)
	name, rows := "54511_"+slot.Format("2006010215")+".csv", fmt.Sprintf("STATION,TIME,TEMP\nA,%s,3.5\nB,%[1]s,n/a\n", slot.Format(time.DateTime))
	_, err := nodetest.Dial(t, station).Send(t.Context(), "surface", &message.Message{Body: []byte(rows), File: &message.File{Name: name, Size: int64(len(rows))}})
	must(t, err)
	c.sees("100%")

	t.Log("find it in the trace")
	c.leave(chromedp.SendKeys(chromedp.CSS("[role=search] input"), name+kb.Enter))
	c.sees("station-54511 → queue/surface", "observations · 1 row", "1 rejected")

	t.Log("mend the format, and load the file again")
	c.press("1 rejected")
	c.sees("Line 3", `"n/a" is not a number`)
	c.press("Mend the format")
	saveFormat(c, ", missing: [n/a]")
	c.press("Rejected rows")
	run(c, chromedp.Click(chromedp.CSS("[data-all]")))
	c.press("Load the ticked again")
	c.sees("1 row of the earlier run is removed", "2 rows are loaded")
	c.press("Load again")
	c.sees("2 rows loaded, and 0 rejected", "No rejected rows")

	t.Log("see the other station's alert, and acknowledge it")
	ahead.Add(int64(15 * time.Minute))
	n.Alerts.Check(t.Context())
	c.press("Overview")
	c.press("station-54401 has sent nothing")
	run(c, chromedp.WaitVisible(chromedp.CSS(".slots .cell.bad")))
	c.press("Alerts")
	run(c, chromedp.Click(chromedp.CSS("[data-all]")))
	c.press("Acknowledge the ticked")
	c.sees("Being seen to")

	t.Log("be refused as a viewer")
	must(t, n.Exchange.System().AddUser(exchange.User{Name: "guest", Role: config.Viewer}))
	must(t, n.Users.SetPassword(t.Context(), n.Exchange.System(), "guest", password))
	c.press("Sign out")
	c.open("/queues/browse?name=surface")
	c.fill("name", "guest", "password", password)
	c.press("Sign in")
	if c.sees("Nothing is waiting"); strings.Contains(c.text(), "Pause") {
		t.Error("a viewer is offered to pause a queue")
	}
	c.open("/queues/send")
	c.sees("Your role, Viewer, does not allow this")
	c.press("中文")
	c.sees("无权执行此操作")
}

// addStation also has the station expected every hour, as its form does by default.
func addStation(c *chromium, name string) (profile client.Profile) {
	c.press("Apps")
	c.press("Add a station")
	c.fill("name", name, "queue", "surface")
	c.press("Add")
	must(c.t, json.Unmarshal([]byte(run(c, chromedp.Text(chromedp.ID("credential")))), &profile))
	c.press("Continue")
	return profile
}

func addLoad(c *chromium) {
	sample := filepath.Join(c.t.TempDir(), "hourly.csv")
	must(c.t, os.WriteFile(sample, []byte("STATION,TIME,TEMP\nA,2026-03-01 08:00:00,1.5\n"), 0o600))
	c.open("/loads/draft")
	run(c, chromedp.SetUploadFiles(chromedp.CSS("[name=sample]"), []string{sample}))
	c.press("Draft")
	c.sees("1 row")
	saveFormat(c, "")
	c.fill("name", "surface", "queue", "surface", "table", "observations")
	run(c, chromedp.Evaluate[any](`document.querySelectorAll("[name=key]").forEach((box) => { box.checked = box.value !== "temp" })`))
	c.press("Add")
	c.sees("observations")
}

func saveFormat(c *chromium, more string) {
	run(c, chromedp.SetValue(chromedp.CSS("[name=text]"), fmt.Sprintf(hourlyFormat, more)))
	c.press("Preview")
	c.sees("0 rejected")
	c.press("Save")
	c.sees("has been saved")
}
