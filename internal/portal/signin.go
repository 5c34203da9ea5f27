package portal

import (
	"errors"
	"net/url"

	"dxp/fault"
	"dxp/internal/users"
)

const pendingCookie = "dxp_pending"

func signInRoutes() []route {
	return []route{
		{"GET /sign-in", anybody, showSignIn},
		{"POST /sign-in", anybody, signInByPassword},
		{"GET " + users.LinkPath, anybody, func(v *visit) error { return v.show("sign-in-link", nil) }},
		{"POST " + users.LinkPath, anybody, signInByLink},
		// A link rather than a form, since the content security policy keeps forms on this site.
		{"GET /sign-in/with", anybody, beginOIDC},
		{"GET " + users.CallbackPath, anybody, finishOIDC},
		{"POST /sign-out", anybody, signOut},
		{"GET /password", view, showPassword},
		{"POST /password", view, changePassword},
	}
}

func showSignIn(v *visit) error {
	if v.SignedIn() && v.Problem == "" {
		return v.redirect(ownPage(v.Value("back")))
	}
	v.session = nil // the page has no navigation
	return v.show("sign-in", v.Users.Providers())
}

// enter gives the browser the token of a sign-in, or says why there is none.
func (v *visit) enter(token string, refusal error, to string) error {
	if refusal != nil {
		return v.again(v.translated(refusal), showSignIn)
	}
	v.setCookie(signInCookie, token, 0)
	return v.redirect(to)
}

// translated gives the refusals that anybody may meet in the visitor's language.
func (v *visit) translated(err error) error {
	for known, text := range map[error]phrase{
		users.ErrWrongPassword: phrase("The name or the password is wrong."),
		users.ErrDisabled:      phrase("This user is disabled. Ask an administrator."),
		users.ErrNoRole:        phrase("None of your groups has a role here. Ask an administrator."),
		users.ErrLinkSpent:     phrase("This link has been used or has expired. Get another with dxp user link."),
		users.ErrStartAgain:    phrase("This sign-in did not start in this browser, or took too long. Start again."),
	} {
		if errors.Is(err, known) {
			return fault.New(fault.CodeOf(known), "%s", v.say(text))
		}
	}
	return err
}

func signInByPassword(v *visit) error {
	token, err := v.Users.SignIn(v.ctx, v.Value("name"), v.r.PostForm.Get("password"), v.r.RemoteAddr)
	return v.enter(token, err, ownPage(v.Value("back")))
}

func signInByLink(v *visit) error {
	token, err := v.Users.SignInByLink(v.Value("code"), v.r.RemoteAddr)
	return v.enter(token, err, "/password")
}

func beginOIDC(v *visit) error {
	to, pending, err := v.Users.BeginOIDC(v.ctx, v.Value("provider"), v.origin())
	if err != nil {
		return v.again(err, showSignIn)
	}
	v.setCookie(pendingCookie, url.Values{"pending": {pending}, "back": {v.Value("back")}}.Encode(), users.PendingLife)
	return v.redirect(to)
}

func finishOIDC(v *visit) error {
	kept, _ := url.ParseQuery(cookie(v.r, pendingCookie)) // without it, the sign-in is refused
	v.setCookie(pendingCookie, "", 0)
	token, err := v.Users.FinishOIDC(v.ctx, kept.Get("pending"), v.r.URL.Query(), v.r.RemoteAddr)
	return v.enter(token, err, ownPage(kept.Get("back")))
}

func signOut(v *visit) error {
	if err := v.Users.SignOut(cookie(v.r, signInCookie), v.r.RemoteAddr); err != nil {
		return err
	}
	v.setCookie(signInCookie, "", 0)
	return v.done("/sign-in", v.t("You have signed out."))
}

func showPassword(v *visit) error {
	return v.show("password", map[string]any{"Current": v.Users.NeedsCurrent(cookie(v.r, signInCookie)), "Least": users.MinPassword})
}

func changePassword(v *visit) error {
	form := v.r.PostForm
	if form.Get("password") != form.Get("repeated") {
		return v.again(fault.New(fault.Invalid, "%s", v.t("The two passwords differ.")), showPassword)
	}
	token, err := v.Users.ChangePassword(v.ctx, cookie(v.r, signInCookie), v.r.RemoteAddr, form.Get("current"), form.Get("password"))
	if err != nil {
		return v.again(v.translated(err), showPassword)
	}
	v.setCookie(signInCookie, token, 0)
	return v.done("/", v.t("Your password is set."))
}
