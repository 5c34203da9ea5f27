package exchange

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"dxp/fault"
	"dxp/internal/disk"
)

// Names in a data folder.
const (
	journalName = "journal"
	blobsName   = "blobs"
	// proofName holds a sealed value, by which a wrong key is known. Only an encrypted folder has it.
	proofName = "encrypted"
	// UnfinishedName is a file that is there until a restore is complete.
	UnfinishedName = "restore-unfinished"
)

func (o *Options) has(name string) (bool, error) {
	_, err := os.Stat(filepath.Join(o.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// checkFolder refuses a data folder that is half restored, or that does not go with the key. It
// writes nothing. A folder is encrypted from its first day or not at all, so that no plain
// remnant lies in one that is taken to be safe.
func (o *Options) checkFolder() error {
	if unfinished, err := o.has(UnfinishedName); err != nil {
		return err
	} else if unfinished {
		return fault.New(fault.Conflict, "a restore into %s did not finish: empty the folder, and run 'dxp restore' again", o.Dir)
	}
	proof, err := os.ReadFile(filepath.Join(o.Dir, proofName))
	if errors.Is(err, fs.ErrNotExist) {
		if used, err := o.has(journalName); !used || o.Vault == nil {
			return err
		}
		return fault.New(fault.Conflict, "the data in %s is not encrypted, so nothing was changed. To encrypt it, start without --data-key, "+
			"run 'dxp backup FILE', and then 'dxp restore FILE --data NEW-FOLDER --data-key KEY'. If it was encrypted, run 'dxp check'", o.Dir)
	} else if err != nil {
		return err
	}
	if o.Vault == nil {
		return fault.New(fault.Conflict, "the data in %s is encrypted: give its key with --data-key", o.Dir)
	}
	if _, err := o.Vault.Unseal(proof); err != nil {
		return fault.New(fault.Conflict, "the data in %s was encrypted with another key, so nothing was changed: give that one with --data-key. "+
			"If this is that one, run 'dxp check'", o.Dir)
	}
	return nil
}

// markEncrypted ties a new folder to the key, if there is one. The caller has the folder's lock.
func (o *Options) markEncrypted() error {
	if marked, err := o.has(proofName); marked || err != nil || o.Vault == nil {
		return err
	}
	return disk.WriteFile(filepath.Join(o.Dir, proofName), bytes.NewReader(o.Vault.Seal(nil)), 0o600)
}

// CheckOutside refuses a folder for copies that lies within the data folder.
func (o *Options) CheckOutside(folder string) error {
	if disk.Within(o.Dir, folder) {
		return fault.New(fault.Invalid, "%s lies within the node's data folder: choose a place of its own", folder)
	}
	return nil
}
