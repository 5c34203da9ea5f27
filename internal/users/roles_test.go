package users_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nodetest"
	"dxp/internal/wire"
	"dxp/message"
	pb "dxp/proto/dxp/v1"
)

const (
	view       = exchange.View
	operate    = exchange.Operate
	administer = exchange.Administer
	bodies     = exchange.ReadBodies

	someID = "ID" // in a path, stands for a message's id
)

// operations has every operation once, by both doors that have it, and what it needs.
var operations = []struct {
	rest, rpc string
	needs     exchange.Right
	action    string // in the audit log
}{
	{"GET /v1/config", "Admin/Export", view, ""},
	{"GET /v1/config/versions", "Versions/List", view, ""},
	{"GET /v1/config/diff", "Versions/Diff", view, ""},
	{"GET /v1/dead", "Admin/ListDead", view, ""},
	{"GET /v1/files", "Admin/ListFiles", view, ""},
	{"GET /v1/rejects", "Admin/ListRejects", view, ""},
	{"GET /v1/agents", "Agents/ListAgents", view, ""},
	{"", "Network/Routes", view, ""},

	{"GET /v1/browse/queue/q", "", bodies, ""},
	{"GET /v1/messages/ID/body?queue=q", "", bodies, ""},
	{"GET /v1/files/ID", "Admin/GetFile", bodies, ""},
	{"GET /v1/rejects/export", "", bodies, ""},
	{"GET /v1/rejects?reason=x", "", bodies, ""},

	{"POST /v1/send/queue/q", "", operate, ""},
	{"POST /v1/send/temp-queue/x", "", operate, ""},
	{"POST /v1/receive/queue/q", "", operate | bodies, ""},
	{"POST /v1/queues/q/pause", "", operate, "queue.pause"},
	{"POST /v1/queues/q/resume", "Admin/Pause", operate, "queue.resume"},
	{"POST /v1/queues/q/move?to=other", "Admin/Move", operate, "queue.move"},
	{"POST /v1/queues/q/purge", "Admin/Purge", operate, "queue.purge"},
	{"POST /v1/dead/retry?all", "Admin/RetryDead", operate, "dead.retry"},
	{"POST /v1/dead/drop?all", "Admin/DropDead", operate, "dead.drop"},
	{"POST /v1/reload?queue=q", "Loads/Reload", operate, "load.reload"},
	{"POST /v1/publications/p/run", "Publications/Run", operate, "publication.run"},
	{"POST /v1/agents/erp/resend", "Agents/AskResend", operate, "agent.resend"},
	{"POST /v1/agents/erp/forget", "Agents/ForgetAgents", operate, "agent.forget"},
	{"", "Network/Log", operate, ""},

	{"POST /v1/config", "Admin/Apply", administer, ""},
	{"POST /v1/config/rollback?to=99", "Versions/RollBack", administer, "config.rollback"},
	{"PUT /v1/config/queues/new", "", administer, "config.edit"},
	{"DELETE /v1/config/queues/new", "", administer, "config.edit"},
	{"POST /v1/keys/erp", "Admin/NewProfile", administer, "key.issue"},
	{"POST /v1/certificates/erp", "Admin/NewCertificate", administer, "key.issue"},
	{"GET /v1/users", "Users/List", administer, ""},
	{"POST /v1/users/wu?role=viewer", "Users/Add", administer, "user.add"},
	{"PATCH /v1/users/wu?bodies", "Users/Change", administer, "user.change"},
	{"POST /v1/users/wu/link", "Users/NewLink", administer, "user.link"},
	{"", "Users/SetPassword", administer, "user.password"},
	{"DELETE /v1/users/wu", "Users/Remove", administer, "user.remove"},
	{"GET /v1/audit", "Audit/Search", administer, ""},
	{"GET /v1/audit/verify", "Audit/Verify", administer, ""},
	{"", "Audit/Export", administer, ""},
	{"", "Backups/Take", administer | bodies, "backup.take"},
}

func forbiddenByREST(t *testing.T, profile client.Profile, line string) bool {
	method, path, _ := strings.Cut(line, " ")
	request := got(http.NewRequestWithContext(t.Context(), method, profile.URLs[0]+path, nil))(t)
	request.SetBasicAuth(profile.Name, profile.Secret)
	response := got(http.DefaultClient.Do(request))(t)
	must(t, response.Body.Close())
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusInternalServerError {
		t.Fatalf("%s answers %s", line, response.Status)
	}
	return response.StatusCode == http.StatusForbidden
}

