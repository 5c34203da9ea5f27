package node

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"dxp/internal/cluster"
	"dxp/internal/exchange"
)

// rosterName is the stored value that lists a cluster's members, so that one which is down stays known.
const rosterName = "cluster/members"

// roster returns every member by name, with what has been heard lately in place of what is stored.
func (m *Member) roster(x *exchange.Exchange) map[string]cluster.Identity {
	all := map[string]cluster.Identity{}
	if x != nil {
		_ = json.Unmarshal(x.Stored(rosterName), &all) // at first there is none
	}
	for _, p := range append(m.cluster.Others(), m.cluster.Own()) {
		all[p.Name] = p.Identity
	}
	return all
}

// storeRoster brings the stored list up to date, without a member that is gone.
func (m *Member) storeRoster(ctx context.Context, x *exchange.Exchange, gone string) error {
	all := m.roster(x)
	delete(all, gone)
	text, err := json.Marshal(all)
	if err != nil || slices.Equal(text, x.Stored(rosterName)) {
		return err
	}
	return x.System().Store(ctx, rosterName, text)
}

// urls returns where clients find the members, a witness last.
func (m *Member) urls(x *exchange.Exchange) (urls []string) {
	for _, member := range slices.SortedFunc(maps.Values(m.roster(x)), func(a, b cluster.Identity) int {
		if a.Witness != b.Witness && a.Witness {
			return 1
		} else if a.Witness != b.Witness {
			return -1
		}
		return cmp.Compare(a.Name, b.Name)
	}) {
		urls = append(urls, member.URL)
	}
	return urls
}

// withFirst returns the first URLs, and then those of the rest that are not among them.
func withFirst(first, rest []string) []string {
	return append(first, slices.DeleteFunc(slices.Clone(rest), func(url string) bool { return slices.Contains(first, url) })...)
}
