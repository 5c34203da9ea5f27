package check_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"dxp/internal/backup"
	"dxp/internal/boltfile"
	"dxp/internal/check"
	"dxp/internal/exchange"
	"dxp/internal/jet"
	"dxp/internal/monitor/shelf"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// rewrite changes every file that a pattern matches.
func rewrite(t *testing.T, pattern string, change func(content []byte) []byte) {
	paths, err := filepath.Glob(pattern)
	if must(t, err); len(paths) == 0 {
		t.Fatalf("there is no %s", pattern)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, change(content), 0o600))
	}
}

func wantRefusal(t *testing.T, what string, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), "run a newer dxp") {
		t.Errorf("%s says: %v", what, err)
	}
}

// Each of these gives a file version 2 and the checksums that go with it, by the layout of version 1.
func TestEachFormatFromANewerVersionIsRefusedAndLeftAsItIs(t *testing.T) {
	for name, c := range map[string]struct {
		files string
		raise func(content []byte) []byte
	}{
		"mark": {"journal/mark", func(b []byte) []byte {
			for slot := range slices.Chunk(b, 4096) {
				slot[0] = 2
				binary.LittleEndian.PutUint32(slot[30:], crc32.Checksum(slot[:30], castagnoli))
			}
			return b
		}},
		"record": {"journal/jetstream/*/streams/journal/msgs/1.blk", func(b []byte) []byte {
			h := jet.NewHash("journal-1")
			first := jet.ReadEntry(b, h)
			first.Data[4] = 2
			binary.LittleEndian.PutUint32(first.Data, crc32.Checksum(first.Data[4:], castagnoli))
			jet.ReadEntry(b, h)
			copy(b[first.Size-jet.HashSize:], h.Sum(nil))
			return b
		}},
		"partial upload": {"partials/*.log", func(b []byte) []byte {
			label, marks, _ := bytes.Cut(b[9:], []byte("\n"))
			label[0] = '2'
			return fmt.Appendf(nil, "%08x %s\n%s", crc32.Checksum(label, castagnoli), label, marks)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := unpack(t, "testdata/v1/plain.zip")
			pattern := filepath.Join(f.data, c.files)
			var raised []byte
			rewrite(t, pattern, func(b []byte) []byte { raised = c.raise(b); return raised })
			_, err := check.Run(t.Context(), f.data, nil, "")
			wantRefusal(t, "the check", err)
			_, err = f.start(t, f.data)
			wantRefusal(t, "the start", err)
			rewrite(t, pattern, func(b []byte) []byte {
				if !bytes.Equal(b, raised) {
					t.Error("the file has been changed")
				}
				return b
			})
		})
	}
}

func TestTheArchiveOfANewerVersionIsRefused(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/plain.zip")
	db, err := bolt.Open(filepath.Join(f.data, "kept", "index.db"), 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { return boltfile.Put(tx.Bucket([]byte("meta")), []byte("format"), []byte("2")) }))
	must(t, db.Close())
	_, err = check.Run(t.Context(), f.data, nil, "")
	wantRefusal(t, "the check", err)
	_, err = f.start(t, f.data)
	wantRefusal(t, "the start", err)
}

func TestCompressedFilesOfANewerVersionAreRefused(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/plain.zip")
	rewrite(t, filepath.Join(f.data, "blobs", "*.z"), func(b []byte) []byte {
		numbers := b[len(b)-17 : len(b)-4] // of a file with one block
		numbers[12] = 2
		return binary.LittleEndian.AppendUint32(b[:len(b)-4], crc32.ChecksumIEEE(numbers))
	})
	_, err := check.Run(t.Context(), f.data, nil, "")
	wantRefusal(t, "the check", err)
}

func TestEncryptedFilesOfANewerVersionAreRefused(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/encrypted.zip")
	rewrite(t, filepath.Join(f.data, "blobs", "*"), func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("dxv1"), []byte("dxv2")) })
	report, err := check.Run(t.Context(), f.data, f.key, "")
	must(t, err)
	wantRefusal(t, "the check", fmt.Errorf("%v", report.Damage))
}

func TestAPieceOfTheTraceFromANewerVersionIsRefused(t *testing.T) {
	piece := []byte("events\x02")
	_, err := shelf.Unpack(nil, binary.LittleEndian.AppendUint32(piece, crc32.ChecksumIEEE(piece)))
	wantRefusal(t, "reading it", err)
}

func TestAnAccountsFileFromANewerVersionIsRefused(t *testing.T) {
	t.Parallel()
	f := unpack(t, "testdata/v1/plain.zip")
	r, err := f.start(t, f.data)
	must(t, err)
	must(t, r.Exchange.System().Store(t.Context(), "files/station/home/new", []byte{3}))
	r.stop()
	_, err = f.start(t, f.data)
	wantRefusal(t, "the start", err)
}

func TestABackupFromANewerVersionIsRefused(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(filepath.Join(unpack(t, "testdata/v1/plain.zip").root, "backup"))
	must(t, err)
	content[len("dxp backup\n")+1] = 2
	_, err = backup.Verify(t.Context(), bytes.NewReader(content), nil)
	wantRefusal(t, "verifying it", err)

	state, err := exchange.NewRestorer(exchange.Options{})
	must(t, err)
	wantRefusal(t, "restoring its state", state.Add("state", strings.NewReader("\x02")))
}
