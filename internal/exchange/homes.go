package exchange

import (
	"strings"

	"dxp/fault"
	"dxp/internal/config"
)

// FileRecords comes before an account's name and a path, in the name under which the file tree stores a record.
const FileRecords = "files/"

// checkNoHomeDropped refuses to remove an app that has anything under /home, as that would go with it.
func (x *Exchange) checkNoHomeDropped(old, next *config.Document) error {
	for key := range x.StoredUnder(FileRecords) {
		app, path, _ := strings.Cut(key, "/")
		_, was := old.Apps[app]
		if _, stays := next.Apps[app]; was && !stays && strings.HasPrefix("/"+path, config.HomeFolder+"/") {
			return fault.New(fault.Conflict, "app %s still has files, such as %q, so nothing was applied: "+
				"fetch and delete all under its /home first, or keep the app and revoke its keys", app, "/"+path)
		}
	}
	return nil
}

func (a *access) has(account string) bool {
	_, hasKeys := a.keys[account]
	_, isUser := a.users[account]
	return hasKeys || isUser
}

// HasAccount reports whether a name is that of an app, a gateway or a user.
func (x *Exchange) HasAccount(name string) bool { return x.access.Load().has(name) }

// OnAccountsChanged has notice called after each change of the accounts, and before the next.
// It may call HasAccount, and must not wait.
func (x *Exchange) OnAccountsChanged(notice func()) { x.accountsChanged.Store(&notice) }
