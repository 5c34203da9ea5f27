package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/internal/convert"
	"dxp/internal/wait"
	"dxp/message"
	"dxp/seal"
)

// Counts says what became of the rows of one or more files.
type Counts struct {
	Inserted   int64 // new to the table
	Replaced   int64 // took the place of an older file's row that had other values
	Duplicates int64 // were there already, with the same values
	Superseded int64 // left out, because a newer file's row has the key
	Rejected   int64 // set aside in the rejects table
}

func (c *Counts) add(more Counts) {
	c.Inserted += more.Inserted
	c.Replaced += more.Replaced
	c.Duplicates += more.Duplicates
	c.Superseded += more.Superseded
	c.Rejected += more.Rejected
}

// fields returns the counts for a query to scan into.
func (c *Counts) fields() []any {
	return []any{&c.Inserted, &c.Replaced, &c.Duplicates, &c.Superseded, &c.Rejected}
}

func (c *Counts) good() int64 { return c.Inserted + c.Replaced + c.Duplicates + c.Superseded }

// file is one delivery on its way into the table. It need not be a file to its sender.
type file struct {
	*message.Message
	about message.File
	tag   uint64
	open  func() (io.ReadSeekCloser, error)

	// It comes either from its queue, or from the archive in a reload.
	delivery *delivery
	again    *rerun

	// excused is set on a piece of a followed file that has a good row in some piece.
	excused bool
	// verdict is a failure that stands, so that no later transaction reads the file's rows.
	verdict   string
	damaged   bool // nothing in its body can be trusted
	unchecked bool // its body is yet to be compared with its checksum
	attempt
}

// attempt is what one transaction made of a file.
type attempt struct {
	loaded bool  // the ledger had it already
	stamp  int64 // its number in the ledger
	source *source
	// earlier is set when a reload replaces an earlier run of it.
	earlier *earlierRun

	// Set by the goroutine that converts.
	unreadable string
	touched    bool  // some of it was handed to the database
	skipped    int64 // rows that another version of it has loaded
	progress   *progress
	seen       sighting
	parts      []hole // of a piece: the bytes whose rows it gave
	warning    string
	unblocks   message.ID // a dead letter that came ahead of its turn, which has now come

	// Set by the goroutine that writes.
	counts    Counts
	retracted int64
	causes    []cause // the first few

	failure string // why it is a dead letter
}

type cause struct {
	line   int64
	reason string
}

// A dead letter's reason names this many causes, each cut to this many characters.
const (
	maxCauses      = 3
	maxCauseLength = 300
)

func newFile(m *message.Message, tag uint64, open func() (io.ReadSeekCloser, error)) *file {
	return &file{Message: m, about: archive.FileOf(m), tag: tag, open: open}
}

func (f *file) isPiece() bool { return f.about.Identity != "" }

// screen gives a verdict on a body that is not text, or no longer what the node accepted.
// A large file is checked later, while the database works on its rows.
func (f *file) screen(ctx context.Context) error {
	if seal.Encrypted(f.Message) {
		f.damaged, f.verdict = true, seal.ErrEncrypted.Error()
	} else if kind := otherKinds[f.Kind]; kind != "" {
		f.verdict = "the message " + kind + ", and a load reads only bytes or text: send it a file, or keep such messages out of its queue"
	}
	if f.unchecked = f.Blob != nil && f.Blob.Size >= batchBytes && !f.isPiece(); f.Blob == nil || f.verdict != "" || f.unchecked {
		return nil
	}
	err := f.check(ctx)
	if !blamesFile(err) {
		return err
	}
	f.damaged, f.verdict = true, convert.Storable(err.Error())
	return nil
}

// check compares a body with the SHA-256 that it was accepted with.
func (f *file) check(ctx context.Context) error {
	body, err := f.open()
	if err != nil {
		return asDamage(err)
	}
	defer func() { _ = body.Close() }()
	intact, err := startsWith(wait.Reader(ctx, body), math.MaxInt64, f.Blob.SHA256[:])
	if err == nil && !intact {
		err = fault.New(fault.Damaged, "it does not match the SHA-256 that it was accepted with")
	}
	return asDamage(err)
}

func asDamage(err error) error {
	if !blamesFile(err) {
		return err
	}
	return unreadable(fmt.Sprintf("the node's copy is damaged (%v): check the disk, and send the file again with dxp put", err))
}

var otherKinds = map[message.Kind]string{
	message.Map: "is a map", message.Stream: "is a stream of values", message.Object: "is a Java object", message.Empty: "has no body",
}

// spoils reports a failure that its transaction cannot simply leave out: some of the file's rows
// are written or taken back, or it is a piece that must first be passed over.
func (f *file) spoils() bool {
	return f.failure != "" && f.verdict == "" && (f.touched || f.again != nil || f.isPiece() && f.progress == nil)
}

func (f *file) noteReject(line int64, reason string) {
	f.counts.Rejected++
	if len(f.causes) < maxCauses || line < f.causes[maxCauses-1].line {
		f.causes = append(f.causes, cause{line, reason})
		slices.SortStableFunc(f.causes, func(a, b cause) int { return cmp.Compare(a.line, b.line) })
		f.causes = f.causes[:min(len(f.causes), maxCauses)]
	}
}

// judge completes the counts of files that have been written, and says which must not be committed.
func judge(files []*file, maxRejects *int) {
	for _, f := range files {
		mended := min(f.retracted, f.counts.Inserted)
		f.counts.add(Counts{Inserted: -mended, Replaced: mended, Duplicates: f.skipped})
		if f.isPiece() && f.counts.good() > 0 {
			f.source.hasGoodRow = true
		}
	}
	for _, f := range files {
		// A reload must not trade all of a piece's rows for rejects.
		f.excused = f.excused || (f.isPiece() && f.source.hasGoodRow && (f.earlier == nil || f.earlier.counts.good() == 0))
		switch rejected := f.counts.Rejected; {
		case f.verdict != "" || f.unreadable != "":
			f.failure = cmp.Or(f.verdict, f.unreadable)
		case maxRejects != nil && rejected > int64(*maxRejects):
			f.failure = f.describeRejects(fmt.Sprintf("max_rejects is %d", *maxRejects))
		case rejected > 0 && f.counts.good() == 0 && !f.excused:
			f.failure = f.describeRejects("no row is good")
		}
	}
}

func (f *file) describeRejects(why string) string {
	count := fmt.Sprintf("%d rows were", f.counts.Rejected)
	if f.counts.Rejected == 1 {
		count = "1 row was"
	}
	causes := make([]string, len(f.causes))
	for i, c := range f.causes {
		causes[i] = fmt.Sprintf("line %d: %.*s", c.line, maxCauseLength, convert.Storable(c.reason))
	}
	return fmt.Sprintf("%s rejected and %s, so nothing was loaded: %s", count, why, strings.Join(causes, "; "))
}
