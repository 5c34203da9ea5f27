package ftp_test

import (
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func TestAnImportedPasswordOpensOnlyTheFileDoors(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, "gateways: {east: {}}\napps: {old: {gateways: [east]}, far: {from: [192.0.2.0/24]}}", nodetest.With("ftp", "sftp"))
	r, admin := &rig{hub, t}, pb.NewCredentialsClient(hub.Client(t).Conn())
	give := func(name, password string) error {
		_, err := admin.ImportPassword(t.Context(), &pb.ImportPasswordRequest{Order: &pb.NewProfileRequest{Name: name}, Password: []byte(password)})
		return wire.FromStatus(err)
	}
	try := func(at *rig, name, password string, code int) (*peer, string) {
		p := at.greeted()
		p.do(331, "USER "+name)
		return p, p.do(code, "PASS "+password)
	}
	const inGBK = "\xc6\xf8 1"
	must(t, give("old", inGBK))
	open, _ := try(r, "old", inGBK, 230)
	r.greeted().login("old") // a secret still works

	east := hub.StartGateway(t, "east", hub, nettest.Link{}, nodetest.With("ftp"))
	nodetest.Await(t, "the gateway has the password", func() bool {
		list, _ := east.Exchange.System().Credentials("old")
		return len(list) > 0
	})
	try(&rig{east.Node, t}, "old", inGBK, 230)

	conn, err := ssh.Dial("tcp", hub.Addresses["sftp"], &ssh.ClientConfig{User: "old", Auth: []ssh.AuthMethod{ssh.Password(inGBK)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	must(t, err)
	must(t, conn.Close())
	_, err = hub.Exchange.Login("old", inGBK) // as every other endpoint does
	equal(t, fault.CodeOf(err), fault.Unauthenticated)

	must(t, give("old", "next"))
	open.expectEnd()
	try(r, "old", inGBK, 530)
	must(t, hub.Exchange.System().ImportPassword(t.Context(), "old", "last", exchange.Terms{Overlap: time.Hour}))
	try(r, "old", "next", 230)
	try(r, "old", "last", 230)

	must(t, give("far", "right"))
	_, right := try(r, "far", "right", 530)
	_, wrong := try(r, "far", "wrong", 530)
	equal(t, right, wrong)

	for name, password := range map[string]string{"admin": "a", "east": "a", "old": ""} {
		equal(t, fault.CodeOf(give(name, password)), fault.Invalid)
	}
	equal(t, fault.CodeOf(hub.Exchange.As("old").ImportPassword(t.Context(), "old", "mine", exchange.Terms{})), fault.Forbidden)
}
