package exchange

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/config"
	"dxp/message"
)

const (
	settingUser = "user/" // and the name
	maxUsers    = 10_000
)

// User is a person's account. The administrator that is built in is one too.
type User struct {
	Name     string      `json:"name"`
	Role     config.Role `json:"role"`
	Bodies   bool        `json:"bodies,omitempty"`
	Disabled bool        `json:"disabled,omitempty"`
	Created  time.Time   `json:"created,omitzero"`
	// Directory is where the user's identity and rights come from, or "". Subject is its id for them.
	Directory string `json:"directory,omitempty"`
	Subject   string `json:"subject,omitempty"`

	HasPassword bool `json:"has_password,omitempty"`
	// Only Exchange.User fills in these. The stamp is new after every change, which ends sign-ins.
	PasswordHash string `json:"password_hash,omitempty"`
	Stamp        string `json:"stamp,omitempty"`
}

func (u User) public() User {
	u.PasswordHash, u.Stamp = "", ""
	return u
}

// installUsers is called with the broker locked.
func (x *Exchange) installUsers(a *access) {
	a.users = map[string]User{config.Admin: {Name: config.Admin, Role: config.Administrator, Bodies: true}}
	for name, stored := range x.broker.Settings(settingUser) {
		var u User
		if err := json.Unmarshal(stored, &u); err != nil {
			x.Log.Error("a stored user cannot be read", "user", name, "error", err)
			continue
		}
		// Keys would outlive the person's place in a directory.
		if a.users[name] = u; u.Directory == "" {
			a.keys[name] = x.broker.Setting(settingKeys + name)
		}
	}
}

// User returns a user with the hash of their password, for the part of the node that signs people in.
func (x *Exchange) User(name string) (User, bool) {
	u, known := x.access.Load().users[name]
	return u, known
}

// Users returns all users by name.
func (s *Session) Users() (users []User, err error) {
	if err := s.Require(Administer); err != nil {
		return nil, err
	}
	all := s.x.access.Load().users
	for _, name := range slices.Sorted(maps.Keys(all)) {
		users = append(users, all[name].public())
	}
	return users, nil
}

// AddUser adds a user with a name, a role and perhaps the right to read bodies.
func (s *Session) AddUser(u User) (err error) {
	defer s.Record(&err, "user.add", u.Name, "role", u.Role, "bodies", u.Bodies)
	if err := cmp.Or(s.Require(Administer), s.x.requireHub("users"), u.Role.Check()); err != nil {
		return err
	}
	s.x.adminMu.Lock()
	defer s.x.adminMu.Unlock()
	return s.x.addUser(User{Name: u.Name, Role: u.Role, Bodies: u.Bodies})
}

func (x *Exchange) addUser(u User) error {
	if err := message.CheckName(u.Name); err != nil {
		return err
	}
	a := x.access.Load()
	if len(a.users) >= maxUsers {
		return fault.New(fault.TooLarge, "the node has %d users, which is the limit: remove some", maxUsers)
	}
	for _, taken := range slices.Concat(slices.Collect(maps.Keys(a.users)), slices.Collect(maps.Keys(a.keys)), []string{config.Hub}) {
		if strings.EqualFold(taken, u.Name) {
			return fault.New(fault.Conflict, "the name %s is taken by another user, an app or a node: choose another", taken)
		}
	}
	u.Created = x.Now().UTC().Truncate(time.Second)
	return x.storeUser(u.Name, &u)
}

// UserChange says what to change about a user. A zero field stays as it is.
type UserChange struct {
	Role             config.Role
	Bodies, Disabled *bool
}

// ChangeUser also ends the user's sign-ins, if anything differs. Their keys go on with the new rights.
func (s *Session) ChangeUser(name string, change UserChange) (err error) {
	defer s.Record(&err, "user.change", name, "role", change.Role, "bodies", change.Bodies, "disabled", change.Disabled)
	return s.editUser(name, s.Require(Administer), func(u *User) error {
		old := *u
		u.Role, u.Bodies, u.Disabled = cmp.Or(change.Role, u.Role), *cmp.Or(change.Bodies, &u.Bodies), *cmp.Or(change.Disabled, &u.Disabled)
		switch {
		case name == config.Admin && *u != old:
			return errBuiltIn
		case u.Directory != "" && (u.Role != old.Role || u.Bodies != old.Bodies):
			return fault.New(fault.Conflict, "%s has their rights from groups of the directory %s: change those", name, u.Directory)
		}
		return u.Role.Check()
	})
}

