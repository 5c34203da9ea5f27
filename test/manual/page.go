// Package manual reads the README and the pages under docs/, so that tests can check what they show.
//
// Its own tests check the links and the samples of YAML, Go, JSON and XML. Those of internal/cli check
// each command line against the real commands. With the tag peers, package test runs the shell samples,
// as the files in the folder scenes direct.
package manual

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is a Markdown file.
type Page struct {
	// Path is from the checkout's root, with slashes.
	Path    string
	Anchors map[string]bool
	// Samples are the blocks of code, Spans the code within sentences and tables, and Links the targets.
	Samples, Spans, Links []Piece
}

// Piece is a part of a page.
type Piece struct {
	// Place is FILE:LINE.
	Place string
	Text  string
	// Language is a sample's. Mark is what an HTML comment just above it says.
	Language, Mark string
}

// Errorf returns a fault of the piece, with its place.
func (p Piece) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p.Place, fmt.Errorf(format, args...))
}

// Read returns the pages of the checkout at root.
func Read(root string) (pages []Page, err error) {
	for _, dir := range []string{"", "docs/"} {
		files, err := filepath.Glob(filepath.Join(root, dir, "*.md"))
		if err != nil || len(files) == 0 {
			return nil, fmt.Errorf("found no pages in %s/%s", root, dir)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			pages = append(pages, Parse(dir+filepath.Base(file), source))
		}
	}
	return pages, nil
}

// Parse reads a page as GitHub shows it.
func Parse(path string, source []byte) Page {
	page := Page{Path: path, Anchors: map[string]bool{}}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // nothing here fails
		if !entering {
			return ast.WalkContinue, nil
		}
		piece := func(text string) Piece {
			return Piece{Place: fmt.Sprint(path, ":", 1+bytes.Count(source[:max(0, node.Pos())], []byte("\n"))), Text: text}
		}
		switch node := node.(type) {
		case *ast.Heading:
			page.addAnchor(words(node, source))
		case *ast.Link:
			page.Links = append(page.Links, piece(string(node.Destination)))
		case *ast.Image:
			page.Links = append(page.Links, piece(string(node.Destination)))
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, piece(words(node, source)))
		case *ast.FencedCodeBlock:
			sample := piece(string(node.Lines().Value(source)))
			sample.Language = string(node.Language(source))
			if comment, is := node.PreviousSibling().(*ast.HTMLBlock); is {
				sample.Mark = strings.Trim(string(comment.Lines().Value(source)), "<!-> \n")
			}
			page.Samples = append(page.Samples, sample)
		}
		return ast.WalkContinue, nil
	})
	return page
}

func words(node ast.Node, source []byte) (all string) {
	if leaf, is := node.(*ast.Text); is {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += words(child, source)
	}
	return all
}

func (p Page) addAnchor(heading string) {
	name := strings.Map(func(r rune) rune {
		if r == ' ' {
			return '-'
		} else if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	anchor := name
	for n := 1; p.Anchors[anchor]; n++ {
		anchor = fmt.Sprint(name, "-", n)
	}
	p.Anchors[anchor] = true
}
