package vault

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
)

// Scratch is a temporary file that nothing else can read: its key is random, and only ever in memory.
type Scratch struct {
	file  *sealedFile
	named bool // on Windows, an open file keeps its name
}

// NewScratch makes one in the folder for temporary files. Where it can, it leaves no name for a crash to strand.
func NewScratch() (*Scratch, error) {
	file, err := os.CreateTemp("", "dxp-scratch-*")
	if err != nil {
		return nil, err
	}
	var key [KeySize]byte
	rand.Read(key[:])
	return &Scratch{file: New(key).newFile(file), named: os.Remove(file.Name()) != nil}, nil
}

func (s *Scratch) Write(p []byte) (int, error) { return s.file.Write(p) }

// Content reads what has been written.
func (s *Scratch) Content() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.file.size()) }

// Close frees its space.
func (s *Scratch) Close() error {
	err := s.file.file.Close()
	if s.named {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
