package config

import (
	"path/filepath"
	"strings"

	"dxp/message"
)

// Source is a configuration file.
type Source struct {
	Path string // absolute; relative paths in the file start at its folder
	Text []byte
}

// Parse reads a file that stands by itself, and checks all of it. Its variables need not be set.
// The error is a fault.Invalid that lists every problem with its line.
func Parse(src Source) (*Document, error) {
	found := &problems{file: src.Path}
	doc := src.decode(found)
	if doc != nil {
		doc.check(found)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	return doc, nil
}

// decode returns as much of the file as makes sense, with its paths absolute; nil if it is not YAML.
func (src Source) decode(found *problems) *Document {
	if found.root = readYAML(src.Text, found); found.root == nil {
		return nil
	}
	return src.place(found)
}

// place is decode for what has been read into found.root.
func (src Source) place(found *problems) *Document {
	doc := decodeDocument(found.root, found)
	src.placeTransfers(doc, found)
	for name, written := range sorted(doc.Databases) {
		if strings.Contains(name, "@") { // the tail of a password, cut off at a comma between { }
			line, _ := found.locate(path{"databases", name})
			found.atLine(line, "databases: a name cannot hold @: if this is part of a URL, put quotes around the URL")
			delete(doc.Databases, name)
			continue
		}
		if file, isFile := strings.CutPrefix(written, sqliteScheme); isFile && !strings.HasPrefix(file, "${") {
			doc.Databases[name] = sqliteScheme + src.sqliteFile(file, path{"databases", name}, found)
		}
	}
	src.placeBridges(doc.Bridges, found)
	src.placeStorage(doc, found)
	src.placeDirectories(doc, found)
	src.placeChannels(doc, found)
	for name, load := range doc.Loads {
		load.Queue = strings.TrimPrefix(load.Queue, string(message.Queue)+"/")
		doc.Loads[name] = load
	}
	return doc
}

func (src Source) sqliteFile(file string, at path, found *problems) string {
	// sqlite://a.db and sqlite:///a.db mean different files to different tools.
	if file == "" || file == ":memory:" || strings.HasPrefix(file, "//") || strings.Contains(file, "?") {
		found.at(at, "write the path of a file straight after the colon, with no // and no parameters: sqlite:data.db or sqlite:/srv/data.db")
	}
	return src.absolute(file, at, found)
}

func (src Source) absolute(file string, at path, found *problems) string {
	switch {
	case filepath.IsAbs(file):
		return filepath.Clean(file)
	case file == "~" || strings.HasPrefix(file, "~/"):
		found.at(at, "~ is not expanded here: write the whole path")
	case !filepath.IsAbs(src.Path):
		found.at(at, "the file's own folder is not a path on the node, so write an absolute path")
	}
	return filepath.Join(filepath.Dir(src.Path), file)
}
