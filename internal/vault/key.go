package vault

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"dxp/fault"
	"dxp/internal/disk"
)

// Load reads a key file, which holds 64 hexadecimal digits. For no path it returns nil.
func Load(path string) (*Vault, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the data key: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, 1024))
	if err != nil {
		return nil, fmt.Errorf("read the data key: %w", err)
	}
	key, err := hex.DecodeString(string(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))))
	if err != nil || len(key) != KeySize {
		return nil, fault.New(fault.Invalid, "%s is not a data key, which is %d hexadecimal digits: 'dxp data-key FILE' makes one", path, 2*KeySize)
	}
	return New([KeySize]byte(key)), nil
}

// Generate writes a new key file, durably. It never replaces a file.
func Generate(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Conflict, "%s exists already, and data may depend on it: name another file", path)
	} else if err != nil {
		return err
	}
	var key [KeySize]byte
	_, _ = rand.Read(key[:]) // it never fails
	_, err = fmt.Fprintf(file, "%x\n", key)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return disk.SyncDir(filepath.Dir(path))
}
