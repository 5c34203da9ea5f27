package exchange

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"dxp/fault"
	"dxp/internal/disk"
)

// auditName is the folder of the audit log's sealed parts, and their kind in a cluster.
const auditName = "audit"

// partAudit and its name is a sealed part in a backup.
const partAudit = "audit/"

// auditFiles keeps the sealed parts in the data folder. A cluster has them too, so a member that
// has taken over finds those which another has sealed.
type auditFiles struct{ x *Exchange }

func writeAuditFile(dataDir, name string, sealed []byte) error {
	dir := filepath.Join(dataDir, auditName)
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(dir, name), bytes.NewReader(sealed), 0o600)
}

func (f auditFiles) Write(ctx context.Context, name string, content []byte) error {
	sealed := f.x.Vault.Seal(content)
	if shared := f.x.ClusterFiles(auditName); shared != nil {
		if err := shared.Put(ctx, name, bytes.NewReader(sealed)); err != nil {
			return err
		}
	}
	return writeAuditFile(f.x.Dir, name, sealed)
}

func (f auditFiles) Read(ctx context.Context, name string) ([]byte, error) {
	sealed, err := os.ReadFile(filepath.Join(f.x.Dir, auditName, name))
	if shared := f.x.ClusterFiles(auditName); shared != nil && errors.Is(err, fs.ErrNotExist) {
		var content io.Reader
		if content, err = shared.Open(ctx, name); err == nil {
			sealed, err = io.ReadAll(content)
		}
	}
	if err != nil {
		return nil, err
	}
	return f.x.Vault.Unseal(sealed)
}

// share gives a cluster the parts that were sealed while this node ran alone.
func (f auditFiles) share(ctx context.Context) error {
	shared := f.x.ClusterFiles(auditName)
	if shared == nil || len(f.x.audit.Sealed()) == 0 {
		return nil
	}
	whole, err := shared.List(ctx)
	for _, name := range f.x.audit.Sealed() {
		if err == nil && !whole[name] {
			var content []byte
			if content, err = f.Read(ctx, name); err == nil {
				err = f.Write(ctx, name, content)
			}
		}
	}
	return err
}

// backUp comes after the snapshot, so it has every part that this names.
func (f auditFiles) backUp(ctx context.Context, add func(string, io.Reader) error) error {
	for _, name := range f.x.audit.Sealed() {
		content, err := f.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) || fault.CodeOf(err) == fault.Damaged {
			f.x.Log.Error("a missing or damaged part of the audit log is left out of a backup", "file", name)
			continue
		} else if err == nil {
			err = add(partAudit+name, bytes.NewReader(content))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Restorer) addAudit(name string, content []byte) error {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return unsound("a part of its audit log has a path")
	} else if r.blobs == nil {
		return nil
	}
	return writeAuditFile(r.options.Dir, name, r.options.Vault.Seal(content))
}
