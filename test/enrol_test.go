package test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dxp/client"
	"dxp/message"
)

const stationTemplate = `
gateways: {east: {}, valley: {parent: east}}
queues: {surface: {}}
apps: {station: {send: [surface]}, other: {}}
`

type credential struct{ Name, ID, Kind, State string }

func (h *hub) credentials(account string) []credential {
	h.t.Helper()
	return decode[[]credential](h.t, h.dxp("keys", account, "--json").ok())
}

func TestAHundredStationsAreEnrolledFromOneList(t *testing.T) {
	t.Parallel()
	h := startHub(t, stationTemplate, "--tls")
	list := "\ufeffStation;Place;From\r\n" // as a spreadsheet saves it
	for i := range 100 {
		list += fmt.Sprintf("%d;\"Hill; north\";127.0.0.0/8\r\n", 54500+i)
	}
	issue := []string{"token", "--list", h.write("stations.csv", list), "--like", "station", "--prefix", "s", "--out", "tokens"}
	tokens := lines(h.dxp(issue...).ok())
	equal(t, len(tokens), 100)
	h.restart()

	h.dxp("enrol", tokens[0]).ok()
	h.dxp("send", "surface", "first", "--profile", "s54500.json").ok()
	h.dxp("enrol", tokens[0], "--out", "again.json").fails("has been used", "dxp token")
	left, err := filepath.Glob(h.path("again*"))
	must(t, err)
	equal(t, len(left), 0)
	for _, path := range tokens[1:] {
		profile, err := client.Enrol(h.context(), h.read(path), h.path(path+".json"))
		must(t, err)
		c, err := client.Dial(profile)
		must(t, err)
		_, err = c.Send(h.context(), "surface", &message.Message{Body: []byte("x")})
		must(t, errors.Join(err, c.Close()))
	}
	equal(t, h.queue("surface").Messages, 100)

	h.write("stations.csv", list+"54600;;192.0.2.7\r\n")
	added := lines(h.dxp(issue...).ok())
	equal(t, len(added), 1)
	h.dxp("enrol", added[0]).fails("may not connect from 127.0.0.1")
	h.dxp("token", "--list", h.write("slip.txt", "new\nother\n"), "--like", "station", "--out", "tokens").fails("other", "not like station")
	h.dxp("keys", "new").fails("there is no app")
}

func TestCredentialsAreListedRotatedAndRevokedByCommands(t *testing.T) {
	t.Parallel()
	h := startHub(t, stationTemplate, "--tls")
	works := func(profile string) command { return h.dxp("send", "surface", "x", "--profile", profile) }
	old := h.key("station")
	fresh := h.key("station", "--overlap", "72h")
	h.dxp("enrol", "-").input(h.dxp("token", "station").ok()).ok()
	all := h.credentials("station")
	var got []string
	for _, c := range all {
		got = append(got, c.Kind+" "+c.State)
	}
	equal(t, strings.Join(got, ", "), "secret retiring, secret valid, certificate valid")

	works(old).ok()
	h.dxp("revoke", "station", all[0].ID).ok()
	works(old).fails("dxp key")
	for _, profile := range []string{fresh, "station.json"} {
		works(profile).ok()
		h.dxp("revoke", "--file", profile).ok()
		works(profile).fails("does not know")
	}
	h.dxp("revoke", "station", all[0].ID).fails("dxp keys")

	profile, warning := h.dxp("key", "valley").exits(0)
	contains(t, profile, `"valley"`)
	contains(t, warning, "east has not told its address", "--address")
}
