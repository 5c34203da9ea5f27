package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// stateVersion is the version of what Marshal writes.
const stateVersion = 1

// The actions of a Change.
const (
	Added   = "add"
	Changed = "change"
	Removed = "remove"
)

// Change says what applying a file did to one entry. It holds no settings, so it is safe to log.
type Change struct {
	Action  string `json:"action"`
	Section string `json:"section"`
	Name    string `json:"name"`
}

// State is the live document, and what each file held when it was last applied.
// It never changes, and the zero value is an empty one.
type State struct {
	doc     *Document
	applied map[string]*value // by the file's path
}

// storedState is a State as it is kept on disk.
type storedState struct {
	Version int               `json:"version"`
	Live    *value            `json:"live"`
	Applied map[string]*value `json:"applied"`
}

// Document returns the live document, which is never nil.
func (s State) Document() *Document {
	if s.doc == nil {
		return &Document{}
	}
	return s.doc
}

// Marshal returns the state for UnmarshalState. It holds any password that was written out.
func (s State) Marshal() ([]byte, error) {
	return json.Marshal(storedState{Version: stateVersion, Live: s.Document().tree(), Applied: s.applied})
}

// UnmarshalState reads what Marshal wrote; no bytes are an empty state. The rules are not checked
// again, so that a stricter release still starts on an older one's configuration.
func UnmarshalState(data []byte) (State, error) {
	if len(data) == 0 {
		return State{}, nil
	}
	var stored storedState
	if err := json.Unmarshal(data, &stored); err != nil {
		return State{}, fmt.Errorf("reading the stored configuration: %w", err)
	}
	if stored.Version != stateVersion || stored.Live == nil {
		return State{}, fmt.Errorf("the stored configuration has version %d, and this dxp reads version %d: run the release that wrote it", stored.Version, stateVersion)
	}
	found := &problems{file: "the stored configuration"}
	doc := decodeDocument(stored.Live, found)
	if err := found.err(); err != nil {
		return State{}, err
	}
	return State{doc: doc, applied: stored.Applied}, nil
}

// Apply returns the state after a file is applied, and the entries that differ.
//
// Only what the file changed since it was last applied is taken from it, so applying it again never
// undoes a later edit from elsewhere, and no entry is removed. With prune, the result is the file.
// The state may differ even if no entry does, because it remembers the file.
func (s State) Apply(src Source, prune bool) (State, []Change, error) {
	found := &problems{file: src.Path}
	file := src.decode(found)
	if file == nil {
		return s, nil, found.err()
	}
	if prune && found.root.Shape == empty { // as a failed export leaves it
		found.atLine(0, "the file is empty, and pruning with it would remove everything: write {} in it if you mean that")
	}
	live, written := s.Document().tree(), file.tree()
	merged := written
	if !prune {
		merged = mergeFile(live, s.applied[src.Path], written)
	}
	doc, err := s.resolve(merged, file, found)
	if err != nil {
		return s, nil, err
	}
	applied := map[string]*value{}
	maps.Copy(applied, s.applied)
	applied[src.Path] = written
	return State{doc: doc, applied: applied}, changes(live, doc.tree()), nil
}

// resolve returns the checked document of merged, in which file is what has just been written.
func (s State) resolve(merged *value, file *Document, found *problems) (*Document, error) {
	doc := decodeDocument(merged, found)
	doc.resolveDatabases(file, s.Document(), found)
	doc.resolveBridges(file, s.Document(), found)
	doc.resolveAdapters(file, found)
	doc.resolveTransfers(file, s.Document(), found)
	doc.resolveDirectories(file, found)
	doc.resolveChannels(file, found)
	doc.check(found)
	return doc, found.err()
}

// resolveDatabases puts back the passwords that an export hid, and makes sure that the node can
// fill in the variables of the file's databases.
func (d *Document) resolveDatabases(file, live *Document, found *problems) {
	for name, written := range sorted(d.Databases) {
		if _, inFile := file.Databases[name]; !inFile || checkWrittenURL(written, checkDatabaseURL) != nil {
			continue // check reports the latter
		}
		restored, err := restorePasswords(written, live.Databases[name])
		if err == nil {
			d.Databases[name] = restored
			_, err = expandURL(restored, checkDatabaseURL)
		}
		if err != nil {
			found.at(path{"databases", name}, "%v", err)
		}
	}
}

// mergeFile applies to live the difference between a file as it was and as it is.
// An entry that the file no longer holds stays.
func mergeFile(live, was, is *value) *value {
	merged := &value{Shape: mapping}
	wasSections, isSections := was.byKey(), is.byKey()
	for _, section := range live.Children {
		entries := section.byKey()
		wasEntries := wasSections[section.Key].byKey()
		for name, entry := range isSections[section.Key].byKey() {
			if entry = merge(entries[name], wasEntries[name], entry); entry != nil {
				entries[name] = entry
			}
		}
		merged.Children = append(merged.Children, &value{Key: section.Key, Shape: mapping, Children: slices.Collect(maps.Values(entries))})
	}
	return merged
}

// merge is the three-way merge of one value; nil is an absent one. Mappings merge key by key,
// and anything else that the file changed is replaced whole.
func merge(live, was, is *value) *value {
	if equal(was, is) {
		return live
	}
	if slices.ContainsFunc([]*value{live, was, is}, func(v *value) bool { return v == nil || v.Shape != mapping }) {
		return is
	}
	merged := &value{Key: is.Key, Shape: mapping}
	liveKeys, wasKeys, isKeys := live.byKey(), was.byKey(), is.byKey()
	add := func(key string) {
		if child := merge(liveKeys[key], wasKeys[key], isKeys[key]); child != nil {
			merged.Children = append(merged.Children, child)
		}
	}
	for _, child := range is.Children {
		add(child.Key)
	}
	for _, child := range live.Children {
		if isKeys[child.Key] == nil {
			add(child.Key)
		}
	}
	return merged
}

// changes lists the entries that differ between the trees of two documents, in the document's order.
func changes(before, after *value) []Change {
	var list []Change
	for i, section := range after.Children {
		old, now := before.Children[i].byKey(), section.byKey()
		for _, entry := range section.Children {
			if old[entry.Key] == nil {
				list = append(list, Change{Added, section.Key, entry.Key})
			} else if !equal(old[entry.Key], entry) {
				list = append(list, Change{Changed, section.Key, entry.Key})
			}
		}
		for _, entry := range before.Children[i].Children {
			if now[entry.Key] == nil {
				list = append(list, Change{Removed, section.Key, entry.Key})
			}
		}
	}
	return list
}
