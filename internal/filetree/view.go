package filetree

import (
	"cmp"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/message"
)

// The modes say what an account may do. Those under /receive are writable, as deleting takes that.
const (
	fixedFolder = fs.ModeDir | 0o555
	openFolder  = fs.ModeDir | 0o755
	fileMode    = 0o644
)

// View is the tree as one connection sees it. It is safe for concurrent use, and needs no closing.
type View struct {
	account *account
	session *exchange.Session
	start   string
	since   time.Time
	names   encoding.Encoding // nil for UTF-8
	utf8    atomic.Bool

	mu   sync.Mutex
	read map[string]uint64 // what each path under /receive was when it was last opened
}

// View returns the tree of the account that has logged in.
func (t *Tree) View(session *exchange.Session) *View {
	a := t.account(session.Name())
	a.startAfresh()
	settings := a.settings()
	return &View{
		account: a, session: session, start: cmp.Or(settings.Start, "/"), since: t.x.Now(), names: settings.NameEncoding(),
		read: map[string]uint64{},
	}
}

// Start returns the absolute path of the folder in which a client begins.
func (v *View) Start() string { return v.Encode(v.start) }

// Info describes a file or a folder.
type Info struct {
	Name     string
	Size     int64
	Modified time.Time
	// Mode has fs.ModeDir for a folder, and permission bits that show what the account may do.
	Mode fs.FileMode
}

func notFound(name string) error { return fault.New(fault.NotFound, "there is no %q", name) }

func isFolder(name string) error { return fault.New(fault.Conflict, "%q is a folder", name) }

func notFolder(name string) error { return fault.New(fault.Conflict, "%q is not a folder", name) }

// locate returns where a client's path leads, if the account may go there.
func (v *View) locate(name string) (place, error) {
	name, err := v.absolute(name)
	if err != nil {
		return place{}, err
	}
	return v.resolve(name)
}

func (v *View) resolve(name string) (at place, err error) {
	switch at = placeOf(v.account.settings().Resolve(name)); {
	case at.queue == "":
	case at.area == config.SendFolder:
		_, err = destination(v.session, at.queue)
	default:
		err = v.session.MayReceive(message.Destination{Kind: message.Queue, Name: at.queue})
	}
	return at, cmp.Or(v.session.Valid(), err)
}

// locateNew is locate for a path that is to be made. So is its queue, if the app may create that.
func (v *View) locateNew(name string) (place, error) {
	at, err := v.locate(name)
	if fault.CodeOf(err) == fault.NotFound && at.area == config.SendFolder && message.CheckName(at.queue) == nil {
		to, _ := destination(v.session, at.queue)
		err = v.session.CheckSend(to)
	}
	return at, err
}

// given reports whether a place is a folder that no client has made: one of the tree's own, or
// one that the account's settings lead to.
func (v *View) given(at place) bool {
	if at.name == "" && slices.Contains([]string{"/", config.SendFolder, config.ReceiveFolder, config.HomeFolder}, at.area) {
		return true
	}
	for name := range v.givenPaths() {
		if within(name, at.path) {
			return true
		}
	}
	return false
}

func (v *View) givenPaths() iter.Seq[string] {
	settings := v.account.settings()
	return func(yield func(string) bool) {
		for from, to := range settings.Aliases {
			if !yield(from) || !yield(to) {
				return
			}
		}
		yield(settings.Resolve(v.start))
	}
}

// within reports whether name is a folder or lies below it.
func within(name, folder string) bool {
	return folder == "/" || strings.HasPrefix(name+"/", folder+"/")
}

// Stat describes a file or a folder. An upload that broke off has the size to resume from.
func (v *View) Stat(name string) (Info, error) {
	name, err := v.absolute(name)
	if err != nil {
		return Info{}, err
	}
	info, err := v.stat(name)
	info.Name = v.Encode(path.Base(name))
	return info, err
}

func (v *View) stat(name string) (Info, error) {
	at, err := v.resolve(name)
	switch {
	case err != nil:
		return Info{}, err
	case at.area == config.ReceiveFolder && !v.given(at):
		return v.statWaiting(at)
	}
	v.account.mu.Lock()
	defer v.account.mu.Unlock()
	switch e := v.account.find(at.path); {
	case e != nil:
		return v.describe(e), nil
	case !v.given(at):
		return Info{}, notFound(name)
	case at.queue == "" && at.area != config.HomeFolder:
		return Info{Modified: v.since, Mode: fixedFolder}, nil
	}
	return Info{Modified: v.since, Mode: openFolder}, nil
}

