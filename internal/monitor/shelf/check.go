package shelf

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"

	"dxp/fault"
	"dxp/internal/vault"
)

// withChecksum ends a file's content. Readers go by the pieces' own, but only this one can be
// checked without knowing where these lie.
func withChecksum(content []byte) []byte {
	return binary.LittleEndian.AppendUint32(content[:len(content):len(content)], crc32.ChecksumIEEE(content))
}

// Inspect returns the shelf in a folder as it is, for reading only.
func Inspect(dir string, v *vault.Vault) *Shelf {
	return &Shelf{dir: dir, vault: v, log: slog.New(slog.DiscardHandler), lost: map[string]bool{}}
}

// Salvage returns a whole file. If that is damaged it says so, and returns a sound file in which
// the pieces that have survived are in their places.
func (s *Shelf) Salvage(name string) ([]byte, error) {
	var content []byte
	file, err := s.vault.Open(s.path(name))
	if err == nil {
		content, err = io.ReadAll(file)
		err = errors.Join(err, file.Close())
	}
	switch end := len(content) - crc32.Size; {
	case errors.Is(err, fs.ErrNotExist):
		err = fault.New(fault.Damaged, "it is missing")
	case err == nil && (end < 0 || crc32.ChecksumIEEE(content[:end]) != binary.LittleEndian.Uint32(content[end:])):
		err = fault.New(fault.Damaged, "it does not match its checksum")
	case err == nil:
		return content, nil
	}
	return withChecksum(content), err
}
