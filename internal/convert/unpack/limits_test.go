package unpack

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"dxp/internal/convert/rows"
)

func TestSizesAndMembersAreLimited(t *testing.T) {
	refused := func(err error, part string) {
		t.Helper()
		if _, ofFile := errors.AsType[*rows.FileError](err); !ofFile || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a file error with %q", err, part)
		}
	}
	drain := func(file []byte, membersSoFar int) error {
		r := Open(&rows.File{Reader: bytes.NewReader(file)}, Options{})
		defer func() { _ = r.Close() }()
		r.entries = membersSoFar
		m, err := r.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, m)
		}
		return err
	}
	zipped := func(members int, comment string) []byte {
		var file bytes.Buffer
		w := zip.NewWriter(&file)
		for i := range members {
			_, _ = w.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Comment: comment}) // into memory
		}
		_ = w.Close()
		return file.Bytes()
	}
	refused((&meter{packed: maxSize, unpacked: maxSize}).grow(1), "64 GiB")
	refused(drain(zipped(1, ""), maxMembers), "100000 members")
	refused(drain(zipped(maxDirectory/60_000+1, strings.Repeat("x", 60_000)), 0), "list of members")
	const windowOf256MiB = "\x28\xb5\x2f\xfd\x00\x90\x09\x00\x00x"
	refused(drain([]byte(windowOf256MiB), 0), "window")
}
