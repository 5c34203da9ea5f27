package ftp

import (
	"path"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/filetree"
)

// stampLayout is RFC 3659's, always in UTC.
const stampLayout = "20060102150405"

// resolve works on the client's bytes: no encoding that the tree takes has a slash or a dot inside
// a character.
func (c *connection) resolve(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(c.folder, name)
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (c *connection) printFolder(string) reply {
	return say(257, "%s is the current folder", quoted(c.folder))
}

func (c *connection) changeFolder(name string) reply {
	info, err := c.view.Stat(c.resolve(name))
	if err != nil {
		return c.refusal(err)
	} else if !info.Mode.IsDir() {
		return say(550, "%s is not a folder", name)
	}
	c.folder = c.resolve(name)
	return say(250, "now in %s", c.folder)
}

func (c *connection) makeFolder(name string) reply {
	return c.outcome(c.view.Mkdir(c.ctx, c.resolve(name)), say(257, "%s is made", quoted(c.resolve(name))))
}

func (c *connection) removeFolder(name string) reply {
	return c.outcome(c.view.Rmdir(c.ctx, c.resolve(name)), say(250, "removed"))
}

func (c *connection) remove(name string) reply {
	return c.outcome(c.view.Remove(c.ctx, c.resolve(name)), say(250, "deleted"))
}

func (c *connection) renameFrom(name string) reply {
	if _, err := c.view.Stat(c.resolve(name)); err != nil {
		return c.refusal(err)
	}
	c.renamedFrom = c.resolve(name)
	return say(350, "send RNTO")
}

func (c *connection) renameTo(name string) reply {
	from := c.renamedFrom
	if c.renamedFrom = ""; from == "" {
		return say(503, "send RNFR first")
	}
	return c.outcome(c.view.Rename(c.ctx, from, c.resolve(name)), say(250, "renamed"))
}

// statFile refuses a folder, since clients tell the two apart by whether SIZE or MDTM works.
func (c *connection) statFile(name string) (filetree.Info, error) {
	info, err := c.view.Stat(c.resolve(name))
	if err == nil && info.Mode.IsDir() {
		err = fault.New(fault.Conflict, "that is a folder, and not a file")
	}
	return info, err
}

func (c *connection) size(name string) reply {
	info, err := c.statFile(name)
	return c.outcome(err, say(213, "%d", info.Size))
}

// mdtm gives a file's time. With a time before the name it sets it, as older servers do.
func (c *connection) mdtm(name string) reply {
	info, err := c.statFile(name)
	if modified, rest, ok := cutStamp(name); ok && err != nil {
		return c.setModified(rest, modified, say(213, "the time is set"))
	}
	return c.outcome(err, say(213, "%s", stamp(info.Modified)))
}

func (c *connection) mfmt(text string) reply {
	modified, name, ok := cutStamp(text)
	if !ok {
		return say(501, "MFMT takes YYYYMMDDhhmmss in UTC, and a name")
	}
	return c.setModified(name, modified, say(213, "Modify=%s; %s", stamp(modified), name))
}

func (c *connection) setModified(name string, modified time.Time, success reply) reply {
	return c.outcome(c.view.SetModified(c.ctx, c.resolve(name), modified), success)
}

func (c *connection) site(text string) reply {
	action, rest, _ := strings.Cut(text, " ")
	switch keyword(action) {
	case "CHMOD":
		mode, name, _ := strings.Cut(rest, " ")
		if _, err := strconv.ParseUint(mode, 8, 16); err != nil || name == "" {
			return say(501, "SITE CHMOD takes an octal mode and a name")
		}
		_, err := c.view.Stat(c.resolve(name))
		return c.outcome(err, say(200, "taken, but modes are not kept"))
	case "UTIME":
		modified, name, ok := parseUTIME(rest)
		if !ok {
			return say(501, "SITE UTIME takes YYYYMMDDhhmmss in UTC, and a name")
		}
		return c.setModified(name, modified, say(200, "the time is set"))
	case "HELP":
		return say(214, "SITE takes CHMOD and UTIME")
	}
	return say(502, "SITE takes CHMOD and UTIME")
}

// parseUTIME reads "TIME NAME", or "NAME ACCESSED MODIFIED CREATED UTC".
func parseUTIME(text string) (modified time.Time, name string, ok bool) {
	if words := strings.Split(text, " "); len(words) >= 5 && words[len(words)-1] == "UTC" {
		text = words[len(words)-3] + " " + strings.Join(words[:len(words)-4], " ")
	}
	return cutStamp(text)
}

func stamp(t time.Time) string { return t.UTC().Format(stampLayout) }

// cutStamp reads a time, which may lack its seconds or have a fraction, and the name after it.
func cutStamp(text string) (t time.Time, name string, ok bool) {
	digits, name, _ := strings.Cut(text, " ")
	if len(digits) == len(stampLayout)-2 {
		digits += "00"
	}
	t, err := time.Parse(stampLayout, digits)
	return t, name, err == nil && name != ""
}
