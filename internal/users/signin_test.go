package users_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/users"
)

func TestTheFirstStartOffersALink(t *testing.T) {
	t.Parallel()
	var links []string
	r := start(t, "", func(o *node.Options) { o.Welcome = func(link string) { links = append(links, link) } })
	for _, guess := range []string{"", "admin", r.Admin.Secret} {
		refused(t, failure(r.Users.SignIn(t.Context(), "admin", guess, here)), fault.Unauthenticated, "wrong")
	}
	r.Restart(t)
	refused(t, failure(r.Users.SignInByLink(codeOf(t, links[0]), here)), fault.Unauthenticated, "dxp user link")
	code := codeOf(t, links[1])
	equal(t, r.who(code), "nobody")

	var tokens sync.Map
	var winners atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if token, err := r.Users.SignInByLink(code, here); err == nil {
				winners.Add(1)
				tokens.Store("token", token)
			}
		})
	}
	racers.Wait()
	equal(t, winners.Load(), 1)
	token, _ := tokens.Load("token")
	refused(t, failure(r.Users.SignInByLink(token.(string), here)), fault.Unauthenticated, "link")
	refused(t, failure(r.Users.ChangePassword(t.Context(), token.(string), here, "", "short")), fault.Invalid, "10 to 256")
	equal(t, r.who(got(r.Users.ChangePassword(t.Context(), token.(string), here, "", password))(t)), "admin administrator true")
	r.Restart(t)
	equal(t, len(links), 2)

	link := got(r.Users.NewLink(r.admin(), "admin"))(t)
	r.advance(users.LinkLife)
	refused(t, failure(r.Users.SignInByLink(codeOf(t, link), here)), fault.Unauthenticated, "expired")
}

func TestALinkResetsAPasswordOnlyAtFirst(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.add("li", config.Viewer)
	token := got(r.Users.SignInByLink(codeOf(t, got(r.Users.NewLink(r.admin(), "li"))(t)), here))(t)
	equal(t, r.Users.NeedsCurrent(token), false)
	r.advance(time.Hour)
	refused(t, failure(r.Users.ChangePassword(t.Context(), token, here, "a guess", "another password")), fault.Unauthenticated, "wrong")
	got(r.Users.ChangePassword(t.Context(), token, here, password, "ｆｕｌｌ width 密码"))(t)
	got(r.Users.SignIn(t.Context(), "li", "full width 密码", here))(t)
}

func TestWhatEndsASignIn(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	for name, end := range map[string]func(name, token string) error{
		"out":      func(_, token string) error { return r.Users.SignOut(token, here) },
		"password": func(name, _ string) error { return r.Users.SetPassword(t.Context(), r.admin(), name, password) },
		"role": func(name, _ string) error {
			return r.admin().ChangeUser(name, exchange.UserChange{Role: config.Administrator})
		},
		"bodies": func(name, _ string) error { return r.admin().ChangeUser(name, exchange.UserChange{Bodies: new(true)}) },
		"disabled": func(name, _ string) error {
			return r.admin().ChangeUser(name, exchange.UserChange{Disabled: new(true)})
		},
		"replaced": func(name, _ string) error {
			must(t, r.admin().RemoveUser(name))
			return r.admin().AddUser(exchange.User{Name: name, Role: config.Operator})
		},
	} {
		r.add(name, config.Operator)
		token := r.signIn(name)
		r.Restart(t)
		open := got(r.Users.Resume(token, here))(t)
		must(t, open.Require(exchange.Operate))
		must(t, end(name, token))
		refused(t, open.Require(exchange.View), fault.Unauthenticated, "")
		r.Restart(t)
		equal(t, r.who(token), "nobody")
	}
	refused(t, failure(r.Users.SignIn(t.Context(), "disabled", password, here)), fault.Forbidden, "disabled")
}

