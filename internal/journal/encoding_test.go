package journal

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/vault"
)

func openWith(dir string, options Options) (*Journal, *lines, error) {
	m := &lines{}
	options.Log = slog.New(slog.DiscardHandler)
	j, err := Open(context.Background(), dir, m, options)
	return j, m, err
}

func contentOf(t *testing.T, paths []string) (all []byte) {
	t.Helper()
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		all = append(all, content...)
	}
	return all
}

func TestEncodedRecordsComeBackAsTheyWere(t *testing.T) {
	key, long := vault.New([vault.KeySize]byte{1}), strings.Repeat("a long line\n", 20_000)
	for name, options := range map[string]Options{"compressed": {Compress: true}, "encrypted": {Vault: key}, "both": {Compress: true, Vault: key}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			j, _, err := openWith(dir, options)
			must(t, err)
			first := write(j, long)
			must(t, j.Checkpoint(first, []byte(long)))
			write(j, "short line\n")
			write(j, long)
			total := j.Usage().Total
			stored := contentOf(t, blockFiles(crash(t, j)))
			if small := len(stored) < len(long)/10; small != options.Compress || total < 3*int64(len(long)) {
				t.Errorf("%d bytes are stored, and count as %d", len(stored), total)
			}
			if readable := bytes.Contains(stored, []byte(" line")); readable != (options.Vault == nil) {
				t.Errorf("readable = %v", readable)
			}

			options.Compress = false // which may change from one start to the next
			j, m, err := openWith(dir, options)
			must(t, err)
			defer func() { must(t, j.Close()) }()
			if ops, err := j.Read(first); err != nil || string(ops) != long || string(m.text) != long+"short line\n"+long {
				t.Fatalf("recovered %d bytes, and read %d: %v", len(m.text), len(ops), err)
			}
		})
	}
}

func TestAnEncryptedJournalNeedsItsKeyAndLeavesNoPlainEvidence(t *testing.T) {
	dir, options := t.TempDir(), Options{Vault: vault.New([vault.KeySize]byte{1})}
	j, _, err := openWith(dir, options)
	must(t, err)
	write(j, strings.Repeat("a secret ", 1000))
	write(j, "a secret too")
	must(t, j.Close())
	if _, _, err := openWith(dir, Options{}); fault.CodeOf(err) != fault.Conflict {
		t.Fatalf("without a key: %v", err)
	}
	j, _, err = openWith(dir, options)
	must(t, err)
	blocks := blockFiles(crash(t, j))
	block := contentOf(t, blocks)
	block[len(block)/2] ^= 0xff
	must(t, os.WriteFile(blocks[0], block, 0o600))
	if _, _, err := openWith(dir, options); fault.CodeOf(err) != fault.Damaged {
		t.Fatalf("after damage: %v", err)
	}
	evidence, _ := filepath.Glob(filepath.Join(dir, "evidence", "*"))
	if len(evidence) == 0 || bytes.Contains(contentOf(t, evidence), []byte("secret")) {
		t.Fatalf("the evidence is %v", evidence)
	}
}
