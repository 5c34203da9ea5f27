//go:build peers && screenshots

package portal_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"dxp/internal/config"
	"dxp/internal/portal/portaltest"
)

// TestScreenshots writes pictures of every page into DXP_SHOTS, or of those whose names match DXP_SHOTS_ONLY.
func TestScreenshots(t *testing.T) {
	dir, only := cmp.Or(os.Getenv("DXP_SHOTS"), filepath.Join(os.TempDir(), "dxp-shots")), regexp.MustCompile(os.Getenv("DXP_SHOTS_ONLY"))
	must(t, os.MkdirAll(dir, 0o755))
	d := startDemo(t, 72, 26)
	b := portaltest.Admin(t, d.Node.Node)
	pages := map[string]string{"rates": "/board?by=day", "timeline": linkTo(t, b.Get("/failures/rows"), "/trace?q=")}
	for _, address := range slices.Sorted(maps.Keys(crawl(t, b))) {
		path, _, _ := strings.Cut(address[1:], "?")
		name := cmp.Or(strings.ReplaceAll(path, "/", "-"), "overview")
		pages[name] = cmp.Or(pages[name], address)
	}
	c := startChromium(t, b.URL)
	shoot := func(name, address, look string) {
		if name += "." + look; only.MatchString(name) {
			c.open(address)
			if run(c, chromedp.Evaluate[bool]("document.documentElement.scrollWidth > document.documentElement.clientWidth")) {
				t.Errorf("%s is wider than its window", name)
			}
			must(t, os.WriteFile(filepath.Join(dir, name+".png"), run(c, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	for _, language := range []string{"en", "zh-Hans"} {
		for _, theme := range []string{"light", "dark"} {
			for screen, width := range map[string]int64{"wide": 1360, "phone": 390} {
				look := language[:2] + "." + theme + "." + screen
				run(c, chromedp.EmulateViewport(width, 850))
				if !slices.ContainsFunc(slices.Collect(maps.Keys(pages)), func(name string) bool { return only.MatchString(name + "." + look) }) {
					continue
				}
				c.open("/sign-in")
				run(c, chromedp.Evaluate[any](fmt.Sprintf("document.cookie = 'dxp_language=%s', document.cookie = 'dxp_theme=%s'", language, theme)))
				shoot("sign-in", "/sign-in", look)
				link, err := d.Users.NewLink(d.Exchange.System(), config.Admin)
				must(t, err)
				c.open(link)
				c.leave(chromedp.Click(chromedp.CSS("main button")))
				for name, address := range pages {
					shoot(name, address, look)
				}
				c.leave(chromedp.Click(chromedp.CSS(".who button")))
			}
		}
	}
}
