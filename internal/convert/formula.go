package convert

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"dxp/internal/expression"
)

// formula is an expression over earlier fields and facts.
type formula struct {
	*expression.Program
	uses  []int
	level level
}

// engine is what one reader needs to run formulas.
type engine struct {
	machine vm.VM
	values  map[string]any
}

func (c *Converter) compileFormula(key string, source Scalar) (*formula, *SettingError) {
	f, env := &formula{}, types.Map{}
	if tree, err := parser.Parse(string(source)); err == nil { // else compiling says why not
		var found variables
		ast.Walk(&tree.Node, dottedNames{})
		ast.Walk(&tree.Node, &found)
		for _, name := range found.names {
			if _, listed := env[name]; listed || slices.Contains(found.others, name) {
				continue
			}
			i, err := c.input(key, name)
			if err != nil {
				return nil, err
			}
			env[name], f.uses, f.level = types.Any, append(f.uses, i), max(f.level, c.fields[i].level)
		}
	}
	// A file must give the same rows whenever it is read.
	options := []expr.Option{expr.Env(env), expr.Patch(dottedNames{}), expr.DisableBuiltin("now")}
	var err error
	if f.Program, err = expression.Compile(string(source), options...); err != nil {
		return nil, badSetting(key, "%v", err)
	}
	return f, nil
}

// dottedNames makes one name of file.name, properties["a b"] and $env["a b"].
type dottedNames struct{}

func (dottedNames) Visit(node *ast.Node) {
	member, ok := (*node).(*ast.MemberNode)
	if !ok {
		return
	}
	owner, isName := member.Node.(*ast.IdentifierNode)
	part, isText := member.Property.(*ast.StringNode)
	switch {
	case !isName || !isText:
	case owner.Value == "$env":
		ast.Patch(node, &ast.IdentifierNode{Value: part.Value})
	case slices.Contains(factOwners, owner.Value):
		ast.Patch(node, &ast.IdentifierNode{Value: owner.Value + "." + part.Value})
	}
}

// variables lists the names in an expression, and those of them that are not its inputs.
type variables struct{ names, others []string }

func (v *variables) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		v.names = append(v.names, n.Value)
	case *ast.VariableDeclaratorNode:
		v.others = append(v.others, n.Name)
	case *ast.CallNode:
		v.others = append(v.others, n.Callee.String())
	}
}

// run evaluates a formula. One that cannot work with a missing value gives nil.
func (r *Reader) run(f *formula) (any, error) {
	e := &r.engine
	if e.values == nil {
		e.values = map[string]any{}
	}
	lacking := false
	for _, i := range f.uses {
		used := &r.c.fields[i]
		e.values[used.Name], lacking = operand(&r.all[i], used.Type), lacking || r.all[i].Null
	}
	result, err := f.Run(&e.machine, e.values)
	if err != nil && lacking {
		return nil, nil
	}
	return result, err
}

func operand(v *Value, t Type) any {
	switch {
	case v.Null:
		return nil
	case t == Text:
		return string(v.Text)
	case t == Int && int64(int(v.Int)) == v.Int:
		return int(v.Int)
	case t == Int:
		return float64(v.Int)
	case t == Float:
		return v.Float
	case t == Decimal:
		nearest, _ := decimalNumber(v.Text).float()
		return nearest
	case t == Bool:
		return v.Bool()
	}
	return v.Time()
}

var errNotFinite = errors.New("`expr` gives no finite number, as when it divides by zero")

// compute gives a formula's result as text. standard says that it was a number or a time.
func (r *Reader) compute(f *formula) (text []byte, standard bool, err error) {
	result, err := r.run(f)
	var room [40]byte
	switch value := result.(type) {
	case nil:
		return nil, false, err
	case string:
		if len(value) > maxRowBytes {
			return nil, false, fmt.Errorf("`expr` gives more than the limit of %d MiB", maxRowBytes>>20)
		}
		return trim(r.work.keep([]byte(Storable(value)))), false, nil
	case int:
		text = strconv.AppendInt(room[:0], int64(value), 10)
	case int64:
		text = strconv.AppendInt(room[:0], value, 10)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, false, errNotFinite
		}
		// Digits past the fifteenth are the noise of binary arithmetic: 222 * 0.1 is 22.2.
		if text = strconv.AppendFloat(room[:0], value, 'g', -1, 64); len(text) > 15 {
			text = strconv.AppendFloat(room[:0], value, 'g', 15, 64)
		}
	case bool:
		text = strconv.AppendBool(room[:0], value)
	case time.Time:
		text = value.AppendFormat(room[:0], time.RFC3339Nano)
	default:
		return nil, false, fmt.Errorf("`expr` gives a %T, and a field holds one number, text, time or truth value", result)
	}
	return r.work.keep(text), true, nil
}

// keeps reports whether the row filter lets the values through.
func (r *Reader) keeps(where *formula) (bool, error) {
	if r.anyFailed(where.uses) {
		return false, errInput
	}
	result, err := r.run(where)
	keep, isBool := result.(bool)
	switch {
	case err != nil:
		return false, fmt.Errorf("`where`: %w", err)
	case !isBool && result != nil:
		return false, fmt.Errorf("`where` gives %v, and not true or false", result)
	}
	return keep, nil
}
