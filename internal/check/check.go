// Package check finds the damage in the data folder of a stopped node, and saves the rest into a new one.
package check

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"dxp/fault"
	"dxp/internal/agent"
	"dxp/internal/archive"
	"dxp/internal/backup"
	"dxp/internal/damage"
	"dxp/internal/disk"
	"dxp/internal/exchange"
	"dxp/internal/filetree"
	"dxp/internal/monitor"
	"dxp/internal/vault"
)

// FolderStates is where, in the data folder, the agents of watched folders keep their state.
const FolderStates = "folders"

// Report is the outcome of a check.
type Report struct {
	// Member is set for a cluster's. Only its copy of the log is checked, and nothing is counted.
	Member bool `json:"member,omitempty"`
	// These count what is sound. A message counts once for each queue that holds it.
	Messages int              `json:"messages"`
	Kept     int              `json:"kept"`
	Damage   []damage.Finding `json:"damage"`
}

// sink takes what is sound.
type sink interface {
	Kept(part io.Reader) error
	File(folder backup.Folder, name string, content io.Reader) error
}

// nowhere only reads.
type nowhere struct{}

func (nowhere) Kept(part io.Reader) error {
	_, err := io.Copy(io.Discard, part)
	return err
}

func (nowhere) File(backup.Folder, string, io.Reader) error { return nil }

type checker struct {
	exchange.Options
	x      *exchange.Stopped
	report Report
}

// Run checks a data folder, and changes nothing in it. Unless salvageTo is empty, it makes a new
// data folder there, with the same key, of all that is sound.
func Run(ctx context.Context, dir string, key *vault.Vault, salvageTo string) (_ Report, err error) {
	if salvageTo != "" && disk.Within(dir, salvageTo) {
		return Report{}, fault.New(fault.Invalid, "%s lies within the data folder, which a salvage does not change: name a place of its own", salvageTo)
	}
	c := &checker{Options: exchange.Options{Dir: dir, Vault: key}}
	if c.x, err = exchange.Examine(ctx, c.Options); err != nil {
		return Report{}, err
	}
	defer c.x.Close()
	c.report = Report{Member: c.x.Member, Messages: c.x.Messages(), Damage: append([]damage.Finding{}, c.x.Findings...)}
	switch {
	case c.x.Member && salvageTo != "":
		err = fault.New(fault.Conflict, "%s is the folder of a cluster's member, which needs no salvage: start it, and it fetches a new copy from the others", dir)
	case salvageTo != "":
		_, err = backup.Salvage(ctx, c.x, backup.Target{Dir: salvageTo, Vault: key}, func(to backup.Parts) error { return c.checkFiles(ctx, to) })
	case !c.x.Member:
		err = c.checkFiles(ctx, nowhere{})
	}
	return c.report, err
}

// checkFiles checks all that lies beside the exchange's own data.
func (c *checker) checkFiles(ctx context.Context, to sink) error {
	for _, part := range []func(context.Context, sink) ([]damage.Finding, error){c.checkKept, c.checkTrace, c.checkTree, c.checkFolderStates} {
		findings, err := part(ctx, to)
		if err != nil {
			return err
		}
		c.report.Damage = append(c.report.Damage, findings...)
	}
	return nil
}

func (c *checker) checkKept(ctx context.Context, to sink) ([]damage.Finding, error) {
	return archive.Check(ctx, filepath.Join(c.Dir, archive.FolderName), c.Vault, func(part io.Reader) error {
		err := to.Kept(part)
		if err == nil {
			c.report.Kept++
		}
		return err
	})
}

func (c *checker) checkTrace(ctx context.Context, to sink) ([]damage.Finding, error) {
	return monitor.Check(ctx, c.Options, c.x, func(name string, content io.Reader) error {
		return to.File(backup.Folder{Path: monitor.Folder}, name, content)
	})
}

func (c *checker) checkTree(ctx context.Context, to sink) ([]damage.Finding, error) {
	return filetree.Check(ctx, c.Options, c.x, func(name string, content io.Reader) error {
		return to.File(backup.Folder{Path: filetree.Folder}, name, content)
	})
}

func (c *checker) checkFolderStates(_ context.Context, to sink) (findings []damage.Finding, _ error) {
	states, err := os.ReadDir(filepath.Join(c.Dir, FolderStates))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, state := range states {
		path := filepath.Join(c.Dir, FolderStates, state.Name(), agent.StateFile)
		err := agent.CheckState(filepath.Dir(path))
		if fault.CodeOf(err) == fault.Damaged {
			findings = append(findings, damage.Finding{Path: path, Problem: err.Error(), Effect: "its watched folder sends every file that it has again"})
			continue
		} else if err == nil {
			err = copyPlain(path, backup.Folder{Path: FolderStates + "/" + state.Name(), Plain: true}, to)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return findings, err
}

func copyPlain(path string, folder backup.Folder, to sink) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(to.File(folder, filepath.Base(path), file), file.Close())
}
