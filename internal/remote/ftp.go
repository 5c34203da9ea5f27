package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"dxp/internal/config"
)

// ftpFolder is passive, and its data connections go only to the control connection's address.
// It names files by absolute paths, in which no server takes a leading ~ or - for more than text.
type ftpFolder struct {
	control net.Conn
	server  *ftp.ServerConn
	base    string
	times   map[string]map[string]exactTime // by subfolder and base name
}

// exactTime is what MDTM said of a file that LIST dates only to the minute.
type exactTime struct {
	listed   Entry
	since    time.Time // it has been listed so
	modified time.Time
	final    bool // its minute was over, so another write would show in the list
}

func openFTP(ctx context.Context, address *url.URL, trust config.Trust) (Folder, error) {
	f := &ftpFolder{times: map[string]map[string]exactTime{}}
	if err := f.start(ctx, address, trust); err != nil {
		if f.control != nil {
			_ = f.control.Close()
		}
		return nil, err
	}
	return f, nil
}

func (f *ftpFolder) start(ctx context.Context, address *url.URL, trust config.Trust) error {
	secure, err := TLS(address, trust)
	if err != nil {
		return err
	}
	port, options := "21", []ftp.DialOption{ftp.DialWithDialFunc(func(_, to string) (net.Conn, error) {
		conn, err := Dial(ctx, to)
		isData := f.control != nil
		if !isData {
			f.control = conn
		}
		switch {
		case err != nil || address.Scheme == "ftp":
		case isData:
			conn = &securedData{Conn: tls.Client(conn, secure)}
		case address.Scheme == "ftps":
			conn = tls.Client(conn, secure)
		}
		return conn, err
	})}
	switch address.Scheme {
	case "ftpes":
		options = append(options, ftp.DialWithExplicitTLS(secure))
	case "ftps":
		port, options = "990", append(options, ftp.DialWithTLS(secure))
	}
	if f.server, err = ftp.Dial(HostPort(address, port), options...); err != nil {
		return err
	}
	password, _ := address.User.Password()
	if err := f.server.Login(cmp.Or(address.User.Username(), "anonymous"), password); err != nil {
		return fmt.Errorf("log in: %w", err)
	}
	if dir := strings.TrimPrefix(address.Path, "/"); dir != "" {
		if err := f.server.ChangeDir(dir); err != nil {
			return missingFolder(dir, err)
		}
	}
	f.base, err = f.server.CurrentDir()
	return err
}

// securedData is a data connection with TLS.
type securedData struct {
	*tls.Conn
	download bool
}

func (c *securedData) Read(p []byte) (int, error) {
	c.download = true
	return c.Conn.Read(p)
}

