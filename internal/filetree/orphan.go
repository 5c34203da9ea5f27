package filetree

// findOrphans marks the accounts that have been removed, so that a new one of the same name starts empty.
func (t *Tree) findOrphans() {
	for _, a := range t.allAccounts() {
		if !t.x.HasAccount(a.name) && !a.orphaned.Swap(true) {
			go a.tend()
		}
	}
}

// dropOrphaned deletes the files of an account that has been removed, except those that only wait
// to be sent. It is called with a.chore held.
func (a *account) dropOrphaned() error {
	if !a.orphaned.Load() {
		return nil
	}
	a.lockAllIdle()
	dropped := 0
	err := a.commit(a.life, a.x.System(), func(c *change) error {
		for e := range a.all() {
			if e.state != settling {
				c.drop(e)
				dropped++
			}
		}
		return nil
	})
	if a.orphaned.Store(err != nil); err == nil && dropped > 0 {
		a.log.Warn("the files of a removed account are deleted", "app", a.name, "files", dropped)
	}
	return err
}

// lockAllIdle locks the account at a moment when nobody is writing any of its files.
func (a *account) lockAllIdle() {
	for a.mu.Lock(); a.writers > 0; a.mu.Lock() {
		var writers []*Writer
		for e := range a.all() {
			if e.writer != nil {
				writers = append(writers, e.writer)
			}
		}
		if len(writers) == 0 {
			return
		}
		a.mu.Unlock()
		for _, w := range writers {
			w.Break()
		}
	}
}

// startAfresh is for a login, which may come before the chores have dropped an earlier account's files.
func (a *account) startAfresh() {
	if a.orphaned.Load() {
		a.tend()
	}
}
