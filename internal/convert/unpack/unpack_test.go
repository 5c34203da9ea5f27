package unpack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/unpack"
)

const table = "a,b\n1,2\n"

func bzipped() string {
	packed, _ := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWb+HQH8AAANZAAAQAAQwADAAIAAwwAhpsogjJ4u5IpwoSF/DoD+A")
	return string(packed)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

func zipped(namesAndTexts ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(namesAndTexts); i += 2 {
		header := &zip.FileHeader{Name: namesAndTexts[i], Method: zip.Deflate}
		if strings.HasPrefix(header.Name, "secret") {
			header.Flags = 1
		}
		member, _ := w.CreateHeader(header)
		_, _ = io.WriteString(member, namesAndTexts[i+1])
	}
	_ = w.Close()
	return out.String()
}

func tarred(namesAndTexts ...string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for i := 0; i < len(namesAndTexts); i += 2 {
		_ = w.WriteHeader(&tar.Header{Name: namesAndTexts[i], Size: int64(len(namesAndTexts[i+1]))})
		_, _ = io.WriteString(w, namesAndTexts[i+1])
	}
	_ = w.Close()
	return out.String()
}

func list(src io.Reader, options unpack.Options) (string, error) {
	r := unpack.Open(&rows.File{Reader: src, Name: "in.gz"}, options)
	defer func() { _ = r.Close() }()
	var found []string
	for {
		m, err := r.Next()
		if err == io.EOF { //nolint:errorlint // the end itself
			return strings.Join(found, " "), nil
		}
		if err != nil {
			return "", err
		}
		text, err := io.ReadAll(m)
		if err != nil {
			return "", err
		}
		found = append(found, m.Name+"="+string(text))
	}
}

func isFileError(err error) bool {
	_, ok := errors.AsType[*rows.FileError](err)
	return ok
}

func TestMembers(t *testing.T) {
	workbook := zipped("[Content_Types].xml", "<Types/>")
	csv := unpack.Options{Members: []string{"*.csv"}}
	for name, c := range map[string]struct {
		file    string
		options unpack.Options
		want    string
	}{
		"plain":      {table, csv, "in.gz=" + table},
		"empty":      {"", csv, "in.gz="},
		"like bzip2": {"BZh9,1", csv, "in.gz=BZh9,1"},
		"gzip":       {gzipped("a") + gzipped("b"), csv, "in=ab"},
		"bzip2":      {bzipped(), csv, "in=" + table},
		"zstd":       {zstded(table), csv, "in=" + table},
		"empty zip":  {zipped(), csv, ""},
		"junk":       {zipped("d/", "", "__MACOSX/d/a", "x", "d/._a", "x", "d/Thumbs.db", "x", `d\a`, "1"), unpack.Options{}, "d/a=1"},
		"GBK":        {zipped("\xb1\xb1\xbe\xa9.csv", "1"), csv, "北京.csv=1"},
		"pattern":    {zipped("secret.txt", "x", "a.7z", "7z\xbc\xaf\x27\x1c", "a.xlsx", workbook, "d/A.CSV", "1"), csv, "d/A.CSV=1"},
		"folder":     {tarred("./a/b/c", "1", "b/c", "2"), unpack.Options{Members: []string{"a/**"}}, "a/b/c=1"},
		"ending":     {tarred("a.csv.gz", gzipped("1")), unpack.Options{Members: []string{"*.csv.gz"}}, "a.csv=1"},
		"nested":     {gzipped(tarred("x.zip", zipped("a.csv.zst", zstded("1"), "b", "x"), "b.csv", "2")), csv, "a.csv=1 b.csv=2"},
		"workbook":   {workbook, unpack.Options{Workbooks: true}, "in.gz=" + workbook},
		"in a zip":   {zipped("a.xlsx", workbook), unpack.Options{Workbooks: true}, "a.xlsx=" + workbook},
	} {
		for _, src := range []io.Reader{strings.NewReader(c.file), iotest.OneByteReader(strings.NewReader(c.file))} {
			if got, err := list(src, c.options); got != c.want || err != nil {
				t.Errorf("%s from %T: got %q, %v; want %q", name, src, got, err, c.want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	deep := table
	for range 6 {
		deep = gzipped(deep)
	}
	damaged := []byte(gzipped(tarred("a.csv", table)))
	damaged[len(damaged)-6]++
	for want, file := range map[string]string{
		"5 times over":   deep,
		"is damaged":     string(damaged),
		"is encrypted":   zipped("secret.csv", table),
		"packed with xz": "\xfd7zXZ\x00",
		"type: xlsx":     zipped("[Content_Types].xml", ""),
		`holds ["a.md"]`: zipped("a.md", ""),
	} {
		_, err := list(strings.NewReader(file), unpack.Options{Members: []string{"*.csv"}})
		if !isFileError(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a file error with %q", err, want)
		}
	}
}

func TestACutIsTheFilesErrorAndAFailureTheSources(t *testing.T) {
	broken := fmt.Errorf("connection lost: %w", io.ErrUnexpectedEOF)
	two := tarred("a", table, "b", table)
	for kind, file := range []string{gzipped(table), bzipped(), zstded(table), zipped("a", table), gzipped(two), two[:len(two)-512]} {
		first := 10
		if kind == 5 {
			first = 265
		}
		for size := first; size < len(file); size++ {
			if _, err := list(strings.NewReader(file[:size]), unpack.Options{}); !isFileError(err) {
				t.Fatalf("file %d cut at %d: %v", kind, size, err)
			}
			if _, err := list(io.MultiReader(strings.NewReader(file[:size]), iotest.ErrReader(broken)), unpack.Options{}); !errors.Is(err, broken) {
				t.Fatalf("source of file %d broken at %d: %v", kind, size, err)
			}
		}
	}
}

func TestOnlyABombIsRefusedPastTheFreeSize(t *testing.T) {
	zeros := zstded(strings.Repeat("\x00", 1<<20))
	noise := make([]byte, 4<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	drain := func(file string) (int64, error) {
		r := unpack.Open(&rows.File{Reader: strings.NewReader(file)}, unpack.Options{})
		defer func() { _ = r.Close() }()
		m, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		return io.Copy(io.Discard, m)
	}
	if n, err := drain(strings.Repeat(zeros, 10_000)); !isFileError(err) || n > 128<<20 {
		t.Errorf("a bomb gave %d bytes and %v", n, err)
	}
	if _, err := drain(strings.Repeat(zstded(string(noise))+zeros, 140)); err != nil {
		t.Error(err)
	}
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{bzipped(), zstded(table), gzipped(tarred("a", table)), tarred("a.zip", zipped("b", table)), zipped("a", gzipped(table))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if _, err := list(strings.NewReader(file), unpack.Options{}); err != nil && !isFileError(err) {
			t.Fatal(err)
		}
	})
}

func BenchmarkUnpack(b *testing.B) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "%05d,2026-01-31T%02d:00:00Z,%d.%d,%d\n", i%2000, i%24, i*7%40, i%10, i*13%1000)
	}
	for name, file := range map[string]string{"gzip": gzipped(text.String()), "zstd": zstded(text.String()), "zip": zipped("a", text.String())} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				r := unpack.Open(&rows.File{Reader: strings.NewReader(file)}, unpack.Options{})
				for _, err := r.Next(); err == nil; {
					_, err = r.Next()
				}
				_ = r.Close()
			}
		})
	}
}
