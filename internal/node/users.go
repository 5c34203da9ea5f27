package node

import "dxp/internal/users"

// startUsers also offers a way into the portal, while no administrator has one.
func (n *Node) startUsers(origin string, welcome func(link string)) (err error) {
	if n.Users, err = users.Open(n.Exchange, origin); err != nil || welcome == nil {
		return err
	}
	link, err := n.Users.FirstLink()
	if link != "" {
		welcome(origin + link)
	}
	return err
}
