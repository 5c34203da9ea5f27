package portal

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/language"
)

const (
	noticeCookie   = "dxp_notice"
	languageCookie = "dxp_language"
	themeCookie    = "dxp_theme"

	preferenceLife = 400 * 24 * time.Hour // the longest that browsers allow
)

func preferenceRoutes() []route {
	return []route{{"POST /preferences", anybody, setPreferences}}
}

func setPreferences(v *visit) error {
	for field, name := range map[string]string{"language": languageCookie, "theme": themeCookie} {
		if value := v.Value(field); value != "" {
			v.setCookie(name, url.QueryEscape(value), preferenceLife)
		}
	}
	return v.redirect(ownPage(v.Value("back")))
}

// ownPage returns an address if it is one of the portal's, and else the first page.
func ownPage(to string) string {
	if _, err := url.Parse(to); err != nil || !strings.HasPrefix(to, "/") || strings.HasPrefix(to, "//") || strings.Contains(to, `\`) {
		return "/"
	}
	return to
}

// languageOf returns the chosen language, or else the first of the browser's that the portal has.
func languageOf(r *http.Request) string {
	for _, wish := range []string{cookie(r, languageCookie), r.Header.Get("Accept-Language")} {
		tags, _, _ := language.ParseAcceptLanguage(wish) // what cannot be read is no wish
		for _, tag := range tags {
			switch base, _ := tag.Base(); base.String() {
			case "zh":
				return chinese
			case "en":
				return english
			}
		}
	}
	return english
}

// Theme is light, dark, or auto for the system's.
func (v *visit) Theme() string {
	if theme := cookie(v.r, themeCookie); theme == "light" || theme == "dark" {
		return theme
	}
	return "auto"
}

// Here returns a page to come back to, which the answer to a form is not.
func (v *visit) Here() string {
	if v.r.Method == http.MethodPost {
		return "/"
	}
	return v.r.URL.RequestURI()
}

// secure reports whether the browser uses TLS, which a proxy may have taken off.
func (v *visit) secure() bool {
	return v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https"
}

// origin is the portal's address as the browser has it.
func (v *visit) origin() string {
	if v.secure() {
		return "https://" + v.r.Host
	}
	return "http://" + v.r.Host
}

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// setCookie removes the cookie if its value is empty. With no life, it lasts until the browser closes.
func (v *visit) setCookie(name, value string, life time.Duration) {
	c := &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode}
	if value == "" {
		c.MaxAge = -1
	}
	http.SetCookie(v.w, c)
}
