//go:build peers

package portal_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// chromium is a real browser without a screen. An error or a warning on its console fails the test.
type chromium struct {
	t    *testing.T
	ctx  context.Context
	site string
}

func startChromium(t *testing.T, site string) *chromium {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run scripts/peers install chromium", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1360, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("accept-lang", "en"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	ctx, end := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for m, err := range messages {
			// The browser also logs a page that is refused on purpose.
			if err == nil && m.Type != chromedp.ConsoleDebug && m.Type != chromedp.ConsoleInfo && !strings.Contains(m.Text, "status of 403") {
				t.Errorf("the console of %s says %s", m.URL, m)
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		closeTab()
		end()
		<-read
	})
	return &chromium{t, ctx, site}
}

func run[T any](c *chromium, action chromedp.Action[T]) T {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	c.check(err)
	return result
}

func (c *chromium) check(err error) {
	c.t.Helper()
	if err != nil {
		ctx, cancel := context.WithTimeout(c.ctx, 5*time.Second)
		defer cancel()
		text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location + ': ' + document.body.innerText"))
		c.t.Fatalf("%v\n%s", err, text)
	}
}

func (c *chromium) open(path string) {
	c.t.Helper()
	run(c, chromedp.Navigate(c.site+path))
}

// leave does something that leads to another page, and waits for that.
func (c *chromium) leave(action chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, 20*time.Second)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, action)
	c.check(err)
}

// press clicks the first link or button whose text starts so, in the page's main part if it has one.
func (c *chromium) press(text string) {
	c.t.Helper()
	c.leave(chromedp.Click(chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll("main :is(a, button)"), ...document.querySelectorAll("a, button")]
		.find((e) => (e.ariaLabel || e.textContent).trim().startsWith(%q))`, text))))
}

// fill types into the fields with some names, in place of what they hold.
func (c *chromium) fill(pairs ...string) {
	c.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		field := chromedp.CSS(fmt.Sprintf("main [name=%q]:not([type=hidden])", pairs[i]))
		run(c, chromedp.Evaluate[any](fmt.Sprintf("document.querySelector(%q).select?.()", field)))
		run(c, chromedp.SendKeys(field, pairs[i+1]))
	}
}

func (c *chromium) text() string {
	return run(c, chromedp.Evaluate[string]("document.querySelector('main').innerText"))
}

// sees waits for texts, which the page may get by refreshing itself.
func (c *chromium) sees(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		run(c, chromedp.Poll[bool](fmt.Sprintf("document.querySelector('main').innerText.includes(%q)", text), chromedp.WithPollingMutation(), chromedp.WithPollingTimeout(15*time.Second)))
	}
}
