package ftp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// maxLine is the longest command, with its line end.
const maxLine = 4096

// Telnet's bytes (RFC 854), in which the control connection is written.
const (
	telnetFirst = 240 // the lowest command
	telnetWill  = 251 // this, WONT, DO and DONT are followed by an option
	telnetIAC   = 255
)

var errLongLine = errors.New("the line is too long")

// command is one line from the client.
type command struct {
	verb     string // in upper case
	argument string // as the client encoded it
}

// commandReader splits a stream into commands. It may be called again after a timeout.
type commandReader struct {
	from *bufio.Reader
	line []byte // the start of a line whose end has not come
}

func newCommandReader(from io.Reader) *commandReader {
	return &commandReader{from: bufio.NewReaderSize(from, maxLine)}
}

// next returns the next whole line. One that the end of the stream cuts short is never obeyed.
func (r *commandReader) next() (command, error) {
	part, err := r.from.ReadSlice('\n')
	r.line = append(r.line, part...)
	if len(r.line) > maxLine || errors.Is(err, bufio.ErrBufferFull) {
		return command{}, errLongLine
	} else if err != nil {
		return command{}, err
	}
	line := r.line
	r.line = r.line[:0]
	return parseCommand(line), nil
}

// buffered reports whether the client has sent more than was asked for.
func (r *commandReader) buffered() bool { return r.from.Buffered() > 0 }

// parseCommand keeps the spaces in an argument, as they may belong to a name.
func parseCommand(line []byte) command {
	line = bytes.TrimRight(skipTelnet(line), "\r\n")
	verb, argument, _ := bytes.Cut(line, []byte(" "))
	for i, b := range verb {
		if 'a' <= b && b <= 'z' {
			verb[i] = b - 'a' + 'A'
		}
	}
	return command{string(verb), unescape.Replace(string(argument))}
}

// Many clients do not double a 255 in a name, so a single one stands for itself.
var unescape = strings.NewReplacer("\xff\xff", "\xff", "\r\x00", "\r")

// skipTelnet drops what comes before a verb, such as the interrupt and the mark before ABOR. Those
// are sent as urgent data, of which a firewall may have taken a byte.
func skipTelnet(line []byte) []byte {
	for len(line) > 0 && (line[0] >= telnetFirst || line[0] == ' ') {
		if len(line) > 2 && line[0] == telnetIAC && line[1] >= telnetWill && line[1] != telnetIAC {
			line = line[2:]
		}
		line = line[1:]
	}
	return line
}
