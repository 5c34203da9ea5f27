package exchange

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
)

const (
	settingHistory = "history"
	settingVersion = "version/" // and its number: the document, compressed

	maxVersions     = 100
	maxHistoryBytes = 8 << 20
	maxNamedChanges = 20

	// firstUse is how a version comes about when an app creates a destination. A run of them keeps only its last.
	firstUse = "first use"
)

// Version is one state of the configuration.
type Version struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	Who    string    `json:"who"`
	// How is apply, edit, rollback or first use, and Source the file or the earlier version.
	How    string `json:"how"`
	Source string `json:"source,omitempty"`
	// Changes are the first of Count.
	Changes []config.Change `json:"changes"`
	Count   int             `json:"count"`
}

// storedVersion is in the history, the newest first.
type storedVersion struct {
	Version
	Bytes int `json:"bytes"`
}

func (x *Exchange) history() (all []storedVersion, err error) {
	if stored := x.setting(settingHistory); stored != nil {
		err = json.Unmarshal(stored, &all)
	}
	return all, err
}

func versionKey(number int) string { return settingVersion + strconv.Itoa(number) }

// remember returns what adds a version, to be called with the broker locked. It is called with x.adminMu held.
func (x *Exchange) remember(v Version, doc *config.Document, changes []config.Change) (store func(), err error) {
	if len(changes) == 0 {
		return func() {}, nil
	}
	earlier, err := x.history()
	text, invalid := doc.Marshal()
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level exists
	_, _ = packer.Write(text)                                 // nor does a buffer fail
	if err = errors.Join(err, invalid, packer.Close()); err != nil {
		return nil, err
	}
	v.Number, v.Time, v.Changes, v.Count = 1, x.Now().UTC().Truncate(time.Second), changes[:min(len(changes), maxNamedChanges)], len(changes)
	if len(earlier) > 0 {
		v.Number += earlier[0].Number
	}
	kept, total, gone := []storedVersion{{v, packed.Len()}}, packed.Len(), []int{}
	for i, old := range earlier {
		// The version before is kept whatever its size, so that the last change can be undone.
		if total += old.Bytes; i == 0 && v.How == firstUse && old.How == firstUse || i > 0 && total > maxHistoryBytes || len(kept) == maxVersions {
			gone = append(gone, old.Number)
		} else {
			kept = append(kept, old)
		}
	}
	list, err := json.Marshal(kept)
	return func() {
		x.broker.Set(versionKey(v.Number), packed.Bytes())
		x.broker.Set(settingHistory, list)
		for _, number := range gone {
			x.broker.Set(versionKey(number), nil)
		}
	}, err
}

// History returns the versions that are kept, the live one first.
func (s *Session) History() (versions []Version, err error) {
	if err := cmp.Or(s.Require(View), s.x.requireHub("configuration")); err != nil {
		return nil, err
	}
	stored, err := s.x.history()
	for _, v := range stored {
		versions = append(versions, v.Version)
	}
	return versions, err
}

// Configuration returns the whole live document and its version, which is 0 before the first change.
// The document holds any password that was written out, so show only its Export or its Entry.
func (s *Session) Configuration() (*config.Document, int, error) {
	a := s.x.access.Load()
	return a.state.Document(), a.version, s.Require(View)
}

// liveVersion is called with the broker locked.
func (x *Exchange) liveVersion() int {
	var newest [1]struct{ Number int }
	_ = json.Unmarshal(x.broker.Setting(settingHistory), &newest) // it is 0 while there is none
	return newest[0].Number
}

// version returns a kept document. Version 0 is the empty one.
func (x *Exchange) version(number int) (*config.Document, error) {
	packed := x.setting(versionKey(number))
	if number == 0 {
		return &config.Document{}, nil
	} else if packed == nil {
		return nil, fault.New(fault.NotFound, "version %d of the configuration is not kept: 'dxp config history' shows those that are", number)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	state, err := config.UnmarshalState(text)
	return state.Document(), err
}

// Diff returns what differs between two versions, without secrets. With nil, to is the live one,
// and from the one that is kept before to.
func (s *Session) Diff(from, to *int) ([]config.Difference, error) {
	versions, err := s.History()
	if err != nil || len(versions) == 0 {
		return nil, err
	}
	to = cmp.Or(to, &versions[0].Number)
	previous := max(*to-1, 0)
	if i := slices.IndexFunc(versions, func(v Version) bool { return v.Number < *to }); i >= 0 {
		previous = versions[i].Number
	}
	before, errBefore := s.x.version(*cmp.Or(from, &previous))
	after, errAfter := s.x.version(*to)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, err
	}
	return config.Diff(before, after), nil
}

// EditOptions adjust Edit, Replace and RollBack.
type EditOptions struct {
	DryRun bool // only say what would change
	// Base is the version that the editor started from. If it is set, nobody else's later change is overwritten.
	Base *int
}

