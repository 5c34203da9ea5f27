package ftp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

var commandLines = map[string]command{
	"noop\r\n":                         {"NOOP", ""},
	"StOr a.csv\n":                     {"STOR", "a.csv"},
	"STOR  two  spaces \r\n":           {"STOR", " two  spaces "},
	"USER a\r\r\n":                     {"USER", "a"},
	"\xff\xf4\xff\xf2ABOR\r\n":         {"ABOR", ""},
	"\xff\xf4\xf2ABOR\r\n":             {"ABOR", ""},
	"\xff\xf4\xffABOR\r\n":             {"ABOR", ""},
	"\xff\xfd\x01\xff\xfb\x18SYST\r\n": {"SYST", ""},
	"RETR \xff\xff\xf0.txt\r\n":        {"RETR", "\xff\xf0.txt"},
	"RETR \xff\xf0.txt\r\n":            {"RETR", "\xff\xf0.txt"},
	"RETR a\r\x00b\r\n":                {"RETR", "a\rb"},
	"\r\n":                             {},
}

func TestCommandsAreParsed(t *testing.T) {
	for line, want := range commandLines {
		if got, err := newCommandReader(strings.NewReader(line)).next(); got != want || err != nil {
			t.Errorf("%q gave %q, %v", line, got, err)
		}
	}
}

func readCommands(from io.Reader) (commands []command, err error) {
	for r := newCommandReader(from); ; {
		if cmd, err := r.next(); err == nil {
			commands = append(commands, cmd)
		} else if !errors.Is(err, iotest.ErrTimeout) {
			return commands, err
		}
	}
}

func TestALineHasALimitAndAnEnd(t *testing.T) {
	longest := "DELE " + strings.Repeat("a", maxLine-7) + "\r\n"
	if commands, err := readCommands(strings.NewReader(longest + "DELE a.cs")); len(commands) != 1 || !errors.Is(err, io.EOF) {
		t.Errorf("%d commands, then %v", len(commands), err)
	}
	if commands, err := readCommands(strings.NewReader("a" + longest)); len(commands) != 0 || !errors.Is(err, errLongLine) {
		t.Errorf("%d commands, then %v", len(commands), err)
	}
}

// How the bytes arrive, and a timeout among them, change nothing. No argument upsets its parser,
// or breaks out of the reply that quotes it.
func FuzzCommands(f *testing.F) {
	for line := range commandLines {
		f.Add([]byte(line + line))
	}
	f.Add([]byte("PORT 127,0,0,1,200,1\r\nEPRT |2|::1|5000|\r\nX a b 20260101000000 20260101000000 20260101000000 UTC\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, _ := readCommands(bytes.NewReader(input))
		dripped, _ := readCommands(iotest.TimeoutReader(iotest.OneByteReader(bytes.NewReader(input))))
		if !slices.Equal(whole, dripped) {
			t.Fatalf("%q at once, and %q byte by byte", whole, dripped)
		}
		for _, cmd := range whole {
			if target, err := parsePORT(cmd.argument); err == nil && !target.Addr().Is4() {
				t.Errorf("PORT %q gave %v", cmd.argument, target)
			}
			if target, err := parseEPRT(cmd.argument); err == nil && !target.IsValid() {
				t.Errorf("EPRT %q gave %v", cmd.argument, target)
			}
			if _, name, ok := parseUTIME(cmd.argument); ok && name == "" {
				t.Errorf("UTIME %q has no name", cmd.argument)
			}
			if text := say(550, "%s", cmd.argument+"\r\n226 x").String(); strings.Count(text, "\n") != 1 {
				t.Errorf("the reply is %q", text)
			}
		}
	})
}

func TestUTIMEHasTwoForms(t *testing.T) {
	want := time.Date(2026, 1, 31, 12, 30, 0, 0, time.UTC)
	for _, text := range []string{"20260131123000 a b", "202601311230 a b", "a b 20200101000000 20260131123000 20210101000000 UTC"} {
		if got, name, ok := parseUTIME(text); !ok || name != "a b" || !got.Equal(want) {
			t.Errorf("%q gave %v, %q, %v", text, got, name, ok)
		}
	}
}

func TestPortRanges(t *testing.T) {
	for text, want := range map[string]string{"50000-50099": "50000-50099", "2000": "2000-2000", "21-30": "", "6000-5000": "", "5000-70000": "", "a": ""} {
		var r PortRange
		if err := r.Set(text); r.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", text, &r, err)
		}
	}
}
