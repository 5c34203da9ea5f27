package exchange

import "context"

const settingHostKeys = "ssh-host-keys"

// HostKeys returns what KeepHostKeys was last given, or nil.
func (x *Exchange) HostKeys() []byte { return x.setting(settingHostKeys) }

// KeepHostKeys stores the node's private SSH keys in the journal, so that a restored node has them too.
func (x *Exchange) KeepHostKeys(keys []byte) error {
	return x.commit(context.Background(), func() { x.broker.Set(settingHostKeys, keys) })
}
