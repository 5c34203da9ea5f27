package users_test

import (
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/expect"
	"dxp/internal/node"
	"dxp/internal/nodetest"
)

const (
	here     = "192.0.2.1:4000" // only ever a text
	password = "correct horse battery"
)

// rig is a node with a clock that the test can move on.
type rig struct {
	*nodetest.Node
	t     *testing.T
	ahead *atomic.Int64
}

func start(t *testing.T, yaml string, adjust ...func(*node.Options)) rig {
	ahead := &atomic.Int64{}
	return rig{nodetest.Start(t, yaml, append(adjust, func(options *node.Options) {
		options.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	})...), t, ahead}
}

func (r rig) advance(d time.Duration) { r.ahead.Add(int64(d)) }

func (r rig) admin() *exchange.Session { return r.Exchange.System() }

func (r rig) add(name string, role config.Role) {
	r.t.Helper()
	must(r.t, r.admin().AddUser(exchange.User{Name: name, Role: role}))
	must(r.t, r.Users.SetPassword(r.t.Context(), r.admin(), name, password))
}

func (r rig) signIn(name string) string {
	r.t.Helper()
	return got(r.Users.SignIn(r.t.Context(), name, password, here))(r.t)
}

// who describes the user of a token, or says that it has none.
func (r rig) who(token string) string {
	session, err := r.Users.Resume(token, here)
	if err != nil {
		return "nobody"
	}
	u, _ := session.User()
	return fmt.Sprint(u.Name, " ", u.Role, " ", u.Bodies)
}

func entries(t *testing.T, x *exchange.Exchange, filter audit.Filter) (all []audit.Entry) {
	t.Helper()
	must(t, x.System().SearchAudit(t.Context(), filter, func(e audit.Entry) error {
		all = append(all, e)
		return nil
	}))
	return all
}

func codeOf(t *testing.T, link string) string {
	return got(url.Parse(link))(t).Query().Get("code")
}

var must = expect.NoError

func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

var refused = expect.Refusal

func equal(t *testing.T, have, want any) {
	t.Helper()
	if fmt.Sprint(have) != fmt.Sprint(want) {
		t.Fatalf("got %v, want %v", have, want)
	}
}
