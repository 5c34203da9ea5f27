package config

import (
	"bytes"
	"cmp"
	slashed "path"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"dxp/message"
)

// The folders at the root of what an account sees over SFTP and FTP.
const (
	SendFolder    = "/send"
	ReceiveFolder = "/receive"
	HomeFolder    = "/home"
)

var defaultTemporary = []string{"*.part", "*.partial", "*.filepart", "*.tmp", "*.temp", "*.crdownload", ".*", "*~"}

// Files is how an app uses SFTP and FTP.
type Files struct {
	// SSHKeys are lines as in authorized_keys.
	SSHKeys []string `yaml:"ssh_keys"`
	// Quota bounds what the app has stored and not yet sent. Zero is no limit.
	Quota    Size   `yaml:"quota"`
	Encoding string `yaml:"encoding"` // of file names; a WHATWG label
	// Aliases lead from a path that clients use to one in the tree.
	Aliases map[string]string `yaml:"aliases"`
	Start   string            `yaml:"start"`
	// Temporary and Follow are patterns for names, in which * matches any run of characters.
	Temporary []string  `yaml:"temporary"`
	Follow    []string  `yaml:"follow"`
	Settle    *Duration `yaml:"settle"`
	Visible   *Duration `yaml:"visible"`
	Abandon   *Duration `yaml:"abandon"`
}

// HasSSHKey reports whether a public key is one of the app's.
func (f Files) HasSSHKey(key ssh.PublicKey) bool {
	return slices.ContainsFunc(f.SSHKeys, func(line string) bool {
		own, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		return err == nil && bytes.Equal(own.Marshal(), key.Marshal())
	})
}

// NameEncoding returns the encoding of file names, or nil for UTF-8.
func (f Files) NameEncoding() encoding.Encoding {
	named, err := htmlindex.Get(cmp.Or(f.Encoding, "utf-8"))
	if canonical, _ := htmlindex.Name(named); err != nil || canonical == "utf-8" {
		return nil
	}
	return named
}

// IsTemporary reports whether a file, or a folder that it is in, has a name for unfinished work.
func (f Files) IsTemporary(name string) bool {
	patterns := f.Temporary
	if len(patterns) == 0 {
		patterns = defaultTemporary
	}
	return slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool { return matchesName(patterns, element) })
}

// IsFollowed reports whether a file is sent line by line even if it is not opened to append.
func (f Files) IsFollowed(name string) bool { return matchesName(f.Follow, slashed.Base(name)) }

// matchesName ignores case, as many clients run on systems that do.
func matchesName(patterns []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(strings.ToLower(pattern), name) })
}

// SettleTime returns how long an upload by plain FTP waits for its client to resume it.
func (f Files) SettleTime() time.Duration { return f.Settle.or(2 * time.Second) }

// VisibleTime returns how long a file that was sent stays in its folder after the last write.
func (f Files) VisibleTime() time.Duration { return f.Visible.or(2 * day) }

// AbandonTime returns how long an incomplete upload, or one with a temporary name, is kept.
func (f Files) AbandonTime() time.Duration { return f.Abandon.or(7 * day) }

// Resolve returns what a clean, absolute path stands for. The longest alias counts. One for the
// root leaves the tree's own folders within reach.
func (f Files) Resolve(name string) string {
	for from := name; len(f.Aliases) > 0; from = slashed.Dir(from) {
		if to, aliased := f.Aliases[from]; aliased && (from != "/" || !inTree(name)) {
			return slashed.Join(to, name[len(from):])
		} else if from == "/" {
			break
		}
	}
	return name
}

func inTree(name string) bool {
	return slices.ContainsFunc([]string{SendFolder, ReceiveFolder, HomeFolder}, func(top string) bool { return strings.HasPrefix(name+"/", top+"/") })
}

func (c checker) files(at path, app App) {
	f := app.Files
	for i, line := range f.SSHKeys {
		key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(line))
		_, isCertificate := key.(*ssh.Certificate)
		switch at := at.to("ssh_keys").item(i); {
		case err != nil || len(rest) > 0 || isCertificate:
			c.at(at, "this is not one SSH public key: give the line in the .pub file, which starts like ssh-ed25519 AAAA")
		case len(options) > 0:
			c.at(at, "dxp does not enforce a key's options, such as %s: remove them", quote(options[0]))
		}
	}
	named, err := htmlindex.Get(cmp.Or(f.Encoding, "utf-8"))
	// In these, the bytes of a character can look like a slash.
	if canonical, _ := htmlindex.Name(named); err != nil || slices.Contains([]string{"utf-16le", "utf-16be", "iso-2022-jp", "replacement"}, canonical) {
		c.at(at.to("encoding"), "%s is not an encoding for file names: write one such as gbk, big5, shift_jis or windows-1252", quote(f.Encoding))
	}
	for from, to := range sorted(f.Aliases) {
		if at := at.to("aliases", from); c.cleanPath(at, from) && c.cleanPath(at, to) {
			c.treePath(at, app, to)
		}
	}
	if at := at.to("start"); f.Start != "" && c.cleanPath(at, f.Start) && !f.LeadsToAlias(f.Start) {
		c.treePath(at, app, f.Resolve(f.Start))
	}
	for key, patterns := range sorted(map[string][]string{"temporary": f.Temporary, "follow": f.Follow}) {
		for i, pattern := range patterns {
			if pattern == "" || strings.Contains(pattern, "/") {
				c.at(at.to(key).item(i), "%s is not a pattern for one name, such as *.tmp", quote(pattern))
			}
		}
	}
}

// LeadsToAlias reports whether a folder has an alias somewhere below it.
func (f Files) LeadsToAlias(folder string) bool {
	for from := range f.Aliases {
		if from != folder && strings.HasPrefix(from, strings.TrimSuffix(folder, "/")+"/") {
			return true
		}
	}
	return false
}

func (c checker) cleanPath(at path, name string) bool {
	clean := slashed.Join("/", name)
	if name != clean {
		c.at(at, "%s is not a plain absolute path: write %s", quote(name), quote(clean))
	}
	return name == clean
}

func (c checker) treePath(at path, app App, name string) {
	top, rest, _ := strings.Cut(name[1:], "/")
	queue, _, _ := strings.Cut(rest, "/")
	switch top = "/" + top; {
	case top != "/" && !inTree(name):
		c.at(at, "%s is not in the account's tree: it must start with %s, %s or %s", quote(name), SendFolder, ReceiveFolder, HomeFolder)
	case queue == "":
	case top == SendFolder && !app.MaySend(message.Destination{Kind: message.Queue, Name: queue}) && !app.MaySend(message.Destination{Kind: message.Topic, Name: queue}):
		c.at(at, "the app may not send to %s: add it to the send list", quote(queue))
	case top == ReceiveFolder && !app.MayReceive(message.Destination{Kind: message.Queue, Name: queue}):
		c.at(at, "the app may not receive from %s: add it to the receive list", quote(queue))
	}
}