// forbiddenByRPC sends an empty request.
func forbiddenByRPC(t *testing.T, c *client.Client, method string) bool {
	got(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName("dxp.v1." + strings.Replace(method, "/", ".", 1))))(t)
	stream := got(c.Conn().NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/dxp.v1."+method))(t)
	err := stream.SendMsg(&pb.Done{})
	for err == nil {
		err = stream.RecvMsg(&pb.Done{})
	}
	return !errors.Is(err, io.EOF) && fault.CodeOf(wire.FromStatus(err)) == fault.Forbidden
}

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	t.Parallel()
	for _, u := range []struct {
		role   config.Role
		bodies bool
		has    exchange.Right
	}{
		{"", false, 0}, // an app
		{config.Viewer, false, view}, {config.Viewer, true, view | bodies},
		{config.Operator, false, view | operate}, {config.Operator, true, view | operate | bodies},
		{config.Administrator, false, view | operate | administer}, {config.Administrator, true, view | operate | administer | bodies},
	} {
		t.Run(fmt.Sprint(u.role, u.bodies), func(t *testing.T) {
			t.Parallel()
			r, name := start(t, "queues: {q: {}, other: {}}\napps: {erp: {}}"), "erp"
			if u.role != "" {
				name = "li"
				must(t, r.admin().AddUser(exchange.User{Name: name, Role: u.role, Bodies: u.bodies}))
			}
			profile := r.Profile(t, name)
			c := nodetest.Dial(t, profile)
			id := got(r.admin().Send(t.Context(), "q", &message.Message{Body: []byte("x")}))(t)
			for _, op := range operations {
				lacks := op.needs&^u.has != 0
				for door, call := range map[string]string{"rest": op.rest, "rpc": op.rpc} {
					if call == "" || u.role == "" && strings.Contains(call, "temp-queue") { // any app may answer to one
						continue
					}
					before := entries(t, r.Exchange, audit.Filter{Limit: 1})[0].Seq
					if door == "rest" && forbiddenByREST(t, profile, strings.Replace(call, someID, id.String(), 1)) != lacks || door == "rpc" && forbiddenByRPC(t, c, call) != lacks {
						t.Errorf("%s: refused should be %v", call, lacks)
					}
					if op.action == "" || u.role == "" {
						continue
					}
					e := append(entries(t, r.Exchange, audit.Filter{Action: op.action, Limit: 1}), audit.Entry{})[0]
					if e.Seq <= before || e.Who != name || e.Door != door || !strings.HasPrefix(e.From, "127.0.0.1") || (e.Outcome == audit.Refused) != lacks {
						t.Errorf("%s is recorded as %+v", call, e)
					}
				}
			}
		})
	}
}

func TestAUsersKeyFollowsTheUser(t *testing.T) {
	t.Parallel()
	r := start(t, "queues: {q: {}}")
	must(t, r.admin().AddUser(exchange.User{Name: "li", Role: config.Operator, Bodies: true}))
	profile := r.Profile(t, "li")
	li := got(r.Exchange.Login("li", profile.Secret))(t)
	consumer := got(li.Consume("q"))(t)
	must(t, r.admin().ChangeUser("li", exchange.UserChange{Bodies: new(false)}))
	refused(t, failure(consumer.Next(t.Context())), fault.Forbidden, "bodies")

	got(li.Send(t.Context(), "q", &message.Message{Body: []byte("private")}))(t)
	var seen []any
	must(t, li.Peek("q", got(li.Following("q", 0, 9))(t), func(_ uint64, m *message.Message) { seen = append(seen, m.Sender, string(m.Body), m.Size()) }))
	equal(t, seen, []any{"li", "", 7})

	must(t, r.admin().ChangeUser("li", exchange.UserChange{Disabled: new(true)}))
	refused(t, failure(li.Status()), fault.Unauthenticated, "")
	must(t, r.admin().ChangeUser("li", exchange.UserChange{Disabled: new(false)}))
	equal(t, len(got(li.Status())(t).Queues), 1)
	must(t, r.admin().RemoveUser("li"))
	must(t, r.admin().AddUser(exchange.User{Name: "li", Role: config.Administrator}))
	refused(t, failure(li.Status()), fault.Unauthenticated, "")
}
