package ftp

import (
	"fmt"
	"strconv"
	"strings"

	"dxp/fault"
)

// reply is an answer to a command. Its text is in the client's encoding.
type reply struct {
	code  int
	text  string
	lines []string // more of them, in the middle of a multi-line reply
}

func say(code int, format string, args ...any) reply {
	return reply{code: code, text: fmt.Sprintf(format, args...)}
}

// No name can start a line of its own, and so pose as a reply.
var escape = strings.NewReplacer("\r", "\r\x00", "\n", "\x00", "\xff", "\xff\xff")

func (r reply) String() string {
	code := strconv.Itoa(r.code)
	if r.lines == nil {
		return code + " " + escape.Replace(r.text) + "\r\n"
	}
	var b strings.Builder
	b.WriteString(code + "-" + escape.Replace(r.text) + "\r\n")
	for _, line := range r.lines {
		b.WriteString(" " + escape.Replace(line) + "\r\n")
	}
	return b.String() + code + " end\r\n"
}

// codes are the replies to the tree's refusals. A client tries again after a 4xx.
var codes = map[fault.Code]int{
	fault.NotFound:        550,
	fault.Forbidden:       550,
	fault.Conflict:        550,
	fault.Invalid:         550,
	fault.TooLarge:        552,
	fault.Full:            452,
	fault.Unauthenticated: 530,
	fault.Unavailable:     451,
}

// refusal translates an error of the tree.
func (c *connection) refusal(err error) reply {
	code, expected := codes[fault.CodeOf(err)]
	if !expected {
		c.log.Error("a command failed", "app", c.user, "error", err)
		return say(451, "the node failed; its log has the cause")
	}
	return reply{code: code, text: c.view.Encode(err.Error())}
}

// outcome is the reply to a change that has no result.
func (c *connection) outcome(err error, success reply) reply {
	if err != nil {
		return c.refusal(err)
	}
	return success
}
