package agent

import (
	"errors"
	"io"
	"os"
	"path"
	"time"
)

const (
	// scanStep is how many names a scan looks at before other work gets a turn.
	scanStep = 256
	// A full scan is followed by a pause of scanPace times its cost, up to maxScanPause.
	// After events were lost, the pause is only hurriedPace times its cost.
	scanPace     = 200
	hurriedPace  = 10
	maxScanPause = 10 * time.Minute
)

// scans walk the folder a step at a time: all of it now and then, and new subfolders at once.
type scans struct {
	folders []string // still to be read
	dir     *os.File // being read
	dirPath string
	zero    int64    // moment 0 as a change time in dir, or 0 if those cannot be trusted
	found   []*entry // changed files, held back until the walk ends
	foundAt time.Duration
	unread  map[string]bool // folders that the last full scan could not read

	started, completed uint32 // counts of full scans
	cost               time.Duration
	endedAt, dueAt     time.Duration
	hurried            bool
	tidyAt             time.Duration
}

func (s *scans) walking() bool { return s.dir != nil || len(s.folders) > 0 }

func (s *scans) next() time.Duration {
	switch {
	case s.walking():
		return 0
	case s.hurried:
		return min(s.dueAt, s.endedAt+hurriedPace*s.cost)
	}
	return s.dueAt
}

func (a *agent) hurryScan() { a.scans.hurried = true }

func (a *agent) stopScans() {
	if a.scans.dir != nil {
		_ = a.scans.dir.Close()
		a.scans.dir = nil
	}
}

// scan takes one step, if one is due.
func (a *agent) scan() {
	s, began := &a.scans, a.now()
	if s.started == s.completed && (began >= s.dueAt || !s.walking() && began >= s.next()) {
		s.started++
		s.folders, s.unread, s.cost, s.hurried = []string{"."}, map[string]bool{}, 0, false
	}
	if !s.walking() {
		return
	}
	if len(s.found) == 0 {
		s.foundAt = began
	}
	for budget := scanStep; budget > 0 && s.walking(); budget-- {
		if s.dir == nil {
			a.enterFolder()
		} else {
			budget -= a.readFolder()
		}
	}
	if s.started > s.completed {
		s.cost += a.now() - began
	}
	if !s.walking() {
		a.endWalk()
	}
}

func (a *agent) enterFolder() {
	s := &a.scans
	last := len(s.folders) - 1
	s.dirPath, s.folders = s.folders[last], s.folders[:last]
	a.watch(s.dirPath) // first, so that no file slips between the listing and the events
	if err := a.confine(a.abs(s.dirPath)); err != nil {
		a.missFolder(err)
		return
	}
	dir, err := os.Open(a.abs(s.dirPath))
	if err != nil {
		if !absent(err) || s.dirPath == "." {
			a.missFolder(err)
		}
		return
	}
	s.dir, s.zero = dir, 0
	// A running agent can afford to see for itself that a file is still, and so trusts no clock.
	if (a.Once || a.Settle == 0) && keepsOurTime(dir) {
		now := time.Now()
		s.zero = now.UnixNano() - int64(now.Sub(a.start))
	}
}

func (a *agent) missFolder(err error) {
	a.scans.unread[a.scans.dirPath] = true
	a.report(a.scans.dirPath, err)
}

// inUnread reports whether a path lies in a folder that could not be read.
func (s *scans) inUnread(name string) bool {
	for name != "." {
		if name = path.Dir(name); s.unread[name] {
			return true
		}
	}
	return false
}

// readFolder looks at some names in the open folder, and returns how many.
func (a *agent) readFolder() int {
	s := &a.scans
	names, err := s.dir.Readdirnames(scanStep)
	for _, name := range names {
		a.scanName(name)
	}
	if errors.Is(err, io.EOF) || absent(err) {
		delete(a.problems, s.dirPath)
	} else if err != nil {
		a.missFolder(err)
	}
	if err != nil {
		a.stopScans()
	}
	return len(names)
}

func (a *agent) scanName(name string) {
	s := &a.scans
	st, kind, err := statIn(s.dir, name)
	if s.dirPath != "." {
		name = path.Join(s.dirPath, name)
	}
	switch {
	case err != nil:
		if !absent(err) && a.rules.enters(name) {
			a.report(name, err)
		}
	case kind == folder && a.rules.enters(name):
		s.folders = append(s.folders, name)
	case kind == regular:
		e := a.sight(name, st)
		if e == nil {
			return
		}
		if s.zero != 0 {
			e.since = min(e.since, time.Duration(st.changed-s.zero))
		}
		if e.phase == busy {
			e.stale = true
			return
		}
		a.setPhase(e, found)
		s.found = append(s.found, e)
	}
}

func (a *agent) endWalk() {
	s := &a.scans
	if s.started > s.completed {
		a.endFullScan()
	}
	now := a.now()
	for _, e := range s.found {
		if e.phase != found {
			continue
		}
		if e.since >= s.foundAt {
			e.since = now // they share one wait, and then go in the order of their names
		}
		a.setPhase(e, idle)
		a.touch(e)
	}
	s.found = nil
}

func (a *agent) endFullScan() {
	s, began := &a.scans, a.now()
	for _, e := range a.entries {
		if e.scan != s.started && !s.inUnread(e.path) {
			a.look(e.path) // a listing can miss a file; only asking for it proves that it is gone
		}
	}
	s.completed, s.endedAt = s.started, a.now()
	s.cost += s.endedAt - began
	s.dueAt = s.endedAt + max(a.Scan, min(scanPace*s.cost, maxScanPause))
	if a.Once {
		s.dueAt = never
	}
	if s.endedAt >= s.tidyAt {
		s.tidyAt = s.endedAt + 24*time.Hour
		a.afterCommit = append(a.afterCommit, a.expireVersions, a.expireStreams)
	}
}
