// Package expression compiles and runs the expressions of the configuration, with one limit on
// their size and one form of error.
package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

const maxNodes = 2000

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	source   string
	compiled *vm.Program
}

// Compile checks an expression's syntax, and the names that options declare.
func Compile(source string, options ...expr.Option) (*Program, error) {
	p := &Program{source: source}
	var err error
	if p.compiled, err = expr.Compile(source, append(options, expr.MaxNodes(maxNodes))...); err != nil {
		return nil, p.Blame(err)
	}
	return p, nil
}

// Run evaluates the expression within the library's memory budget. A machine serves one call at a time.
func (p *Program) Run(machine *vm.VM, env any) (any, error) {
	value, err := machine.Run(p.compiled, env)
	if err != nil {
		return nil, p.Blame(err)
	}
	return value, nil
}

// Blame returns err on one line, with the start of the expression.
func (p *Program) Blame(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		err = errors.New(located.Message)
	}
	return fmt.Errorf("in %.100q: %w", strings.TrimSpace(p.source), err)
}
