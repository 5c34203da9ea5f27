package agent

import (
	"io"
	"strings"
	"time"
)

// This file lends the agent's rules to a collector of folders that it cannot watch itself.

// Rules say from a file's relative path whether it is shipped, and how.
type Rules struct{ rules *rules }

// NewRules takes the patterns and the destination from the options. The subfolder archive, if one
// is named, is left alone.
func NewRules(o Options, archive string) (Rules, error) {
	r, err := newRules(o)
	if err == nil {
		r.archive = archive
	}
	return Rules{r}, err
}

// Enters reports whether a subfolder is looked into.
func (r Rules) Enters(dir string) bool { return r.rules.enters(dir) }

// Whole reports whether each version of a file is shipped.
func (r Rules) Whole(name string) bool { return r.rules.treat(name) == whole }

// InPieces reports whether a file's new lines are shipped.
func (r Rules) InPieces(name string) bool { return r.rules.treat(name).inPieces() }

// RotatedFrom returns the followed name of which a file's is a numbered or dated form, or "".
func (r Rules) RotatedFrom(name string) string {
	if r.rules.treat(name) != rotated {
		return ""
	}
	return r.rules.rotatedFrom(name)
}

// Stillness returns how long a file must be seen unchanged to count as finished, by one who has only
// its size and time to go by: the settle time, and long enough for another write to change that time.
func Stillness(settle time.Duration, size int64, modified time.Time) time.Duration {
	if size == 0 {
		settle = max(settle, minSettle)
	}
	return max(settle, stamp{modified: modified.UnixNano()}.tick())
}

// LongestSettle returns how long a new followed file that never pauses waits.
func LongestSettle(settle time.Duration) time.Duration { return maxSettles * max(settle, minSettle) }

// Mark is what a followed file is known by: its first bytes, and the last before End.
type Mark struct {
	End        int64
	Head, Tail []byte
}

// After returns the mark of the file with some more bytes.
func (m Mark) After(more []byte) Mark {
	head := string(m.Head) + string(more[:min(len(more), markSize-len(m.Head))])
	tail := string(m.Tail) + string(more[max(0, len(more)-markSize):])
	return Mark{m.End + int64(len(more)), []byte(head), []byte(tail[max(0, len(tail)-markSize):])}
}

// Telling reports whether the mark holds more than a header line, which any file may start with.
func (m Mark) Telling() bool { return telling(string(m.Head)) }

// Lines returns the whole lines at the start of data, which is what follows the mark.
func (m Mark) Lines(data []byte) ([]byte, error) {
	head := string(m.After(data).Head)
	if strings.HasPrefix(head, "\xff\xfe") || strings.HasPrefix(head, "\xfe\xff") {
		return nil, errUTF16
	}
	n := wholeLines(data, head)
	if n == 0 && len(data) >= MaxLine {
		return nil, errLongLine
	}
	return data[:n], nil
}

// Sample is a file that is to be compared with marks.
type Sample struct{ sample sample }

// NewSample reads the start of a file.
func NewSample(file io.ReaderAt, size int64) (Sample, error) {
	s, err := newSample(file, size)
	return Sample{s}, err
}

// Continues reports whether the file holds all that a mark has seen.
func (s Sample) Continues(m Mark) (bool, error) {
	return (&mark{m.End, string(m.Head), string(m.Tail)}).continuedBy(s.sample)
}

// StartsLike reports whether the file and a mark start alike, as far as both go, with more than a header.
func (s Sample) StartsLike(m Mark) bool {
	n := min(len(s.sample.head), len(m.Head))
	return s.sample.head[:n] == string(m.Head[:n]) && telling(s.sample.head[:n])
}
