package backup

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dxp/fault"
	"dxp/internal/archive"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/vault"
	"dxp/internal/wait"
)

// Summary says what a backup holds.
type Summary struct {
	About
	Encrypted bool `json:"encrypted"`
	Messages  int  `json:"messages"` // once for each queue that holds one, dead letters included
	Kept      int  `json:"kept"`
	Files     int  `json:"files"` // others, such as those in accounts' homes
}

// Target is a data folder to be made.
type Target struct {
	Dir   string
	Vault *vault.Vault // need not be the backup's
}

// Verify reads and checks a whole backup as Restore does, and writes nothing.
func Verify(ctx context.Context, in io.Reader, key *vault.Vault) (Summary, error) {
	r, err := newReader(wait.Reader(ctx, in), key)
	if err != nil {
		return Summary{}, err
	}
	return unpack(r, Target{})
}

// Restore makes a data folder from a backup, in a folder that is empty or missing. If it fails
// it empties the folder again. If it is killed, no node starts on what it leaves.
func Restore(ctx context.Context, in io.Reader, key *vault.Vault, to Target) (Summary, error) {
	if to.Dir == "" {
		return Summary{}, fault.New(fault.Invalid, "name the folder to restore into with --data")
	}
	r, err := newReader(wait.Reader(ctx, in), key)
	if err != nil {
		return Summary{}, err
	}
	marker, err := claim(to.Dir)
	if err != nil {
		return Summary{}, err
	}
	summary, err := unpack(r, to)
	if err != nil {
		names, cleanup := contents(to.Dir)
		for _, name := range names {
			if name != exchange.UnfinishedName {
				cleanup = errors.Join(cleanup, os.RemoveAll(filepath.Join(to.Dir, name)))
			}
		}
		if cleanup != nil {
			return summary, errors.Join(err, cleanup)
		}
	}
	// The first sync is for all that the marker has covered.
	if unsynced := disk.SyncDir(to.Dir); unsynced != nil {
		return summary, errors.Join(err, unsynced)
	}
	return summary, errors.Join(err, os.Remove(marker), disk.SyncDir(to.Dir))
}

// contents leaves out what a fresh volume has.
func contents(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// claim puts the marker of an unfinished restore into an empty folder.
func claim(dir string) (marker string, err error) {
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return "", err
	}
	notEmpty := fault.New(fault.Conflict, "%s is not empty, so nothing was restored: name a new folder, or move this one aside", dir)
	if names, err := contents(dir); err != nil {
		return "", err
	} else if len(names) > 0 {
		return "", notEmpty
	}
	marker = filepath.Join(dir, exchange.UnfinishedName)
	file, err := os.OpenFile(marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return "", notEmpty
	} else if err != nil {
		return "", err
	}
	return marker, errors.Join(file.Close(), disk.SyncDir(dir))
}

// unpack writes nothing for a Target without a Dir.
func unpack(r *reader, to Target) (summary Summary, err error) {
	summary.Encrypted = r.frames.encrypted
	core, err := exchange.NewRestorer(exchange.Options{Dir: to.Dir, Vault: to.Vault})
	if err != nil {
		return summary, err
	}
	var kept archive.Restorer
	if to.Dir != "" {
		if kept.Store, err = archive.Open(filepath.Join(to.Dir, archive.FolderName), archive.WithVault(to.Vault)); err != nil {
			return summary, err
		}
		defer func() { err = errors.Join(err, kept.Store.Close()) }()
	}
	for {
		name, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		}
		var count *int
		switch {
		case err != nil:
		case name == partAbout:
			err = json.NewDecoder(io.LimitReader(r, blockSize)).Decode(&summary.About)
		case strings.HasPrefix(name, partExchange):
			err = core.Add(name[len(partExchange):], r)
		case name == partKept:
			count, err = &summary.Kept, kept.Add(r)
		case strings.HasPrefix(name, partFolder):
			err = restoreFile(to.Dir, to.Vault, name, r)
		case strings.HasPrefix(name, partFile), strings.HasPrefix(name, partPlain):
			count, err = &summary.Files, restoreFile(to.Dir, to.Vault, name, r)
		default:
			err = damaged("it has an unknown part %.100q", name)
		}
		if count != nil && err == nil {
			*count++
		} else if err != nil && (count == nil || !errors.Is(err, errWithdrawn)) {
			return summary, err
		}
	}
	if err := kept.Flush(); err != nil {
		return summary, err
	}
	summary.Messages, err = core.Finish()
	return summary, err
}
