package limits

import (
	"bytes"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// source reads the module's packages as they are asked for. To check their types would take many seconds.
type source map[string][]*ast.File

func folderOf(name string) string {
	if _, err := os.Stat(filepath.Join(root, "internal", name)); err == nil {
		return filepath.Join(root, "internal", name)
	}
	return filepath.Join(root, name)
}

func (s source) files(folder string) []*ast.File {
	if _, read := s[folder]; !read {
		names, _ := filepath.Glob(filepath.Join(folderOf(folder), "*.go")) // the pattern is sound
		for _, name := range names {
			if file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution); err == nil && !strings.HasSuffix(name, "_test.go") {
				s[folder] = append(s[folder], file)
			}
		}
	}
	return s[folder]
}

func (source) hasTest(folder, test string) bool {
	names, _ := filepath.Glob(filepath.Join(folderOf(folder), "*_test.go"))
	return slices.ContainsFunc(names, func(name string) bool {
		text, err := os.ReadFile(name)
		return err == nil && bytes.Contains(text, []byte("\nfunc "+test+"(")) && !bytes.HasPrefix(text, []byte("//go:build peers"))
	})
}

// valueOf takes NAME, or OWNER.FIELD for a field in the literal of a variable or a type.
func (s source) valueOf(folder, name string) constant.Value {
	owner, field, isField := strings.Cut(name, ".")
	for _, file := range s.files(folder) {
		for node := range ast.Preorder(file) {
			var found ast.Expr
			switch node := node.(type) {
			case *ast.ValueSpec:
				if i := slices.IndexFunc(node.Names, func(n *ast.Ident) bool { return n.Name == owner }); i >= 0 && i < len(node.Values) {
					found = node.Values[i]
				}
			case *ast.CompositeLit:
				if isNamed(node.Type, owner) {
					found = node
				}
			}
			if isField {
				found = fieldOf(found, field)
			}
			if found != nil {
				return s.evaluate(folder, file, found)
			}
		}
	}
	return constant.MakeUnknown()
}

func isNamed(e ast.Expr, name string) bool {
	ident, is := e.(*ast.Ident)
	return is && ident.Name == name
}

func fieldOf(e ast.Expr, name string) ast.Expr {
	if literal, is := e.(*ast.CompositeLit); is {
		for _, element := range literal.Elts {
			if pair, is := element.(*ast.KeyValueExpr); is && isNamed(pair.Key, name) {
				return pair.Value
			}
		}
	}
	return nil
}

var durations = map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour}

func (s source) evaluate(folder string, file *ast.File, e ast.Expr) constant.Value {
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return constant.ToInt(constant.MakeFromLiteral(e.Value, e.Kind, 0))
	case *ast.Ident:
		return s.valueOf(folder, e.Name)
	case *ast.BinaryExpr:
		x, y := s.evaluate(folder, file, e.X), s.evaluate(folder, file, e.Y)
		if bits, known := constant.Uint64Val(y); e.Op == token.SHL && known {
			return constant.Shift(x, e.Op, uint(bits))
		}
		return constant.ToInt(constant.BinaryOp(x, e.Op, y))
	case *ast.SelectorExpr:
		if isNamed(e.X, "time") {
			return constant.MakeInt64(int64(durations[e.Sel.Name]))
		}
		for _, imported := range file.Imports {
			if from := strings.Trim(imported.Path.Value, `"`); isNamed(e.X, path.Base(from)) {
				return s.valueOf(strings.TrimPrefix(from, "dxp/"), e.Sel.Name)
			}
		}
	}
	return constant.MakeUnknown()
}
