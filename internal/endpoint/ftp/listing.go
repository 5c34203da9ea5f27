package ftp

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/filetree"
)

// listing is what LIST, NLST or STAT was asked for.
type listing struct {
	flags   string // as ls has them
	prefix  string // the folder of the entries, as the client wrote it
	entries []filetree.Info
}

func (l *listing) has(flag rune) bool { return strings.ContainsRune(l.flags, flag) }

// find takes flags and then a folder, a file, or a pattern for the names in a folder.
func (c *connection) find(text string) (l listing, err error) {
	for strings.HasPrefix(text, "-") {
		if _, err := c.view.Stat(c.resolve(text)); err == nil {
			break // a name, after all
		}
		var flags string
		flags, text, _ = strings.Cut(text, " ")
		l.flags += flags
	}
	folder, name := path.Split(text)
	info, err := c.view.Stat(c.resolve(text))
	switch {
	case err == nil && info.Mode.IsDir() && !l.has('d'):
		if text != "" && text != "." {
			l.prefix = strings.TrimSuffix(text, "/") + "/"
		}
		l.entries, err = c.view.List(c.resolve(text))
	case err == nil:
		l.prefix, l.entries = folder, []filetree.Info{info}
	case strings.ContainsAny(name, "*?["):
		l.prefix = folder
		l.entries, err = c.matching(c.resolve(folder), name)
	}
	if l.has('t') {
		slices.SortStableFunc(l.entries, func(a, b filetree.Info) int { return b.Modified.Compare(a.Modified) })
	}
	if l.has('r') {
		slices.Reverse(l.entries)
	}
	return l, err
}

func (c *connection) matching(folder, pattern string) ([]filetree.Info, error) {
	if !c.view.UTF8() { // either may be the second byte of a character
		pattern = strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(pattern)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fault.New(fault.Invalid, "there is no such file, and as a pattern the name is malformed")
	}
	entries, err := c.view.List(folder)
	return slices.DeleteFunc(entries, func(info filetree.Info) bool {
		matches, _ := path.Match(pattern, info.Name)
		return !matches
	}), err
}

// longLine is a line of ls -l, which is all that LIST has for a standard.
func longLine(info filetree.Info, now time.Time) string {
	layout := "Jan _2 15:04"
	if age := now.Sub(info.Modified); age > 180*24*time.Hour || age < -time.Hour {
		layout = "Jan _2  2006"
	}
	return fmt.Sprintf("%s 1 dxp dxp %12d %s %s", info.Mode&(fs.ModeDir|fs.ModePerm), info.Size, info.Modified.UTC().Format(layout), info.Name)
}

func (l *listing) lines(long bool) []string {
	lines, now := make([]string, len(l.entries)), time.Now()
	for i, info := range l.entries {
		if long || l.has('l') {
			lines[i] = longLine(info, now)
		} else {
			lines[i] = l.prefix + info.Name // so that mget can ask for it
		}
	}
	return lines
}

func (c *connection) list(text string) reply {
	l, err := c.find(text)
	return c.sendLines(l.lines(true), err)
}

func (c *connection) nameList(text string) reply {
	l, err := c.find(text)
	return c.sendLines(l.lines(false), err)
}

func (c *connection) sendLines(lines []string, err error) reply {
	c.takeOffset()
	if err != nil {
		return c.refusal(err)
	} else if refused := c.refuseTransfer(); refused.code != 0 {
		return refused
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(oneLine.Replace(line) + "\r\n")
	}
	return c.run(say(150, "here is the listing"), func(t *transfer) error { return t.deliver(strings.NewReader(text.String())) })
}

var oneLine = strings.NewReplacer("\r", "?", "\n", "?")

func (c *connection) status(text string) reply {
	if text == "" {
		return reply{code: 211, text: "dxp", lines: []string{
			"logged in as " + c.user + " from " + c.remote.String(),
			fmt.Sprintf("TLS for commands: %t, for data: %t", c.secured(), c.protected),
		}}
	}
	l, err := c.find(text)
	return c.outcome(err, reply{code: 213, text: "the listing is", lines: l.lines(true)})
}
