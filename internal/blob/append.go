package blob

import (
	"io"
	"os"

	"dxp/internal/disk"
	"dxp/internal/vault"
)

// appender is disk.Appender, or the like for an encrypted file.
type appender interface {
	io.WriteCloser
	Flush()
	Wait() error
}

func appendTo(file vault.File) (appender, error) {
	if plain, ok := file.(*os.File); ok {
		return disk.NewAppender(plain)
	}
	return unbuffered{vault.WriteBehind(file)}, nil
}

type unbuffered struct{ io.Writer }

func (unbuffered) Flush()       {}
func (unbuffered) Wait() error  { return nil }
func (unbuffered) Close() error { return nil }
