// Package mapper turns messages into calls and results into replies: expressions, templates that
// escape what they are given, and the readers and writers of JSON, XML and CSV.
package mapper

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/antchfx/xpath"
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"

	"dxp/internal/expression"
)

// MaxSize bounds whatever is read or written: a message, a call, a result and a reply.
const MaxSize = 4 << 20

// ErrTooLarge is the refusal of what is past MaxSize.
var ErrTooLarge = errors.New("it is past an adapter's limit of 4 MiB")

// Scope is all that an expression can see.
type Scope struct {
	Body       any            `expr:"body"`
	Properties map[string]any `expr:"properties"`
	Headers    Headers        `expr:"headers"`
	Result     any            `expr:"result"`
	Status     int            `expr:"status"`
	Changed    int64          `expr:"changed"`
	Item       any            `expr:"item"`
}

// Headers are those of the message.
type Headers struct {
	ID            string `expr:"id"`
	Sender        string `expr:"sender"`
	Destination   string `expr:"destination"`
	Accepted      string `expr:"accepted"`
	MessageID     string `expr:"message_id"`
	CorrelationID string `expr:"correlation_id"`
	Type          string `expr:"type"`
	Group         string `expr:"group"`
	ContentType   string `expr:"content_type"`
}

// Expression computes a value. It is safe for concurrent use.
type Expression struct{ program *expression.Program }

// Compile checks an expression's syntax, names and XPaths.
func Compile(source string) (*Expression, error) {
	p := &patcher{}
	program, err := expression.Compile(source, expr.Env(Scope{}), expr.Patch(p),
		expr.Function("xpath", firstMatch, new(func(any, string) any)),
		expr.Function("xpaths", allMatches, new(func(any, string) []any)),
		expr.Function(asOperand, operand, new(func(any) any)))
	if err != nil {
		return nil, err
	}
	return &Expression{program}, p.err
}

// Value evaluates the expression, within the library's memory budget.
func (e *Expression) Value(scope Scope) (any, error) {
	return e.program.Run(&vm.VM{}, scope)
}

const asOperand = "_operand"

// operand makes a decimal a float. It stays its digits until something calculates with it.
func operand(args ...any) (any, error) {
	if number, ok := args[0].(json.Number); ok && strings.ContainsAny(string(number), ".eE") {
		return number.Float64()
	}
	return args[0], nil
}

// patcher passes the operands of calculations through operand, and checks XPaths.
type patcher struct{ err error }

func (p *patcher) Visit(node *ast.Node) {
	var operands []*ast.Node
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		if slices.Contains([]string{"+", "-", "*", "/", "**", "^", "<", ">", "<=", ">=", "==", "!="}, n.Operator) {
			operands = append(operands, &n.Left, &n.Right)
		}
	case *ast.UnaryNode:
		if n.Operator == "-" {
			operands = append(operands, &n.Node)
		}
	case *ast.BuiltinNode:
		if slices.Contains([]string{"float", "int", "abs", "round", "ceil", "floor", "min", "max"}, n.Name) {
			for i := range n.Arguments {
				operands = append(operands, &n.Arguments[i])
			}
		}
	case *ast.CallNode:
		if name := n.Callee.String(); (name == "xpath" || name == "xpaths") && len(n.Arguments) == 2 {
			p.checkPath(n.Arguments[1])
		}
	}
	for _, o := range operands {
		ast.Patch(o, &ast.CallNode{Callee: &ast.IdentifierNode{Value: asOperand}, Arguments: []ast.Node{*o}})
	}
}

func (p *patcher) checkPath(argument ast.Node) {
	if path, ok := argument.(*ast.StringNode); !ok {
		p.err = errors.New("an XPath is written out in quotes, so that no message can change it")
	} else if _, err := xpath.Compile(path.Value); err != nil {
		p.err = fmt.Errorf("%q is not an XPath: %w", path.Value, err)
	}
}
