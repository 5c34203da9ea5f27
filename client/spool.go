package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dxp/message"
	"dxp/seal"
)

const (
	// spoolLife is how long an encrypted copy waits for a later run to go on with it.
	spoolLife   = 7 * 24 * time.Hour
	spoolSuffix = ".dxp-spool"
	trailerSize = 2 * sha256.Size
)

// spooled is the encrypted copy of a body. Encrypting again would give other bytes, so it is what
// lets an upload resume. Its file ends with the two sums of its Body.
type spooled struct {
	seal.Body
	file    *os.File
	content *io.SectionReader
}

// spoolDir returns the folder, without what no run has come back for.
func (c *Client) spoolDir() (string, error) {
	dir := c.sealer.Spool
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("found no place for a large sealed body (%w): name one with --spool", err)
		}
		dir = filepath.Join(cache, "dxp", "spool")
	}
	entries, _ := os.ReadDir(dir) // it need not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), spoolSuffix) && time.Since(info.ModTime()) > spoolLife {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next run tries again
		}
	}
	return dir, os.MkdirAll(dir, 0o700)
}

func (c *Client) newSpoolFile() (*os.File, error) {
	dir, err := c.spoolDir()
	if err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "*"+spoolSuffix)
}

// spool returns the encrypted copy of a body with the given sum: an earlier run's, or a new one.
func (c *Client) spool(ctx context.Context, destination string, m *message.Message, body io.Reader, sum message.Digest, to []seal.PublicKey) (*spooled, error) {
	dir, err := c.spoolDir()
	if err != nil {
		return nil, err
	}
	name := rand.Text()
	if m.File != nil {
		name = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x %v", c.sealer.app, destination, m.File.Name, sum, to)))
	}
	path := filepath.Join(dir, name+spoolSuffix)
	if earlier, err := openSpooled(path); err == nil {
		return earlier, nil
	}
	file, err := c.newSpoolFile()
	if err != nil {
		return nil, err
	}
	sealed, read, err := seal.Encrypt(file, untilDone{ctx, body}, to)
	if err == nil && read != sum {
		err = errChanged
	}
	if err == nil {
		_, err = file.Write(slices.Concat(sealed.SHA256[:], sealed.Content[:]))
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	return openSpooled(path)
}

func openSpooled(path string) (*spooled, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var trailer [trailerSize]byte
	size, err := file.Seek(-trailerSize, io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, trailer[:])
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	body := seal.Body{SHA256: message.Digest(trailer[:sha256.Size]), Content: message.Digest(trailer[sha256.Size:])}
	return &spooled{Body: body, file: file, content: io.NewSectionReader(file, 0, size)}, nil
}

func (s *spooled) close(keep bool) {
	if _ = s.file.Close(); !keep {
		_ = os.Remove(s.file.Name()) // or else it expires
	}
}

type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Reader.Read(p)
}
