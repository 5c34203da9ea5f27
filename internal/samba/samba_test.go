package samba

import (
	"strings"
	"testing"

	"dxp/internal/config"
)

func TestOnlyTheFoldersOfAppsAreShared(t *testing.T) {
	text, err := Shares(map[string]config.Folder{
		"气象 in":   {Path: "/srv/in #1", App: "station 1", To: "q"},
		"private": {Path: "/srv/private", To: "q"},
	}, "dxp")
	const want = "\n[气象 in]\n\tpath = /srv/in #1\n\tvalid users = \"station 1\"\n\tforce user = dxp\n"
	if err != nil || !strings.Contains(text, want) || strings.Contains(text, "private") {
		t.Errorf("got %v and %s", err, text)
	}
}

func TestWhatSambaWouldReadAsMoreThanText(t *testing.T) {
	for _, c := range [][3]string{
		{"a]", "/srv", "app"}, {"Global", "/srv", "app"}, {"ho mes", "/srv", "app"}, {"IN", "/srv", "app"}, {"%U", "/srv", "app"},
		{strings.Repeat("a", 81), "/srv", "app"},
		{"a", "/srv\nguest ok = yes", "app"}, {"a", `/srv\`, "app"}, {"a", "/srv/%U", "app"}, {"a", "/srv/a  b", "app"},
		{"a", "/srv", "@users"}, {"a", "/srv", `a" "root`}, {"a", "/srv", "%S"},
	} {
		text, err := Shares(map[string]config.Folder{"in": {Path: "/in", App: "app"}, c[0]: {Path: c[1], App: c[2]}}, "")
		if err == nil {
			t.Errorf("%q gave %s", c, text)
		}
	}
}
