package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Trust says how the node and the servers of a publication or a collection know each other.
type Trust struct {
	// HostKeys are the fingerprints of SSH servers, by the host and port that their URLs have.
	HostKeys   map[string]string `yaml:"host_keys"`
	Key        string            `yaml:"key"` // a private SSH key's file, absolute once parsed
	Passphrase string            `yaml:"passphrase"`
	CA         string            `yaml:"ca"` // a PEM file, absolute once parsed
	// Plain allows a server on another machine to be used without TLS, or by SMB without signing.
	Plain bool `yaml:"plain"`
}

// urlForms say what a setting's URL may be, by scheme.
type urlForms struct {
	schemes []string
	advice  string
}

var (
	serverFolders = urlForms{[]string{"sftp", "ftp", "ftpes", "ftps", "smb"}, "write sftp://, ftpes://, ftps://, ftp:// or smb://, then USER:${PASSWORD}@HOST/FOLDER"}
	mailServers   = urlForms{[]string{"smtp", "smtps"}, "write smtp://USER:${PASSWORD}@HOST:587, or smtps:// for port 465"}
	targetForms   = urlForms{
		append([]string{"file", "mailto", "http", "https"}, serverFolders.schemes...),
		"write file:///FOLDER, mailto:ADDRESS, or a URL with https, sftp, ftpes, ftps, ftp or smb",
	}
	fingerprints = regexp.MustCompile(`^SHA256:[A-Za-z0-9+/]{43}( +SHA256:[A-Za-z0-9+/]{43})*$`)
)

// check never quotes address, which may hold a password.
func (forms urlForms) check(address string) error {
	scheme, _, _ := strings.Cut(address, ":")
	if !slices.Contains(forms.schemes, scheme) {
		return errors.New(forms.advice)
	}
	u, err := url.Parse(address)
	switch {
	case scheme == "mailto":
		_, err := Recipients(address)
		return err
	case scheme == "file" && (err != nil || u.Host != "" || u.RawQuery != "" || !filepath.IsAbs(LocalPath(u))):
		return errors.New("write file:///srv/out, or file:out for a folder beside this file, and percent-encode any ? # or %")
	case scheme == "file":
		return nil
	}
	if err := checkEncoding(address); err != nil {
		return err
	}
	switch {
	case u.Hostname() == "" || u.RawQuery != "" && !strings.HasPrefix(scheme, "http"):
		return errors.New(forms.advice)
	case (scheme == "sftp" || scheme == "smb") && u.User.Username() == "":
		return fmt.Errorf("the URL needs a user: write %s://USER@HOST", scheme)
	case scheme == "smb" && strings.Trim(u.Path, "/") == "":
		return errors.New("the URL needs a share: write smb://USER:${PASSWORD}@HOST/SHARE")
	}
	return nil
}

// locate fills in a URL's variables. The result holds the password, and an error does not.
func (forms urlForms) locate(written string, trust Trust) (*url.URL, error) {
	address, err := expandURL(written, forms.check)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New(forms.advice)
	}
	if secure := map[string]string{"ftp": "ftpes", "http": "https"}[u.Scheme]; secure != "" && !trust.Plain && !OnThisMachine(u) {
		return nil, fmt.Errorf("%s:// would send everything unencrypted: write %s://, or add plain: true if the network is trusted", u.Scheme, secure)
	}
	return u, nil
}

// resolve puts back the password that an export hid, if one of the stored URLs is the same, and
// makes sure that the node can fill in the variables.
func (forms urlForms) resolve(written *string, stored []string, trust Trust, at path, found *problems) {
	address, _ := cutLabel(*written)
	if checkWrittenURL(address, forms.check) != nil {
		return // check reports it
	}
	var same string
	if i := slices.IndexFunc(stored, func(s string) bool { return HidePasswords(s) == *written }); i >= 0 {
		same = stored[i]
	}
	var err error
	if *written, err = restorePasswords(*written, same); err == nil {
		address, _ = cutLabel(*written)
		_, err = forms.locate(address, trust)
	}
	if err != nil {
		found.at(at, "%v", err)
	}
}

// OnThisMachine reports whether a URL's host is a loopback address.
func OnThisMachine(u *url.URL) bool { return IsLoopback(u.Hostname()) }

// IsLoopback reports whether a host is this machine, so that what goes to it needs no TLS.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name is no loopback address
	return host == "localhost" || address.IsLoopback()
}

// LocalPath returns the folder that a file: URL names.
func LocalPath(u *url.URL) string {
	if rest := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(rest) != "" {
		return filepath.Clean(rest) // file:///C:/out
	}
	return filepath.Clean(u.Path)
}

// FileURL is the reverse of LocalPath.
func FileURL(dir string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}).String()
}

func (src Source) placeTrust(t *Trust, at path, found *problems) {
	for key, file := range sorted(map[string]*string{"key": &t.Key, "ca": &t.CA}) {
		if *file != "" {
			*file = src.absolute(*file, at.to(key), found)
		}
	}
}

func (c checker) url(at path, written string, forms urlForms, trust Trust) {
	if err := checkWrittenURL(written, forms.check); err != nil {
		c.at(at, "%v", err)
	} else if strings.HasPrefix(written, "sftp:") && trust.Key == "" && !passwordInURL.MatchString(written) {
		c.at(at, "there is no way to log in: write sftp://USER:${PASSWORD}@HOST, or name a private key's file with key")
	}
}

func (c checker) trust(at path, t Trust) {
	for host, keys := range sorted(t.HostKeys) {
		if !fingerprints.MatchString(keys) {
			c.at(at.to("host_keys", host), "write a fingerprint as ssh-keygen -l shows it: SHA256: and 43 characters")
		}
	}
	if variable.FindString(t.Passphrase) != t.Passphrase {
		c.at(at.to("passphrase"), "a secret is written as ${VARIABLE}")
	}
}
