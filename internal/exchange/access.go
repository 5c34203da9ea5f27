package exchange

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/disk"
	"dxp/internal/journal"
)

// access is the configuration and the keys at one time. It never changes.
type access struct {
	state   config.State
	version int
	keys    map[string]auth.Keyring // by account
	users   map[string]User
	types   map[string]*requestType
	net     *network
	local   *config.Document // with only this node's workers
	changed chan struct{}    // closed when the configuration is replaced
}

// Config returns the live configuration without the workers of other nodes, and a channel that is closed when it changes.
func (x *Exchange) Config() (*config.Document, <-chan struct{}) {
	a := x.access.Load()
	return a.local, a.changed
}

func (x *Exchange) loadAccess() error {
	state, err := config.UnmarshalState(x.setting(settingConfig))
	if err != nil {
		return fmt.Errorf("read the stored configuration: %w", err)
	}
	at, err := x.loadPlace()
	if err == nil {
		x.install(state, at, make(chan struct{}))
	}
	return err
}

// install makes a stored configuration, and the stored keys, the live ones.
func (x *Exchange) install(state config.State, at place, changed chan struct{}) {
	doc := state.Document()
	a := &access{state: state, keys: make(map[string]auth.Keyring, len(doc.Apps)+1), changed: changed}
	before := x.access.Load()
	if before != nil && before.changed == changed {
		a.types, a.local, a.net = before.types, before.local, before.net
	} else {
		a.types, a.local = requestTypes(doc), doc.RunBy(x.Name())
	}
	if a.net == nil || !reflect.DeepEqual(a.net.place, at) {
		a.net = newNetwork(x.Name(), at, state, a.types)
	}
	if notice := x.accountsChanged.Load(); notice != nil {
		defer (*notice)()
	}
	x.lock()
	defer x.unlock()
	a.keys[config.Admin] = x.broker.Setting(settingKeys + config.Admin)
	for name := range doc.Apps {
		a.keys[name] = x.broker.Setting(settingKeys + name)
	}
	for name := range doc.Gateways {
		a.keys[name] = x.broker.Setting(settingKeys + name)
	}
	x.installUsers(a)
	a.version = x.liveVersion()
	if x.access.Store(a); before != nil && before.changed != changed {
		close(before.changed)
	}
	for name, settings := range doc.AllReadable() {
		x.configure(name, settings)
	}
	for name, t := range a.types {
		for _, app := range t.receivers {
			x.configure(requestQueue(app, name), t.Queue)
		}
	}
	x.configureLinks(a.net)
	x.declareSubscriptions(a.net)
	for c := range x.consumers {
		if c.forwards {
			continue
		}
		if err := cmp.Or(c.session.check(c.from, toRead(c.browses)), a.net.checkHere(c.from)); err != nil {
			c.end(err, false)
		}
	}
}

// ApplyOptions adjust Apply.
type ApplyOptions struct {
	DryRun bool // only say what would change
	Prune  bool // remove what the file does not hold
}

// Apply merges a configuration file into the live configuration, all of it or none.
func (s *Session) Apply(_ context.Context, source config.Source, options ApplyOptions) ([]config.Change, error) {
	return s.reconfigure(Version{How: "apply", Source: source.Path}, options.DryRun, applying(source, options.Prune))
}

// apply is called with x.adminMu held.
func (x *Exchange) apply(v Version, dryRun bool, next revision) ([]config.Change, error) {
	old := x.access.Load().state
	state, changes, err := next(old)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(x.checkNothingDropped(old.Document(), state.Document()), x.checkNoHomeDropped(old.Document(), state.Document())); err != nil {
		return nil, err
	}
	if err := cmp.Or(x.checkNoLinkDropped(state.Document()), x.checkNoUserNamed(state.Document()), x.checkFolders(state.Document().RunBy(config.Hub))); err != nil {
		return nil, err
	}
	if x.Member != nil {
		if err := checkForCluster(state.Document().RunBy(config.Hub)); err != nil {
			return nil, err
		}
	}
	stored, err := state.Marshal()
	if err != nil {
		return nil, err
	}
	if len(stored) > journal.MaxAppend {
		return nil, fault.New(fault.TooLarge, "the configuration and its applied files are past the limit of %d MiB: apply one file with --prune", journal.MaxAppend>>20)
	}
	if dryRun || slices.Equal(stored, x.setting(settingConfig)) {
		return changes, nil
	}
	addVersion, err := x.remember(v, state.Document(), changes)
	if err != nil {
		return nil, err
	}
	// Once it is on its way to the disk it must be installed, whether or not the caller waits.
	at := x.access.Load().net.placeAfter(state)
	err = x.commit(context.Background(), func() {
		for name := range old.Document().Apps {
			if _, stays := state.Document().Apps[name]; !stays {
				x.broker.Set(settingKeys+name, nil)
			}
		}
		for name := range old.Document().Gateways {
			if _, stays := state.Document().Gateways[name]; !stays {
				x.broker.Set(settingKeys+name, nil)
				x.broker.Set(settingDemand+name, nil)
			}
		}
		if at.Former != nil {
			x.broker.Set(settingPlace, at.marshal())
		}
		for name := range old.Document().AllReadable() {
			if _, stays := state.Document().Readable(name); !stays {
				x.broker.Set(settingPaused+name, nil)
				x.broker.Pause(name, false)
			}
		}
		x.flush()
		x.journal.Atomically(func() {
			x.broker.Set(settingConfig, stored)
			addVersion()
			x.flush()
		}, nil)
	})
	if err != nil {
		return nil, err
	}
	x.install(state, at, make(chan struct{}))
	return changes, nil
}

func (x *Exchange) checkNothingDropped(old, next *config.Document) error {
	for _, q := range x.queueStatus() {
		_, was := old.Readable(q.Name)
		_, stays := next.Readable(q.Name)
		if messages := q.Ready + q.Held + q.Waiting; was && !stays && messages+q.Dead > 0 {
			return fault.New(fault.Conflict, "queue %s still holds %d messages and %d dead letters, so nothing was applied: "+
				"receive or drop them first, or %s", q.Name, messages, q.Dead, old.HowToKeep(q.Name))
		}
	}
	return nil
}

// checkFolders keeps the node from shipping or overwriting its own journal and keys.
func (x *Exchange) checkFolders(doc *config.Document) error {
	for _, dir := range doc.LocalFolders() {
		if disk.Within(dir, x.Dir) || disk.Within(x.Dir, dir) {
			return fault.New(fault.Invalid, "folder %s overlaps the node's data folder: use a folder of its own", dir)
		}
	}
	for _, dir := range doc.CopyFolders() {
		if err := x.CheckOutside(dir); err != nil {
			return err
		}
	}
	return nil
}

// Export returns the live configuration as YAML, without secrets.
func (s *Session) Export() ([]byte, error) {
	if err := s.Require(View); err != nil {
		return nil, err
	}
	return s.x.access.Load().state.Document().Export()
}

func suggestion(name string, names []string) string {
	if nearest, near := config.Nearest(name, names); near {
		return fmt.Sprintf(" (did you mean %s?)", nearest)
	}
	return ""
}
