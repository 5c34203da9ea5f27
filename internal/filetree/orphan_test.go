package filetree

import (
	"fmt"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
)

func TestANewAccountHasNoneOfTheFilesOfARemovedOne(t *testing.T) {
	r := newRig(t, "")
	with := fmt.Sprintf(configuration, "")
	removeAlice := func() error {
		_, err := r.x.System().Apply(r.ctx, config.Source{Path: "/dxp.yaml", Text: []byte(strings.Replace(with, "alice:", "carol:", 1))}, exchange.ApplyOptions{Prune: true})
		return err
	}
	r.put("/home/private", "alice's")
	r.put("/send/in/draft.part", "alice's")
	if err := removeAlice(); fault.CodeOf(err) != fault.Conflict || !strings.Contains(err.Error(), `"/home/private"`) {
		t.Fatalf("removing an app with files gave %v", err)
	}

	must(t, r.Remove(r.ctx, "/home/private"))
	open := r.begin("/home/open", replace, "alice's")
	must(t, removeAlice())
	r.apply(with)
	r.View = r.login("alice")
	if open.Close() == nil {
		t.Error("the removed account's upload has ended well")
	}
	for range 2 {
		if files := r.list("/home") + r.list("/send/in"); files != "" {
			t.Errorf("the new account has %s", files)
		}
		r.restart()
	}
}
