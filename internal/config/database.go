package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"dxp/fault"
)

const (
	sqliteScheme = "sqlite:"
	// hidden stands for a password in an export. Applied, it means "the one that is stored".
	hidden = "********"
)

var (
	variable        = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
	passwordInURL   = regexp.MustCompile(`^([^:/]+://[^:/?#]*:)([^/?#]*)(@)`)
	passwordInQuery = regexp.MustCompile(`(?i)([?&](?:(?:ssl|change(?:\+|%20))?password|pwd)=)([^&]*)()`)
)

// DatabaseKind is a database product.
type DatabaseKind string

// The kinds of database. MySQL includes MariaDB.
const (
	SQLite    DatabaseKind = "sqlite"
	Postgres  DatabaseKind = "postgres"
	MySQL     DatabaseKind = "mysql"
	SQLServer DatabaseKind = "sqlserver"
)

// KindOfDatabase returns the kind that a URL names, or "".
func KindOfDatabase(address string) DatabaseKind {
	if strings.HasPrefix(address, sqliteScheme) {
		return SQLite
	}
	scheme, _, _ := strings.Cut(address, "://")
	return map[string]DatabaseKind{"postgres": Postgres, "postgresql": Postgres, "mysql": MySQL, "mariadb": MySQL, "sqlserver": SQLServer}[scheme]
}

// DatabaseURL returns a database's URL with each ${VARIABLE} filled in from this process's
// environment. The path in a sqlite: URL is absolute.
func (d *Document) DatabaseURL(name string) (string, error) {
	written, declared := d.Databases[name]
	if !declared {
		return "", fault.New(fault.NotFound, "there is no database %q: declare it under databases", name)
	}
	address, err := expandURL(written, checkDatabaseURL)
	if err != nil {
		return "", fault.New(fault.Invalid, "database %q: %v", name, err)
	}
	return address, nil
}

func expandURL(written string, check func(string) error) (string, error) {
	var env environment
	address := fillURL(written, env.lookup)
	if err := env.err(); err != nil {
		return "", err
	}
	return address, check(address)
}

// fillURL replaces each variable. In a user name, a password or a parameter, its text is escaped.
func fillURL(written string, lookup func(name string) string) string {
	userEnd, queryStart := -1, -1
	if strings.Contains(written, "://") && !strings.HasPrefix(written, sqliteScheme) {
		userEnd, queryStart = strings.LastIndex(written, "@"), strings.Index(written, "?")
	}
	var filled strings.Builder
	done := 0
	for _, at := range variable.FindAllStringSubmatchIndex(written, -1) {
		text := lookup(written[at[2]:at[3]])
		if at[0] < userEnd || (queryStart >= 0 && at[0] > queryStart) {
			text = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		}
		filled.WriteString(written[done:at[0]] + text)
		done = at[1]
	}
	return filled.String() + written[done:]
}

// checkWrittenURL checks what can be known of a URL without the values of its variables.
func checkWrittenURL(written string, check func(string) error) error {
	if strings.Contains(variable.ReplaceAllString(written, ""), "${") {
		return errors.New("a variable is written ${NAME}, with letters, digits and _ only")
	}
	if variable.FindString(written) == written && written != "" || strings.HasPrefix(written, sqliteScheme+"${") {
		return nil
	}
	return check(fillURL(written, func(string) string { return "1" })) // fits a host, a port or a name
}

// checkDatabaseURL never quotes address, which may hold a password.
func checkDatabaseURL(address string) error {
	if file, found := strings.CutPrefix(address, sqliteScheme); found {
		if !filepath.IsAbs(file) {
			return errors.New("a SQLite path that comes from a variable must be absolute")
		}
		return nil
	}
	kind := KindOfDatabase(address)
	if kind == "" {
		return errors.New("this kind of database is not supported: write sqlite:PATH, or postgres://, mysql:// or sqlserver:// and then USER:${PASSWORD}@HOST")
	}
	if err := checkEncoding(address); err != nil {
		return err
	}
	switch u, _ := url.Parse(address); { // checkEncoding has parsed it
	case kind == MySQL && strings.Trim(u.Path, "/") == "":
		return errors.New("the URL names no database: write mysql://USER:${PASSWORD}@HOST/NAME")
	case kind == SQLServer && !strings.Contains("&"+strings.ToLower(u.RawQuery), "&database="):
		return errors.New("the URL names no database, and its path would be an instance: write sqlserver://USER:${PASSWORD}@HOST?database=NAME")
	}
	return nil
}

// checkEncoding refuses a URL in which a part of the password could be taken for something else.
func checkEncoding(address string) error {
	_, rest, _ := strings.Cut(address, "://")
	_, err := url.Parse(address)
	end := strings.IndexAny(rest, "/?#")
	if err != nil || strings.Contains(rest, "#") || (end >= 0 && strings.Contains(rest[end:], "@")) {
		return errors.New("the URL is malformed: percent-encode any / ? # @ % or space in a name or password, or write ${VARIABLE} there, which needs no encoding")
	}
	return nil
}

// HidePasswords replaces each password that is written out. One that is only a variable is no secret.
func HidePasswords(written string) string {
	if strings.HasPrefix(written, sqliteScheme) {
		return written
	}
	for _, pattern := range []*regexp.Regexp{passwordInURL, passwordInQuery} {
		written = pattern.ReplaceAllStringFunc(written, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if variable.ReplaceAllString(parts[2], "") == "" {
				return match
			}
			return parts[1] + hidden + parts[3]
		})
	}
	return written
}

// restorePasswords turns a URL from an export back into the stored one. Nothing else in it may
// differ, or an edited export could send the password to another server.
func restorePasswords(written, stored string) (string, error) {
	if !strings.Contains(written, hidden) || strings.HasPrefix(written, sqliteScheme) {
		return written, nil
	}
	if HidePasswords(stored) != written {
		return written, fmt.Errorf("%s stands for the stored password, and this node has none for this very URL: write the password, or ${VARIABLE}", hidden)
	}
	return stored, nil
}
