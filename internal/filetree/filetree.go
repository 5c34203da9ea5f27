// Package filetree shows an account the exchange as folders and files. It holds the rules that
// SFTP and FTP share: /send/QUEUE/ takes uploads, /receive/QUEUE/ shows what is waiting, and
// /home/ is private.
//
// Paths and names are in the client's own encoding, going in and coming out. A path is absolute,
// or starts at View.Start; ".." stops at the root. Errors are faults: NotFound, Forbidden,
// Conflict (it exists, is not empty or is of the other kind), Invalid (a bad name or offset),
// TooLarge (a limit), Full (the quota, the queue or the disk) and Unauthenticated (the key was
// revoked). Their text is UTF-8, for View.Encode.
package filetree

import (
	"context"
	"io/fs"
	"log/slog"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
)

var errUnbuilt = fault.New(fault.Unavailable, "the node serves no files")

// Tree is the files of all accounts of a node. It is safe for concurrent use.
type Tree struct{}

// Open recovers the tree, and starts sending what has settled and removing what has expired.
func Open(*exchange.Exchange, *slog.Logger) (*Tree, error) { return &Tree{}, nil }

// Close stops the tree's own work. Every Writer must have ended.
func (t *Tree) Close() {}

// View is the tree as one connection sees it. It is safe for concurrent use, and needs no closing.
type View struct{}

// View returns the tree of the account that has logged in.
func (t *Tree) View(*exchange.Session) *View { return &View{} }

// Start returns the absolute path of the folder in which a client begins.
func (v *View) Start() string { return "/" }

// Encode turns text, such as an error's, into the client's encoding.
func (v *View) Encode(text string) string { return text }

// UTF8 reports whether the client's encoding is UTF-8.
func (v *View) UTF8() bool { return true }

// UseUTF8 is for a client that asks for UTF-8, whatever its account's encoding.
func (v *View) UseUTF8() {}

// Info describes a file or a folder.
type Info struct {
	Name     string
	Size     int64
	Modified time.Time
	// Mode has fs.ModeDir for a folder, and permission bits that show what the account may do.
	Mode fs.FileMode
}

// Stat describes a file or a folder. An upload that broke off has the size to resume from.
func (v *View) Stat(path string) (Info, error) { return Info{}, errUnbuilt }

// List describes what a folder holds, in the order of the names.
func (v *View) List(path string) ([]Info, error) { return nil, errUnbuilt }

// Mkdir makes a folder.
func (v *View) Mkdir(ctx context.Context, path string) error { return errUnbuilt }

// Rmdir removes an empty folder.
func (v *View) Rmdir(ctx context.Context, path string) error { return errUnbuilt }

// Remove deletes a file. Under /receive that acknowledges it.
func (v *View) Remove(ctx context.Context, path string) error { return errUnbuilt }

// Rename moves a file or a folder, and replaces a file that has the new name. A finished upload
// that thereby gets a name under /send that is not temporary is sent.
func (v *View) Rename(ctx context.Context, from, to string) error { return errUnbuilt }

// SetModified records the client's time for a file. Modes and owners are not kept, so a protocol
// answers a change of those with Stat.
func (v *View) SetModified(ctx context.Context, path string, modified time.Time) error {
	return errUnbuilt
}

// Reader reads a file as it was when it was opened.
type Reader struct{}

// Open opens a file for reading.
func (v *View) Open(path string) (*Reader, error) { return nil, errUnbuilt }

// Info describes the file.
func (r *Reader) Info() Info { return Info{} }

// ReadAt is that of io.ReaderAt. With io.NewSectionReader it makes a stream.
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) { return 0, errUnbuilt }

// Close lets the file go.
func (r *Reader) Close() error { return nil }

// WriteOptions say how a file is opened for writing. FTP's STOR is Create and Truncate, its APPE
// is Create and Append, and its STOR after REST is Create, Truncate and Offset.
type WriteOptions struct {
	Create    bool // make it if it is not there
	Exclusive bool // fail if it is there
	// Truncate drops what the file holds from Offset on. Write starts at Offset, which must not
	// lie past the end.
	Truncate bool
	Offset   int64
	// Append makes Write start at the end.
	Append bool
	// Settle holds the sending back for the account's settle time after Close, for a protocol in
	// which a transfer that was cut can look complete. A resume within that time goes on with it.
	Settle bool
}

// Writer is an upload, which must end with Close or Break. It is for one goroutine at a time,
// but any may call Break.
type Writer struct{}

// Create opens a file for writing. An earlier Writer of the same file is broken, as its client
// has most likely lost its connection.
func (v *View) Create(ctx context.Context, path string, options WriteOptions) (*Writer, error) {
	return nil, errUnbuilt
}

// Write adds to what was last written. After an error, Close fails too.
func (w *Writer) Write(p []byte) (int, error) { return 0, errUnbuilt }

// WriteAt is that of io.WriterAt.
func (w *Writer) WriteAt(p []byte, offset int64) (int, error) { return 0, errUnbuilt }

// Close ends an upload that the client has said is complete. If it succeeds, the file is on disk,
// and is sent once even if the node is killed. If it fails, it is as Break.
func (w *Writer) Close() error { return errUnbuilt }

// Break ends an upload that was cut off. Nothing is sent, and what has arrived can be resumed.
// After Close it does nothing, so it can be deferred.
func (w *Writer) Break() {}
