package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"dxp/client"
	"dxp/internal/disk"
)

// folderPause is the wait before a folder that cannot be watched is tried again.
const folderPause = 2 * time.Second

// Station is what the keeper of a station decides for a managed agent, and the hub cannot change.
type Station struct {
	// Root holds every folder that the agent may read or change.
	Root string
	// State holds the last orders, and each folder's state. It defaults to one under the user's home.
	State string
	// MayClear lets the hub have shipped files deleted or moved.
	MayClear bool
	// Secrets are files that must lie outside the root, such as the profile.
	Secrets []string
	// Properties go with every file, whatever the hub says.
	Properties map[string]any
	Scan       time.Duration
	Log        *slog.Logger
}

// manager runs an agent for each folder of the orders.
type manager struct {
	Station
	client     *client.Client
	attendant  *attendant
	ordersFile string
	running    map[string]managedFolder
}

type managedFolder struct {
	client.AgentFolder
	stop func()
}

// Manage ships the folders that the hub lists for the client's app, until ctx ends. It follows
// changes to that list, and starts with the last one that it had.
func Manage(ctx context.Context, c *client.Client, s Station) (err error) {
	if s, err = s.resolved(); err != nil {
		return err
	}
	home := filepath.Join(s.State, "managed-"+StateName(s.Root, ""))
	own, err := openState(home, s.Root)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, own.close()) }()
	id, err := own.identity()
	if err != nil {
		return err
	}
	m := &manager{Station: s, client: c, attendant: newAttendant(id, s.Root, true, s.Log), ordersFile: filepath.Join(home, "folders.json"), running: map[string]managedFolder{}}
	var folders []client.AgentFolder
	if text, err := os.ReadFile(m.ordersFile); errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(text, &folders) != nil {
		s.Log.Info("waiting for the node to say which folders to ship", "root", s.Root)
	} else if err != nil {
		return fmt.Errorf("cannot read the last list of folders: %w", err)
	}
	m.follow(ctx, folders)
	leave := m.attendant.start(c)
	for {
		select {
		case <-ctx.Done():
			leave()
			m.follow(ctx, nil)
			return nil
		case <-m.attendant.ordered:
			folders = m.obey(ctx, folders)
		}
	}
}

func (s Station) resolved() (_ Station, err error) {
	s.Log = cmp.Or(s.Log, slog.New(slog.DiscardHandler))
	if s.Root, err = realFolder(s.Root); err != nil {
		return s, err
	}
	if s.State == "" {
		if s.State, err = stateFolder(""); err != nil {
			return s, err
		}
	}
	for _, private := range append([]string{s.State}, s.Secrets...) {
		if disk.Within(s.Root, private) {
			return s, fmt.Errorf("%q is inside the root, from where the hub could have it shipped: keep it elsewhere, or choose a narrower root", private)
		}
	}
	return s, nil
}

// obey returns the folders of the latest orders, once those are running.
func (m *manager) obey(ctx context.Context, before []client.AgentFolder) []client.AgentFolder {
	t := m.attendant
	t.mu.Lock()
	orders := t.orders
	t.mu.Unlock()
	if orders == nil {
		return before
	}
	if !reflect.DeepEqual(orders.Folders, before) {
		text, _ := json.MarshalIndent(orders.Folders, "", "  ") // strings always marshal
		if err := disk.WriteFile(m.ordersFile, bytes.NewReader(text), 0o600); err != nil {
			m.Log.Warn("cannot keep the list of folders for the next start", "cause", err)
		}
		m.follow(ctx, orders.Folders)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.obeyed = orders
	raise(t.changed)
	return orders.Folders
}

// follow stops the folders that have changed or gone, and then starts those that are not running.
func (m *manager) follow(ctx context.Context, folders []client.AgentFolder) {
	m.attendant.mu.Lock()
	m.attendant.obeyed = nil
	m.attendant.mu.Unlock()
	for name, f := range m.running {
		if !slices.ContainsFunc(folders, func(wanted client.AgentFolder) bool { return reflect.DeepEqual(wanted, f.AgentFolder) }) {
			f.stop()
			m.attendant.closeDesk(name)
			delete(m.running, name)
		}
	}
	for _, f := range folders {
		if _, runs := m.running[f.Name]; runs {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		d, ended := m.attendant.openDesk(f.Name), make(chan struct{})
		go func() {
			defer close(ended)
			m.watch(ctx, f, d)
		}()
		m.running[f.Name] = managedFolder{f, func() {
			cancel()
			<-ended
		}}
	}
}

// watch keeps trying, since a folder may not be there yet. The others go on meanwhile.
func (m *manager) watch(ctx context.Context, f client.AgentFolder, d *desk) {
	for said := ""; ctx.Err() == nil; {
		o, err := m.options(f)
		if err == nil {
			_, err = runAt(ctx, m.client, o, d)
		}
		if err != nil && err.Error() != said {
			said = err.Error()
			m.Log.Warn("cannot ship a folder; it will be tried again", "folder", f.Name, "cause", err)
		}
		if err != nil {
			d.tell(status{trouble: said})
		}
		select {
		case <-ctx.Done():
		case <-time.After(folderPause):
		}
	}
}

// options trusts nothing that the hub has checked.
func (m *manager) options(f client.AgentFolder) (o Options, err error) {
	o = Options{
		To: f.To, Include: f.Include, Exclude: f.Exclude, Follow: f.Follow, Settle: *cmp.Or(f.Settle, new(DefaultSettle)), Delete: f.Delete,
		Properties: map[string]any{}, Scan: m.Scan, Log: m.Log.With("folder", f.Name), root: m.Root,
	}
	if (f.Delete || f.MoveTo != "") && !m.MayClear {
		return o, errors.New("the hub asks to delete or move shipped files, which this station does not allow: remove that setting, or start the agent with --allow-clearing")
	}
	for name, value := range f.Properties {
		o.Properties[name] = value
	}
	for name, value := range m.Properties {
		o.Properties[name] = value
	}
	if o.Dir, err = o.below(cmp.Or(f.Path, ".")); err == nil && f.MoveTo != "" {
		o.MoveTo, err = o.below(f.MoveTo)
	}
	o.State = filepath.Join(m.State, StateName(o.Dir, o.To))
	return o, err
}

// below returns the real path of a folder that the hub has named.
func (o Options) below(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("%q is not a folder within the root: write it from there down, with forward slashes", name)
	}
	path := disk.RealPath(filepath.Join(o.root, local))
	return path, o.confine(path)
}

var errOutside = errors.New("a link leads out of the agent's root")

// confine refuses a path that lies outside a managed agent's root. It is asked before each file is
// read or moved, since a link can take a folder's place at any time.
func (o Options) confine(path string) error {
	if o.root == "" {
		return nil
	}
	if _, inside := disk.Relative(o.root, disk.RealPath(path)); !inside {
		return errOutside
	}
	return nil
}
