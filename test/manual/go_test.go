package manual

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// A sample that is not a whole program is the body of a function, in which these are known.
const surroundings = `package sample

import (
	"context"
	"os"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/message"
	"dxp/seal"
)

var (
	ctx               context.Context
	c                 *client.Client
	receiver          *client.Receiver
	d                 *client.Delivery
	file              *os.File
	question, invoice []byte
	handle            func(*client.Delivery) error
	lookUp            func([]byte) []byte
)

func _() error {
//line sample:1
`

func TestGoSamplesCompile(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Export}}", "dxp/client").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports, files := map[string]string{}, token.NewFileSet()
	for line := range strings.Lines(string(listed)) {
		name, file, _ := strings.Cut(strings.TrimSpace(line), "\t")
		exports[name] = file
	}
	packages := importer.ForCompiler(files, "gc", func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) })

	hold(t, func(page Page) (err error) {
		for _, sample := range page.Samples {
			if sample.Language != "go" {
				continue
			}
			source, whole := sample.Text, strings.HasPrefix(sample.Text, "package ")
			if !whole {
				source = surroundings + source + "return nil\n}"
			}
			file, fault := parser.ParseFile(files, "sample", source, 0)
			if fault == nil {
				checker := types.Config{Importer: packages, Error: func(found error) {
					if whole || !strings.HasSuffix(found.Error(), "and not used") && !strings.Contains(found.Error(), "declared and not used") {
						fault = errors.Join(fault, found)
					}
				}}
				_, _ = checker.Check("sample", files, []*ast.File{file}, nil) // Error has had them all
			}
			if fault != nil {
				err = errors.Join(err, sample.Errorf("%w", fault))
			}
		}
		return err
	}, map[string]string{
		fenced("go", `id, err := c.Post(ctx, "orders", nil)`): "c.Post undefined",
		fenced("go", `id, err := c.Send("orders", nil)`):      "not enough arguments",
		fenced("go", "package main\nfunc main() { a := 1 }"):  "declared and not used",
	})
}
