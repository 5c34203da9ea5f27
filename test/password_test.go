package test

import (
	"slices"
	"strings"
	"testing"
)

func TestAPasswordIsImportedFromStdinAndNeverShown(t *testing.T) {
	t.Parallel()
	h := startHub(t, "apps: {partner: {}}")
	const password = "tide table 7"
	equal(t, h.dxp("key", "partner", "--password").input(password+"\r\n").ok(), "")
	h.dxp("key", "partner", "--password").input("\n").fails("first line of stdin")
	h.restart()
	list := h.credentials("partner")
	equal(t, len(list), 1)
	equal(t, list[0].Kind, "password")
	equal(t, strings.Contains(h.dxp("export").ok()+h.dxp("audit").ok(), password), false)
	h.dxp("revoke", "partner", list[0].ID).ok()
	equal(t, slices.Contains(h.credentials("partner"), list[0]), false)
}