// describe is called with the account locked.
func (v *View) describe(e *entry) Info {
	info := Info{Name: path.Base(e.path), Size: e.size, Modified: e.modified, Mode: fileMode}
	if e.state == folder {
		info.Mode = openFolder
	}
	// Other connections resume from the size, so they see only what would outlast a break.
	if w := e.writer; w != nil && (w.view == v || !w.undoable.Load()) {
		info.Size = w.size.Load()
	}
	return info
}

// List describes what a folder holds, in the order of the names.
func (v *View) List(name string) ([]Info, error) {
	name, err := v.absolute(name)
	if err != nil {
		return nil, err
	}
	if info, err := v.stat(name); err != nil {
		return nil, err
	} else if !info.Mode.IsDir() {
		return nil, notFolder(name)
	}
	at := placeOf(v.account.settings().Resolve(name))
	found := map[string]Info{}
	if at.area == config.ReceiveFolder && at.queue != "" {
		if err := v.listWaiting(at, found); err != nil {
			return nil, err
		}
	}
	v.account.mu.Lock()
	for child, e := range v.account.folders[at.path] {
		found[child] = v.describe(e)
	}
	v.account.mu.Unlock()
	for _, child := range v.givenIn(name, at) {
		if info, err := v.stat(path.Join(name, child)); err == nil { // else the account may not use it
			found[child] = info
		}
	}
	infos := make([]Info, 0, len(found))
	for _, child := range slices.Sorted(maps.Keys(found)) {
		info := found[child]
		info.Name = v.Encode(child)
		infos = append(infos, info)
	}
	return infos, nil
}

// givenIn returns the names of the given folders that may lie in one.
func (v *View) givenIn(name string, at place) (names []string) {
	doc, _ := v.account.x.Config()
	switch at.path {
	case "/":
		names = []string{config.HomeFolder[1:], config.ReceiveFolder[1:], config.SendFolder[1:]}
	case config.SendFolder:
		names = slices.AppendSeq(slices.Collect(maps.Keys(doc.Queues)), maps.Keys(doc.Topics))
	case config.ReceiveFolder:
		names = slices.Collect(maps.Keys(doc.AllReadable()))
	}
	toward := func(given, folder string) {
		if rest, below := strings.CutPrefix(given, strings.TrimSuffix(folder, "/")+"/"); below && rest != "" {
			child, _, _ := strings.Cut(rest, "/")
			names = append(names, child)
		}
	}
	for given := range v.givenPaths() {
		toward(given, at.path)
	}
	for from := range v.account.settings().Aliases {
		toward(from, name)
	}
	return names
}

// Reader reads a file as it was when it was opened.
type Reader struct {
	info Info

	mu       sync.Mutex
	body     io.ReadSeekCloser
	position int64
}

// Open opens a file for reading.
func (v *View) Open(name string) (*Reader, error) {
	at, err := v.locate(name)
	switch {
	case err != nil:
		return nil, err
	case v.given(at):
		return nil, isFolder(at.path)
	case at.area == config.ReceiveFolder:
		return v.openWaiting(at)
	}
	v.account.mu.Lock()
	defer v.account.mu.Unlock()
	e := v.account.find(at.path)
	if e == nil {
		return nil, notFound(at.path)
	} else if e.state == folder {
		return nil, isFolder(at.path)
	}
	body, err := v.account.store.openChecked(e.content)
	if err != nil {
		return nil, err
	}
	return &Reader{info: Info{v.Encode(path.Base(at.path)), e.size, e.modified, fileMode}, body: body}, nil
}

// Info describes the file.
func (r *Reader) Info() Info { return r.info }

// ReadAt is that of io.ReaderAt. With io.NewSectionReader it makes a stream.
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= r.info.Size {
		return 0, io.EOF
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset != r.position {
		if _, err := r.body.Seek(offset, io.SeekStart); err != nil {
			return 0, err
		}
	}
	n, err := io.ReadFull(r.body, p[:min(int64(len(p)), r.info.Size-offset)])
	switch r.position = offset + int64(n); {
	case err != nil: // an early end must not pass for the file's
		return n, fault.New(fault.Damaged, "the file cannot be read past byte %d of %d: %v", r.position, r.info.Size, err)
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

// Close lets the file go.
func (r *Reader) Close() error { return r.body.Close() }
