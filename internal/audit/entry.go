// Package audit is the record of who did what: entries in a chain of hashes, so that none can be
// changed or removed unnoticed. To add one, call exchange.Session.Record.
package audit

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
)

// The outcomes of an entry.
const (
	Done    = "done"
	Refused = "refused" // for want of a right, or of the right password
	Failed  = "failed"
)

// The longest texts of an entry, in bytes.
const (
	maxName = 256
	maxText = 1024
)

// Entry is one sign-in or change. It never holds a secret.
type Entry struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Who     string    `json:"who"`
	Door    string    `json:"door,omitempty"` // such as portal, rpc or rest
	From    string    `json:"from,omitempty"` // the client's address
	Action  string    `json:"action"`         // such as queue.purge
	Target  string    `json:"target,omitempty"`
	Detail  string    `json:"detail,omitempty"`
	Outcome string    `json:"outcome"`
	Reason  string    `json:"reason,omitempty"` // why it was not done
	Prev    string    `json:"prev"`
	// Hash is the SHA-256 of the entry's line without this field.
	Hash string `json:"hash,omitempty"`
}

// Line returns the entry as it is stored and exported: JSON, and a line break.
func (e Entry) Line() []byte {
	line, _ := json.Marshal(e) // strings and a clock's time always marshal
	return append(line, '\n')
}

func (e Entry) sum() string {
	e.Hash = ""
	sum := sha256.Sum256(e.Line())
	return hex.EncodeToString(sum[:])
}

// after returns the entry as the next link of a chain.
func (e Entry) after(head Head) Entry {
	for _, name := range []*string{&e.Who, &e.Door, &e.From, &e.Action, &e.Target} {
		*name = cut(*name, maxName)
	}
	e.Detail, e.Reason, e.Time = cut(e.Detail, maxText), cut(e.Reason, maxText), e.Time.UTC().Truncate(time.Millisecond)
	e.Seq, e.Prev = head.Seq+1, head.Hash
	e.Hash = e.sum()
	return e
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// Head names the last entry of a chain, and so vouches for all before it.
type Head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

func (h Head) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

// ParseHeads reads what Head.String wrote.
func ParseHeads(texts []string) (heads []Head, err error) {
	for _, text := range texts {
		number, hash, _ := strings.Cut(text, ":")
		seq, err := strconv.ParseUint(number, 10, 64)
		if sum, invalid := hex.DecodeString(hash); err != nil || invalid != nil || len(sum) != sha256.Size || seq == 0 {
			return nil, fault.New(fault.Invalid, "%.100q is not a head: give NUMBER:HASH, as 'dxp audit verify' printed it", text)
		}
		heads = append(heads, Head{seq, strings.ToLower(hash)})
	}
	return heads, nil
}

// Chain checks entries, from the first on.
type Chain struct {
	// Known are heads that were noted elsewhere, which the chain must pass through.
	Known []Head
	head  Head
}

// maxLine is above any entry's line, however much of it JSON escapes.
const maxLine = 64 << 10

// Read checks the next lines.
func (c *Chain) Read(lines io.Reader) error {
	scanner := bufio.NewScanner(lines)
	scanner.Buffer(nil, maxLine)
	for scanner.Scan() {
		if err := c.add(scanner.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return broken("entry %d cannot be read", c.head.Seq+1)
	}
	return scanner.Err()
}

func (c *Chain) add(line []byte) error {
	var e Entry
	next := c.head.Seq + 1
	switch err := json.Unmarshal(line, &e); {
	case err != nil:
		return broken("entry %d cannot be read", next)
	case e.sum() != e.Hash || !bytes.Equal(bytes.TrimSpace(e.Line()), bytes.TrimSpace(line)):
		return broken("entry %d has been changed", next)
	case e.Seq != next:
		return broken("entry %d is missing, and entry %d is in its place", next, e.Seq)
	case e.Prev != c.head.Hash:
		return broken("entry %d does not follow from entry %d, so one of them has been replaced", next, c.head.Seq)
	}
	for _, known := range c.Known {
		if known.Seq == e.Seq && known.Hash != e.Hash {
			return broken("entry %d is not the one that the head names, so the log up to there has been rewritten", next)
		}
	}
	c.head = Head{e.Seq, e.Hash}
	return nil
}

// End returns the head, unless entries are missing after the last line.
func (c *Chain) End() (Head, error) {
	for _, known := range c.Known {
		if known.Seq > c.head.Seq {
			return c.head, broken("it ends at entry %d, and should reach entry %d", c.head.Seq, known.Seq)
		}
	}
	return c.head, nil
}

func broken(format string, args ...any) error {
	return fault.New(fault.Damaged, "the audit log is not intact: "+format, args...)
}
