package users_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/backup"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/vault"
)

// fillAPart returns the file of the first sealed part.
func fillAPart(t *testing.T, x *exchange.Exchange) string {
	for i := range audit.PartSize {
		var err error
		x.System().Record(&err, "test.note", fmt.Sprint("plain-", i))
		must(t, err)
	}
	part := filepath.Join(x.Dir, "audit", "000000000001.jsonl")
	nodetest.Await(t, "a part is sealed", func() bool { return x.Stored("audit/1") == nil })
	return part
}

func TestTheAuditLogIsEncryptedBackedUpAndVerifiedOffline(t *testing.T) {
	t.Parallel()
	key := vault.New([vault.KeySize]byte{1})
	r := start(t, "", func(o *node.Options) { o.Vault = key })
	if bytes.Contains(got(os.ReadFile(fillAPart(t, r.Exchange)))(t), []byte("plain-")) {
		t.Error("a part is not encrypted")
	}
	var saved bytes.Buffer
	must(t, r.Backup.Give(t.Context(), r.admin(), &saved))
	head := got(r.admin().VerifyAudit(t.Context()))(t)
	refused(t, failure(exchange.VerifyAuditIn(t.Context(), r.Options.Options)), fault.Conflict, "is using")
	r.Stop()
	equal(t, got(exchange.VerifyAuditIn(t.Context(), r.Options.Options))(t), head)
	r.Restart(t)

	restored := exchange.Options{Dir: filepath.Join(t.TempDir(), "data")}
	refused(t, failure(exchange.VerifyAuditIn(t.Context(), restored)), fault.NotFound, "not the data folder")
	got(backup.Restore(t.Context(), &saved, key, backup.Target{Dir: restored.Dir}))(t)
	equal(t, got(exchange.VerifyAuditIn(t.Context(), restored, head))(t), head)
	part := filepath.Join(restored.Dir, "audit", "000000000001.jsonl")
	must(t, os.WriteFile(part, bytes.Replace(got(os.ReadFile(part))(t), []byte("plain-7"), []byte("plain-8"), 1), 0o600))
	refused(t, failure(exchange.VerifyAuditIn(t.Context(), restored)), fault.Damaged, "has been changed")
}

func TestATakeoverKeepsSignInsTheAuditLogAndTheHistory(t *testing.T) {
	t.Parallel()
	c := nodetest.StartCluster(t, "queues: {q: {}}")
	first, n := c.Active()
	must(t, n.Exchange.System().AddUser(exchange.User{Name: "li", Role: config.Viewer}))
	token := got(n.Users.SignInByLink(codeOf(t, got(n.Users.NewLink(n.Exchange.System(), "li"))(t)), here))(t)
	got(n.Exchange.System().Edit(exchange.EditOptions{}, config.Edit{Section: "queues", Name: "q"}))(t)
	fillAPart(t, n.Exchange)
	head := got(n.Exchange.System().VerifyAudit(t.Context()))(t)
	nodetest.Await(t, "a standby can take over", func() bool { return failure(first.SwitchFor(n.Exchange.System(), "")) == nil })
	nodetest.Await(t, "it has", func() bool {
		active, next := c.Active()
		n = next
		return active != first
	})
	li := got(n.Users.Resume(token, here))(t)
	got(n.Exchange.System().VerifyAudit(t.Context(), head))(t)
	equal(t, entries(t, n.Exchange, audit.Filter{Action: "cluster.switch"})[0].Outcome, audit.Done)
	doc, version, err := li.Configuration()
	equal(t, []any{len(doc.Queues), version, err}, []any{0, 2, nil})
}