// Close lets the server end an upload. With its session tickets unread, closing would reset the
// connection, and the server would lose the end of the file.
func (c *securedData) Close() error {
	if !c.download && c.CloseWrite() == nil {
		_ = c.NetConn().(*watchedConn).Conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	_ = c.NetConn().Close() // the control connection says how the transfer went
	return nil
}

func (f *ftpFolder) at(name string) string { return path.Join(f.base, name) }

// list changes to the folder first, since LIST takes its argument for a pattern.
func (f *ftpFolder) list(dir string) (entries []Entry, err error) {
	if err := f.server.ChangeDir(f.at(dir)); err != nil {
		return nil, err
	}
	listed, err := f.server.List("")
	for _, e := range listed {
		kind := map[ftp.EntryType]Kind{ftp.EntryTypeFile: File, ftp.EntryTypeFolder: Dir}[e.Type]
		if e.Name != "." && e.Name != ".." {
			entries = append(entries, Entry{e.Name, kind, int64(e.Size), e.Time.Truncate(time.Second), !f.server.IsTimePreciseInList()})
		}
	}
	return entries, err
}

func (f *ftpFolder) List(dir string) ([]Entry, error) {
	entries, err := f.list(dir)
	if err != nil || f.server.IsTimePreciseInList() || !f.server.IsGetTimeSupported() {
		return entries, err
	}
	times := map[string]exactTime{}
	for i, e := range entries {
		if e.Kind != File {
			continue
		}
		known := f.times[dir][e.Name]
		if known.listed != e {
			known = exactTime{listed: e, since: time.Now()}
		}
		if !known.final {
			known.final = time.Since(known.since) > time.Minute
			if known.modified, err = f.server.GetTime(f.at(path.Join(dir, e.Name))); refusal(err) != 0 {
				continue // it has just gone
			} else if err != nil {
				return nil, err
			}
		}
		times[e.Name], entries[i].Modified, entries[i].Coarse = known, known.modified.Truncate(time.Second), false
	}
	f.times[dir] = times
	return entries, nil
}

// refusal returns the code of a server's negative answer, or 0 for any other outcome.
func refusal(err error) int {
	if answer, ok := errors.AsType[*textproto.Error](err); ok {
		return answer.Code
	}
	return 0
}

func (f *ftpFolder) Stat(name string) (e Entry, err error) {
	e = Entry{Name: path.Base(name), Kind: File}
	e.Size, err = f.server.FileSize(f.at(name))
	if err == nil && f.server.IsGetTimeSupported() {
		e.Modified, err = f.server.GetTime(f.at(name))
		e.Modified = e.Modified.Truncate(time.Second)
	}
	switch refusal(err) {
	case ftp.StatusFileUnavailable:
		return Entry{}, fs.ErrNotExist
	case ftp.StatusBadCommand, ftp.StatusNotImplemented: // it has no SIZE
		return f.find(name)
	}
	return e, err
}

// find is Stat by a list, which is slow and can tell a link.
func (f *ftpFolder) find(name string) (Entry, error) {
	entries, err := f.list(path.Dir(name))
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == path.Base(name) }); i >= 0 {
		return entries[i], nil
	}
	return Entry{}, cmp.Or(err, fs.ErrNotExist)
}

func (f *ftpFolder) Read(name string, offset, length int64, use func(io.Reader) error) error {
	data, err := f.server.RetrFrom(f.at(name), uint64(offset))
	if err != nil {
		return err
	}
	part := &io.LimitedReader{R: data, N: length}
	if err = use(part); err == nil && part.N == 0 {
		_, _ = data.Read(make([]byte, 1)) // a file that ends here is closed in good order
	}
	if closed := data.Close(); part.N > 0 || refusal(closed) == 0 { // else it complains that the rest was not wanted
		return cmp.Or(err, closed)
	}
	return err
}

func (f *ftpFolder) Write(name string, fill func(io.Writer) error) error {
	content, into := io.Pipe()
	filled := make(chan error)
	go func() {
		err := fillBuffered(into, fill)
		_ = into.Close() // in good order even after a failure, which spares the connection
		filled <- err
	}()
	err := f.server.Stor(f.at(name), content)
	_ = content.Close()
	return cmp.Or(err, <-filled)
}

func (f *ftpFolder) Rename(from, to string, replace bool) error {
	if !replace { // most servers would
		if err := checkFree(f, to); err != nil {
			return err
		}
	}
	return renameOver(f, from, to, replace, func() error { return f.server.Rename(f.at(from), f.at(to)) })
}

func (f *ftpFolder) Remove(name string) error { return f.server.Delete(f.at(name)) }

func (f *ftpFolder) MakeDir(dir string) error {
	refused := f.server.MakeDir(f.at(dir))
	if refused == nil {
		return nil
	}
	if e, err := f.find(dir); err != nil {
		return refused
	} else if e.Kind != Dir {
		return notAFolder(dir)
	}
	return nil
}

func (*ftpFolder) Sync(string) error { return nil }

func (*ftpFolder) Parallel() int { return 1 }

func (f *ftpFolder) Close() { _ = f.server.Quit() }
