package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"time"

	"dxp/internal/archive"
	"dxp/internal/exchange"
	"dxp/internal/wait"
)

// The names of the parts, or how they start.
const (
	partAbout    = "about"
	partExchange = "exchange/"
	partKept     = "kept"
	// These go on with a path in the data folder. A file's content starts with a modification time(8).
	partFolder = "folder/"
	partFile   = "file/"  // that is stored through the vault
	partPlain  = "plain/" // that is not
)

// About says where a backup is from.
type About struct {
	Node  string    `json:"node"` // its incarnation
	Taken time.Time `json:"taken"`
}

// Source is a running node.
type Source struct {
	Exchange *exchange.Exchange
	Kept     *archive.Store
	// Folders are the other parts of the data folder that belong in a backup.
	Folders []Folder
	Log     *slog.Logger
}

// Write writes a backup, encrypted if the node is. It has every persistent message that was
// acknowledged to its sender before the call, unless a consumer has finished with it.
func (s *Source) Write(ctx context.Context, out io.Writer) error {
	if err := s.Kept.AwaitWhole(ctx); err != nil {
		return err
	}
	x := s.Exchange
	w := newWriter(out, x.Vault)
	add := func(name string, content io.Reader) error { return w.add(name, wait.Reader(ctx, content)) }
	about, err := json.Marshal(About{Node: x.Incarnation().String(), Taken: x.Now().UTC()})
	if err = errors.Join(err, add(partAbout, bytes.NewReader(about))); err != nil {
		return err
	}
	// In the order in which data moves, so that what moves meanwhile is there twice and not missed.
	if err := s.addExchangeAndFolders(ctx, add); err != nil {
		return err
	}
	if err := s.Kept.Backup(func(part io.Reader) error { return add(partKept, part) }, s.leftOut); err != nil {
		return err
	}
	return w.finish()
}

// addExchangeAndFolders adds each folder before the exchange or, if it is held, after it.
func (s *Source) addExchangeAndFolders(ctx context.Context, add func(string, io.Reader) error) error {
	var held []Folder
	for _, folder := range s.Folders {
		if folder.Hold != nil {
			held = append(held, folder)
		} else if err := s.addFolder(folder, add); err != nil {
			return err
		}
	}
	for _, folder := range held {
		defer folder.Hold()()
	}
	err := s.Exchange.Backup(ctx, func(name string, content io.Reader) error { return add(partExchange+name, content) })
	for i := 0; err == nil && i < len(held); i++ {
		err = s.addFolder(held[i], add)
	}
	return err
}

func (s *Source) leftOut(cause error) {
	s.Log.Error("a damaged file is left out of a backup", "error", cause)
}
