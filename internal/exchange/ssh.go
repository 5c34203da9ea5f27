package exchange

import (
	"context"

	"golang.org/x/crypto/ssh"
)

const settingHostKeys = "ssh-host-keys"

// LoginBySSHKey starts a session for an app that lists a public key. The client must have proved
// that it has the private one. The session does not notice if the key is removed, so its caller
// logs in again whenever the configuration changes.
func (x *Exchange) LoginBySSHKey(name string, key ssh.PublicKey) (*Session, error) {
	if doc, _ := x.Config(); !doc.Apps[name].Files.HasSSHKey(key) {
		return nil, errUnauthenticated
	}
	return x.As(name), nil
}

// HostKeys returns what KeepHostKeys was last given, or nil.
func (x *Exchange) HostKeys() []byte { return x.setting(settingHostKeys) }

// KeepHostKeys stores the node's private SSH keys in the journal, so that a restored node has them too.
func (x *Exchange) KeepHostKeys(keys []byte) error {
	return x.commit(context.Background(), func() { x.broker.Set(settingHostKeys, keys) })
}