func TestASignInExpires(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.add("li", config.Viewer)
	busy, watching := r.signIn("li"), r.signIn("li")
	for hours := 1; hours <= 12; hours++ {
		r.advance(time.Hour)
		if hours == 5 {
			r.Restart(t)
		}
		_, err := r.Users.Peek(watching, here)
		equal(t, []bool{r.who(busy) != "nobody", err == nil}, []bool{hours < 12, hours < 2})
	}
	r.signIn("li")
	equal(t, len(r.Exchange.StoredUnder("sign-in/")), 1)
}

func TestGuessingIsSlowed(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.add("li", config.Viewer)
	stopped := time.Now()
	r.Options.Now = func() time.Time { return stopped.Add(time.Duration(r.ahead.Load())) }
	r.Restart(t)
	try := func(name, guess, from string) error { return failure(r.Users.SignIn(t.Context(), name, guess, from)) }
	for port := range 5 {
		refused(t, try("li", "a wrong guess", fmt.Sprint("192.0.2.1:", port)), fault.Unauthenticated, "wrong")
	}
	refused(t, try("LI ", password, here), fault.Unavailable, "in 1s")
	r.advance(time.Second)
	refused(t, try("li", "", here), fault.Unauthenticated, "wrong")
	refused(t, try("li", password, here), fault.Unavailable, "in 2s")
	must(t, try("li", password, "192.0.2.2:1")) // the owner, elsewhere
	r.advance(2 * time.Second)
	must(t, try("li", password, here))

	for i := range 31 { // many names from one network
		refused(t, try(fmt.Sprint("u", i), "", fmt.Sprintf("[2001:db8::%d]:1", i)), fault.Unauthenticated, "wrong")
	}
	refused(t, try("li", password, "[2001:db8::ffff]:1"), fault.Unavailable, "too many")
}

func TestFailedSignInsAreBoundedAndNoSecretIsStored(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.add("li", config.Viewer)
	const misplaced = "typed into the name field"
	for range 1000 {
		_, _ = r.Users.SignIn(t.Context(), misplaced, "", "192.0.2.9:1")
	}
	link, token := got(r.Users.NewLink(r.admin(), "li"))(t), r.signIn("li")
	told := entries(t, r.Exchange, audit.Filter{Action: exchange.SignIn})
	equal(t, []string{told[0].Who, told[0].Door, told[0].From, told[0].Outcome, told[0].Detail}, []string{"li", "portal", here, audit.Done, "by: password"})
	untold := 0
	for _, summary := range entries(t, r.Exchange, audit.Filter{Action: "audit.summary"}) {
		var count int
		got(fmt.Sscanf(summary.Detail, "further refusals: %d", &count))(t)
		untold += count
	}
	if len(told) > 120 || len(told)+untold != 1001 {
		t.Errorf("%d entries and %d counted", len(told), untold)
	}
	r.Stop()
	must(t, filepath.WalkDir(r.Options.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := got(os.ReadFile(path))(t)
		for _, secret := range []string{password, misplaced, token, codeOf(t, link)} {
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds %q", path, secret)
			}
		}
		return nil
	}))
}

func TestNamesAreNeverShared(t *testing.T) {
	t.Parallel()
	r := start(t, "apps: {erp: {}}\ngateways: {east: {}}")
	r.add("li", config.Administrator)
	for _, name := range []string{"ERP", "east", "Admin", "Li", "hub"} {
		refused(t, r.admin().AddUser(exchange.User{Name: name, Role: config.Viewer}), fault.Conflict, "taken")
	}
	refused(t, r.admin().AddUser(exchange.User{Name: "wu", Role: "root"}), fault.Invalid, "no role")
	refused(t, failure(r.admin().Edit(exchange.EditOptions{}, config.Edit{Section: "apps", Name: "li", Value: config.App{}})), fault.Conflict, "name of a user")
	refused(t, r.admin().RemoveUser("admin"), fault.Conflict, "built in")
	refused(t, r.admin().ChangeUser("admin", exchange.UserChange{Disabled: new(true)}), fault.Conflict, "built in")
	for _, u := range got(r.admin().Users())(t) {
		equal(t, u.PasswordHash+u.Stamp, "")
	}
}
