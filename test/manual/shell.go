package manual

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Step is one command of a shell sample. In a console sample, Output is the lines below it.
type Step struct{ Command, Output string }

// IsShell reports whether a sample is for a Unix shell.
func (p Piece) IsShell() bool {
	return p.Language == "sh" || p.Language == "bash" || p.Language == "console"
}

// Steps returns the commands of a shell sample.
func (p Piece) Steps() (steps []Step, err error) {
	if p.Language == "console" {
		for line := range strings.Lines(p.Text) {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				steps = append(steps, Step{Command: strings.TrimSpace(command)})
			} else if len(steps) == 0 {
				return nil, p.Errorf("a console sample starts with a command after \"$ \"")
			} else {
				steps[len(steps)-1].Output += line
			}
		}
		return steps, nil
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(p.Text), "")
	if err != nil {
		return nil, p.Errorf("%w", err)
	}
	for i, statement := range script.Stmts {
		end := uint(len(p.Text))
		if i+1 < len(script.Stmts) {
			end = script.Stmts[i+1].Pos().Offset()
		}
		steps = append(steps, Step{Command: p.Text[statement.Pos().Offset():end]})
	}
	return steps, nil
}

// Unknown stands for what only a running shell could fill in.
const Unknown = "\x00"

// Calls returns the words of each run of dxp or dxp-agent in a shell sample, from the program's name on.
func (p Piece) Calls() (calls [][]string, err error) {
	steps, err := p.Steps()
	for _, step := range steps {
		script, err := syntax.NewParser().Parse(strings.NewReader(step.Command), "")
		if err != nil {
			return nil, p.Errorf("%w", err)
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			if call, is := node.(*syntax.CallExpr); is {
				var args []string
				for _, word := range call.Args {
					args = append(args, literal(word.Parts))
				}
				if args = withoutSudo(args); len(args) > 0 && (path.Base(args[0]) == "dxp" || path.Base(args[0]) == "dxp-agent") {
					calls = append(calls, append([]string{path.Base(args[0])}, args[1:]...))
				}
			}
			return true
		})
	}
	return calls, err
}

func withoutSudo(args []string) []string {
	if len(args) > 3 && args[0] == "sudo" && args[1] == "-u" {
		return args[3:]
	} else if len(args) > 1 && args[0] == "sudo" {
		return args[1:]
	}
	return args
}

func literal(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += literal(part.Parts)
		default:
			text += Unknown
		}
	}
	return text
}
