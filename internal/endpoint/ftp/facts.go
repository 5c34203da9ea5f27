package ftp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dxp/internal/filetree"
)

// allFacts are what MLST and MLSD can say of a file (RFC 3659).
var allFacts = []string{"type", "size", "modify", "perm", "UNIX.mode"}

func (c *connection) offeredFacts() (offer string) {
	for _, name := range allFacts {
		if offer += name; slices.Contains(c.facts, name) {
			offer += "*"
		}
		offer += ";"
	}
	return offer
}

func (c *connection) chooseFacts(wanted string) reply {
	c.facts = nil
	chosen := ""
	for _, name := range allFacts {
		if slices.Contains(strings.Split(wanted, ";"), keyword(name)) {
			c.facts, chosen = append(c.facts, name), chosen+name+";"
		}
	}
	return say(200, "%s", strings.TrimSpace("MLST OPTS "+chosen))
}

func (c *connection) factLine(info filetree.Info, name string) string {
	var line strings.Builder
	for _, fact := range c.facts {
		if fact != "size" || !info.Mode.IsDir() {
			line.WriteString(fact + "=" + factOf(info, fact) + ";")
		}
	}
	return line.String() + " " + name
}

func factOf(info filetree.Info, fact string) string {
	kind, toRead, toWrite := "file", "r", "adfw"
	if info.Mode.IsDir() {
		kind, toRead, toWrite = "dir", "el", "cdfmp"
	}
	switch fact {
	case "type":
		return kind
	case "size":
		return strconv.FormatInt(info.Size, 10)
	case "modify":
		return stamp(info.Modified)
	case "perm":
		if info.Mode&0o400 == 0 {
			toRead = ""
		}
		if info.Mode&0o200 == 0 {
			toWrite = ""
		}
		return toRead + toWrite
	}
	return fmt.Sprintf("%04o", info.Mode.Perm())
}

func (c *connection) mlst(name string) reply {
	info, err := c.view.Stat(c.resolve(name))
	return c.outcome(err, reply{code: 250, text: "the facts are", lines: []string{c.factLine(info, c.resolve(name))}})
}

func (c *connection) mlsd(name string) reply {
	if info, err := c.view.Stat(c.resolve(name)); err == nil && !info.Mode.IsDir() {
		return say(501, "MLSD lists a folder; use MLST for a file")
	}
	entries, err := c.view.List(c.resolve(name))
	lines := make([]string, len(entries))
	for i, info := range entries {
		lines[i] = c.factLine(info, info.Name)
	}
	return c.sendLines(lines, err)
}