var errBuiltIn = fault.New(fault.Conflict, "%s is built in, and keeps every right, so that there is always a way in", config.Admin)

// SetPasswordHash is for package users, which makes the hash. With "" the user has no password.
func (s *Session) SetPasswordHash(name, hash string) (err error) {
	defer s.Record(&err, "user.password", name)
	needed := Administer
	if name == s.name {
		needed = View
	}
	return s.editUser(name, s.Require(needed), func(u *User) error {
		u.PasswordHash, u.HasPassword = hash, hash != ""
		return u.CheckLocal()
	})
}

// CheckLocal refuses a user who belongs to a directory.
func (u User) CheckLocal() error {
	if u.Directory == "" {
		return nil
	}
	return fault.New(fault.Conflict, "%s signs in through the directory %s, and so has no password, link or key here", u.Name, u.Directory)
}

// FindUser is Exchange.User for an administrator.
func (s *Session) FindUser(name string) (User, error) {
	if err := s.Require(Administer); err != nil {
		return User{}, err
	}
	u, err := s.x.findUser(name)
	return u.public(), err
}

func (x *Exchange) findUser(name string) (User, error) {
	users := x.access.Load().users
	if u, known := users[name]; known {
		return u, nil
	}
	return User{}, fault.New(fault.NotFound, "there is no user %.100q%s: 'dxp user list' shows those that there are", name, suggestion(name, slices.Sorted(maps.Keys(users))))
}

func (s *Session) editUser(name string, refusal error, edit func(*User) error) error {
	if refusal != nil {
		return refusal
	}
	s.x.adminMu.Lock()
	defer s.x.adminMu.Unlock()
	u, err := s.x.findUser(name)
	if err != nil {
		return err
	}
	old := u
	if err := edit(&u); err != nil || u == old {
		return err
	}
	return s.x.storeUser(name, &u)
}

// RemoveUser removes a user with their keys and sign-ins.
func (s *Session) RemoveUser(name string) (err error) {
	defer s.Record(&err, "user.remove", name)
	if err := s.Require(Administer); err != nil {
		return err
	} else if name == config.Admin {
		return errBuiltIn
	}
	s.x.adminMu.Lock()
	defer s.x.adminMu.Unlock()
	if _, err := s.x.findUser(name); err != nil {
		return err
	}
	return s.x.storeUser(name, nil)
}

// AdmitUser adds or updates the user whom a directory has vouched for. A person keeps their first
// name here, and nobody gets a name that another account has.
func (x *Exchange) AdmitUser(vouched User) (User, error) {
	x.adminMu.Lock()
	defer x.adminMu.Unlock()
	for _, u := range x.access.Load().users {
		if u.Directory != vouched.Directory || u.Subject != vouched.Subject {
			continue
		}
		if u.Role == vouched.Role && u.Bodies == vouched.Bodies {
			return u, nil
		}
		u.Role, u.Bodies = vouched.Role, vouched.Bodies
		err := x.storeUser(u.Name, &u)
		return u, err
	}
	if err := x.addUser(vouched); err != nil {
		return User{}, err
	}
	return x.findUser(vouched.Name)
}

// storeUser is called with x.adminMu held. With nil it removes the user.
func (x *Exchange) storeUser(name string, u *User) error {
	var stored []byte
	if u != nil {
		u.Stamp = rand.Text()
		stored, _ = json.Marshal(u) // strings and a clock's time always marshal
	}
	err := x.commit(context.Background(), func() {
		if u == nil {
			x.broker.Set(settingKeys+name, nil)
		}
		x.broker.Set(settingUser+name, stored)
	})
	if err == nil {
		a := x.access.Load()
		x.install(a.state, a.net.place, a.changed)
	}
	return err
}

// checkNoUserNamed keeps an app or a gateway from sharing a user's name, and so their keys.
func (x *Exchange) checkNoUserNamed(doc *config.Document) error {
	for name := range x.access.Load().users {
		_, isApp := doc.Apps[name]
		if _, isGateway := doc.Gateways[name]; isApp || isGateway {
			return fault.New(fault.Conflict, "%s is the name of a user, so nothing was applied: give the app or gateway another", name)
		}
	}
	return nil
}
