package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"dxp/internal/agent"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/remote"
	"dxp/internal/supervise"
	"dxp/internal/wait"
	"dxp/message"
)

const (
	defaultEvery = 10 * time.Second
	longestPause = time.Minute
	// maxDepth ends a walk through a server's links that look like folders.
	maxDepth = 32
)

// errChanged says that a file is no longer as it was listed. A later poll comes back to it.
var errChanged = errors.New("the file changed while it was read")

// collector is one running collection. One goroutine owns it.
type collector struct {
	config.Collection
	name     string
	x        *exchange.Exchange
	session  *exchange.Session
	progress *supervise.Progress
	open     func(context.Context) (remote.Folder, error)
	settle   time.Duration

	rules    agent.Rules
	versions table[version] // by path
	streams  table[stream]  // by identity
	folder   remote.Folder
	files    map[string]*file
	unread   []string  // the subfolders that the last poll could not list
	trouble  error     // with the first file or subfolder that failed in it
	listedAt time.Time // when it began
}

// file is a name that the last poll saw.
type file struct {
	remote.Entry
	path  string
	first time.Time // when it was first seen
	since time.Time // it has been as it is since then, at least
	read  bool      // as it is, and by this run of the collector
}

func newCollector(x *exchange.Exchange, name string, settings config.Collection, log *slog.Logger, open func(context.Context) (remote.Folder, error)) *collector {
	status := supervise.Transfer{Kind: "collection", Name: name, Queue: settings.To, Place: config.HidePasswords(settings.From)}
	return &collector{
		Collection: settings, name: name, x: x, session: x.StandIn("collection:"+name, settings.App, settings.To),
		progress: supervise.NewProgress(status, log, settings.From, settings.Passphrase), open: open, settle: settings.SettleOr(agent.DefaultSettle),
	}
}

func (c *collector) run(ctx context.Context) {
	defer c.disconnect()
	every := cmp.Or(time.Duration(c.Every), defaultEvery)
	backoff := wait.Backoff{First: every, Longest: longestPause}
	for hurried := false; ; {
		err := c.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		pause := every
		if err != nil {
			pause = backoff.Next()
		} else {
			backoff.Reset()
		}
		if err = cmp.Or(err, c.trouble); err != nil {
			c.progress.Wait(err)
			c.disconnect()
		} else {
			c.progress.Done(0)
		}
		// A new file need not wait a whole interval to be seen still, but one that never is speeds nothing up.
		settling, unsettled := c.untilSettled()
		if hurried = !hurried && unsettled && settling < pause; hurried {
			pause = settling
		}
		if pause > remote.IdleTime {
			c.disconnect()
		}
		if !wait.Pause(ctx, pause) {
			return
		}
	}
}

func (c *collector) disconnect() {
	if c.folder != nil {
		c.folder.Close()
		c.folder = nil
	}
}

func (c *collector) load() (err error) {
	if c.rules, err = agent.NewRules(agent.Options{To: c.To, Include: c.Include, Exclude: c.Exclude, Follow: c.Follow}, c.MoveTo); err != nil {
		return err
	}
	if c.versions, err = loadTable[version](c.x, storedPrefix+c.name+":v"); err != nil {
		return err
	}
	c.streams, err = loadTable[stream](c.x, storedPrefix+c.name+":s")
	return err
}

// poll returns what keeps it from every file. What fails for one only is left in c.trouble.
func (c *collector) poll(ctx context.Context) (err error) {
	c.trouble = nil
	if c.files == nil {
		err = c.load()
	}
	if err = cmp.Or(err, c.session.CheckSend(c.To)); err != nil {
		return err
	}
	if c.folder == nil {
		if c.folder, err = c.open(ctx); err != nil {
			return err
		}
	}
	if err := c.list(); err != nil {
		return err
	}
	var whole, followed []*file
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if c.rules.InPieces(name) {
			followed = append(followed, c.files[name])
		} else {
			whole = append(whole, c.files[name])
		}
	}
	if err := c.follow(ctx, followed); err != nil {
		return err
	}
	return c.sendVersions(ctx, whole)
}

// fail notes that a file or a subfolder has to wait for the next poll.
func (c *collector) fail(name string, err error) {
	if c.trouble == nil && err != nil && !errors.Is(err, errChanged) {
		c.trouble = fmt.Errorf("%q: %w", name, err)
	}
}

func (c *collector) list() error {
	seen, began := make(map[string]*file, len(c.files)), time.Now()
	c.unread = nil
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		entries, err := c.folder.List(dir)
		if err != nil && dir == "." {
			return fmt.Errorf("list the folder: %w", err)
		} else if err != nil {
			c.unread = append(c.unread, dir+"/")
			c.fail(dir, err)
			continue
		}
		for _, e := range entries {
			switch name := path.Join(dir, e.Name); {
			case e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00"): // no honest server lists these
			case e.Kind == remote.File && e.Size < 0:
				c.fail(name, errors.New("the server lists it with an impossible size"))
			case e.Kind == remote.Dir && c.rules.Enters(name) && strings.Count(name, "/") < maxDepth:
				dirs = append(dirs, name)
			case e.Kind == remote.File && strings.HasSuffix(name, leavingSuffix):
				c.fail(name, c.finishLeaving(name, e))
			case e.Kind == remote.File && (c.rules.Whole(name) || c.rules.InPieces(name)):
				seen[name] = c.sight(name, e)
			}
		}
	}
	c.files, c.listedAt = seen, began
	return nil
}

func (c *collector) sight(name string, e remote.Entry) *file {
	// Windows lists a file that its logger keeps open with the size that it once had.
	if strings.HasPrefix(c.From, "smb:") && c.rules.InPieces(name) && time.Since(e.Modified) < goneMemory {
		if fresh, err := c.folder.Stat(name); err == nil {
			e = fresh
		}
	}
	now, f := time.Now(), c.files[name]
	if f == nil {
		return &file{Entry: e, path: name, first: now, since: now}
	}
	if stampOf(f.Entry) != stampOf(e) {
		f.Entry, f.since, f.read = e, now, false
	}
	return f
}

// missing reports whether the last poll showed that nothing has a name.
func (c *collector) missing(name string) bool {
	return c.files[name] == nil && !slices.ContainsFunc(c.unread, func(dir string) bool { return strings.HasPrefix(name, dir) })
}

// settledAt is when a file's writer counts as finished, if it does not write again.
func (c *collector) settledAt(f *file) time.Time {
	still := agent.Stillness(c.settle, f.Size, f.Modified)
	if f.Coarse {
		still = max(still, time.Minute)
	}
	return f.since.Add(still)
}

func (c *collector) settled(f *file) bool { return !c.settledAt(f).After(c.listedAt) }

// untilSettled returns how long it takes for every file to be settled, if any is not.
func (c *collector) untilSettled() (wait time.Duration, unsettled bool) {
	for _, f := range c.files {
		if !c.settled(f) {
			wait, unsettled = max(wait, time.Until(c.settledAt(f))), true
		}
	}
	return wait, unsettled
}

func newMessage(name string, f *file, body []byte) message.Message {
	return message.Message{Body: body, File: &message.File{Name: name, Modified: f.Modified, Watched: true}}
}
