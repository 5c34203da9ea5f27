package blob

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/damage"
	"dxp/internal/disk"
)

// Each line of a partial body's log starts with its checksum, in 8 hexadecimal digits, and a
// space. The first then has the format's version, a space and the label.
const (
	logVersion = 1
	linePrefix = 9
)

func logLine(text []byte) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.Checksum(text, castagnoli), text)
}

func labelLine(label []byte) []byte { return logLine(fmt.Appendf(nil, "%d %s", logVersion, label)) }

func soundLine(line []byte) (text []byte, sound bool) {
	if len(line) <= linePrefix {
		return nil, false
	}
	text = line[linePrefix : len(line)-1]
	return text, bytes.Equal(line, logLine(text))
}

// readLog also returns the length of the lines that are whole. Only the last can be torn.
func (ps *Partials) readLog(name string) (label []byte, last Mark, whole int64, err error) {
	path := ps.path(name, logSuffix)
	file, err := ps.vault.Open(path)
	if err != nil {
		return nil, Mark{}, 0, err
	}
	log, err := io.ReadAll(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, Mark{}, 0, err
	}
	torn := false
	for line := range bytes.Lines(log) {
		text, sound := soundLine(line)
		switch {
		case !sound:
			torn = true
			continue
		case torn && (whole > 0 || bytes.Contains(text, []byte(`"hash"`))): // the label and the first mark share a sync
			err = fault.New(fault.Damaged, "a line of %s does not match its checksum", path)
		case torn:
			continue
		case whole == 0:
			digits, rest, _ := bytes.Cut(text, []byte(" "))
			version, _ := strconv.Atoi(string(digits))
			label, err = bytes.Clone(rest), disk.CheckVersion(path, version, logVersion)
		default:
			last = Mark{}
			err = json.Unmarshal(text, &last)
		}
		if err != nil {
			return nil, Mark{}, 0, err
		}
		whole += int64(len(line))
	}
	if last.Time.IsZero() {
		return nil, Mark{}, 0, fs.ErrNotExist
	}
	return label, last, whole, nil
}

// verify reads a body back, and compares it with a mark.
func (ps *Partials) verify(name string, last Mark) error {
	if last.Offset == 0 {
		return nil
	}
	marked := sha256.New()
	if err := marked.(encoding.BinaryUnmarshaler).UnmarshalBinary(last.Hash); err != nil {
		return err
	}
	file, err := ps.vault.Open(ps.path(name, bodySuffix))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, disk.Checked(file, last.Offset, [sha256.Size]byte(marked.Sum(nil)), func() error {
		return fault.New(fault.Damaged, "%s does not match its checksum", file.Name())
	}))
	return errors.Join(err, file.Close())
}

// CheckPartials reads all the partial bodies in a folder, and changes nothing.
func (s *Store) CheckPartials(dir string) (findings []damage.Finding, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	ps := &Partials{vault: s.vault, dir: dir}
	for _, entry := range entries {
		name, isLog := strings.CutSuffix(entry.Name(), logSuffix)
		if !isLog {
			continue
		}
		path := ps.path(name, logSuffix)
		_, last, _, err := ps.readLog(name)
		if err == nil && last.ID.IsZero() {
			path, err = ps.path(name, bodySuffix), ps.verify(name, last)
		}
		if fault.CodeOf(err) == fault.Damaged {
			findings = append(findings, damage.Finding{Path: path, Problem: err.Error(), Effect: "an unfinished upload has to start again"})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) { // as after a crash
			return nil, err
		}
	}
	return findings, err
}