// Edit sets and removes entries, all or none. No later restart or apply of an unchanged file undoes it.
func (s *Session) Edit(options EditOptions, edits ...config.Edit) ([]config.Difference, error) {
	touches := func(c config.Change) bool {
		return slices.ContainsFunc(edits, func(e config.Edit) bool { return e.Section == c.Section && e.Name == c.Name })
	}
	return s.revise(Version{How: "edit"}, options, touches, func(live config.State) (config.State, []config.Change, error) {
		return live.Edit(s.x.besideData(), edits...)
	})
}

// Replace is Edit for the whole document, as YAML.
func (s *Session) Replace(options EditOptions, text []byte) ([]config.Difference, error) {
	return s.revise(Version{How: "edit"}, options, nil, func(live config.State) (config.State, []config.Change, error) {
		return live.Replace(config.Source{Path: s.x.besideData(), Text: text})
	})
}

// RollBack makes a new version that is like an earlier one. It does not bring back the keys of an app that was removed.
func (s *Session) RollBack(options EditOptions, to int) ([]config.Difference, error) {
	return s.revise(Version{How: "rollback", Source: strconv.Itoa(to)}, options, nil, func(live config.State) (config.State, []config.Change, error) {
		if to == 0 {
			return live, nil, fault.New(fault.Invalid, "name a version from 'dxp config history'")
		}
		earlier, err := s.x.version(to)
		if err != nil {
			return live, nil, err
		}
		return live.RollBack(earlier)
	})
}

// besideData is a file from whose folder the relative paths of an edit start.
func (x *Exchange) besideData() string {
	path, _ := filepath.Abs(x.Dir) // without it, a relative path is refused
	return path
}

// revision makes the next state from the live one.
type revision func(live config.State) (config.State, []config.Change, error)

func (s *Session) revise(v Version, options EditOptions, touches func(config.Change) bool, next revision) (differences []config.Difference, err error) {
	var before, after *config.Document
	_, err = s.reconfigure(v, options.DryRun, func(live config.State) (config.State, []config.Change, error) {
		if err := s.x.checkBase(options.Base, touches); err != nil {
			return live, nil, err
		}
		state, changes, err := next(live)
		before, after = live.Document(), state.Document()
		return state, changes, err
	})
	if err != nil {
		return nil, err
	}
	return config.Diff(before, after), nil
}

// checkBase refuses an edit if an entry that it touches has changed since base. With nil it touches all.
func (x *Exchange) checkBase(base *int, touches func(config.Change) bool) error {
	a := x.access.Load()
	if base == nil || *base == a.version {
		return nil
	}
	if old, err := x.version(*base); err == nil && touches != nil &&
		!slices.ContainsFunc(config.Diff(old, a.state.Document()), func(d config.Difference) bool { return touches(d.Change) }) {
		return nil
	}
	return fault.New(fault.Conflict, "somebody else has changed this since you opened it, so nothing was changed: "+
		"the configuration was at version %d and is at %d, so look at what differs, and start again", *base, a.version)
}

// errNotValid stands in the audit log for problems, which may quote a misplaced secret.
var errNotValid = fault.New(fault.Invalid, "the configuration is not valid")

// reconfigure is every change of the configuration that somebody asks for.
func (s *Session) reconfigure(v Version, dryRun bool, next revision) (changes []config.Change, err error) {
	x, version := s.x, 0
	if err = cmp.Or(s.Require(Administer), x.requireHub("configuration")); err == nil {
		x.adminMu.Lock()
		defer x.adminMu.Unlock()
		v.Who = s.name
		changes, err = x.apply(v, dryRun, next)
		version = x.access.Load().version
	}
	switch action, outcome := "config."+v.How, err; {
	case dryRun:
	case err != nil:
		if fault.CodeOf(err) == fault.Invalid {
			outcome = errNotValid
		}
		s.Record(&outcome, action, v.Source)
	case len(changes) > 0:
		x.Log.Info("configuration applied", "from", cmp.Or(v.Source, v.How), "version", version, "changes", len(changes))
		s.Record(&err, action, v.Source, "version", version, "changes", Version{Changes: changes, Count: len(changes)}.Summary(maxNamedChanges))
	}
	return changes, err
}

// Summary names the first of the changes, and counts the rest.
func (v Version) Summary(named int) string {
	var names []string
	for _, c := range v.Changes[:min(len(v.Changes), named)] {
		names = append(names, fmt.Sprintf("%s %s/%s", c.Action, c.Section, c.Name))
	}
	if more := v.Count - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

func applying(source config.Source, prune bool) revision {
	return func(live config.State) (config.State, []config.Change, error) { return live.Apply(source, prune) }
}
