package load

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"dxp/fault"
	"dxp/internal/convert"
)

// readVersion appends the rows of a watched file that no other version of it has added.
func (fd *feed) readVersion(ctx context.Context, f *file, body io.ReadSeeker) error {
	before, after := f.source.around(f.stamp)
	g := &growth{file: f}
	own := &progress{Size: f.about.Size, Stamp: f.stamp, Root: f.stamp, Message: f.ID, SHA256: f.about.SHA256[:]}
	covered, err := fd.grewInto(f, after)
	if covered {
		g.loaded.Line, own.Root, own.Base = math.MaxInt64, after.Root, after.Base
	} else if err == nil && before != nil && before.Size <= f.about.Size {
		var grown bool
		if grown, err = startsWith(body, before.Size, before.SHA256); grown {
			g.loaded, g.last, own.Root, own.Base = before.Last, before.Last, before.Root, before.Base
		}
		if grown && after != nil && after.Root == before.Root { // a later version has grown from before in another way
			own.Root, own.Base = f.stamp, before.Last
		}
		if grown && before.Size == f.about.Size {
			g.loaded = lastRow{Line: math.MaxInt64}
		}
	}
	if err == nil {
		_, err = body.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = fd.readWhole(ctx, f, body, g)
	}
	if err == nil && g.loaded.Member != "" && !g.reached {
		err = unreadable("this archive has grown, and the format no longer reads " + g.loaded.Member + ", where its earlier version ended: run dxp reload, and retry it")
	}
	if own.Last = g.last; err == nil {
		f.progress = own
	}
	return err
}

// grewInto reports whether a later version, which overtook f and is loaded, starts with all of f.
func (fd *feed) grewInto(f *file, later *progress) (bool, error) {
	if later == nil {
		return false, nil
	}
	if later.Size <= f.about.Size {
		return bytes.Equal(later.SHA256, f.about.SHA256[:]), nil
	}
	body, err := fd.openKept(later.Message)
	if fault.CodeOf(err) == fault.NotFound {
		return false, unreadable(fmt.Sprintf("a later, longer version of this file (%s) is loaded and is not kept, so there is no telling "+
			"whether it held these rows: drop this dead letter if it did, or send the file with dxp put", later.Message))
	} else if err != nil {
		return false, err
	}
	defer func() { _ = body.Close() }()
	return startsWith(body, f.about.Size, f.about.SHA256[:])
}

func startsWith(body io.Reader, size int64, sum []byte) (bool, error) {
	hash := sha256.New()
	if _, err := io.CopyN(hash, body, size); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return bytes.Equal(hash.Sum(nil), sum), nil
}

// lastRow is the last row, good or bad, of a version. Its writer may not have finished it.
type lastRow struct {
	Line  int64  `json:"line"`
	Sum   uint32 `json:"sum"`   // of its text
	Stamp int64  `json:"stamp"` // of the version that loaded it
	// Member is set in an archive, which grows by whole members, and whose lines start again in each.
	Member string `json:"member,omitempty"`
}

// growth tells the new rows of a file that has grown from those that are loaded.
type growth struct {
	file         *file
	loaded, last lastRow
	reached      bool // the member that was last has come
}

// sift returns the new part of a batch. If the row in which the earlier version ended has
// changed, it counts as new, and cut says what to take back.
func (g *growth) sift(batch *convert.Batch) (records []convert.Record, rejects []convert.Reject, cut *retraction) {
	records, rejects = batch.Records, batch.Rejects
	if g.loaded.Member != "" {
		if batch.Member == g.loaded.Member || !g.reached {
			g.reached = batch.Member == g.loaded.Member
			g.file.skipped += int64(len(records))
			return nil, nil, nil
		}
		g.loaded = lastRow{Line: -1}
	}
	// A line may hold several rows, and they go or stay together.
	firstNew := g.loaded.Line
	check := func(line int64, text []byte) {
		lastLine := line + int64(bytes.Count(text, []byte{'\n'}))
		if line <= firstNew && lastLine >= g.loaded.Line && (line != g.loaded.Line || crc32.ChecksumIEEE(text) != g.loaded.Sum) {
			firstNew, cut = line, &retraction{by: g.file, stamp: g.loaded.Stamp, line: line}
		}
	}
	for i := 0; i < len(records) && records[i].Line <= g.loaded.Line; i++ {
		check(records[i].Line, records[i].Text)
	}
	for i := 0; i < len(rejects) && rejects[i].Line <= g.loaded.Line; i++ {
		check(rejects[i].Line, []byte(rejects[i].Text))
	}
	isOld := func(line int64) bool { return line < firstNew || (line == firstNew && cut == nil) }
	for len(records) > 0 && isOld(records[0].Line) {
		records = records[1:]
		g.file.skipped++
	}
	for len(rejects) > 0 && isOld(rejects[0].Line) {
		rejects = rejects[1:]
	}
	if len(records)+len(rejects) > 0 {
		g.loaded = lastRow{Line: -1} // all that follows is new
	}
	if n := len(records); n > 0 {
		g.last = lastRow{records[n-1].Line, crc32.ChecksumIEEE(records[n-1].Text), g.file.stamp, batch.Member}
	}
	if n := len(rejects); n > 0 && (len(records) == 0 || rejects[n-1].Line > g.last.Line) {
		g.last = lastRow{rejects[n-1].Line, crc32.ChecksumIEEE([]byte(rejects[n-1].Text)), g.file.stamp, batch.Member}
	}
	return records, rejects, cut
}
