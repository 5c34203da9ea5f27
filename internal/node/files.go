package node

import "dxp/internal/filetree"

// openFiles opens what SFTP and FTP show. It runs even if both are off, as an upload that a
// client was told is safe may still have to be sent.
func (n *Node) openFiles() (err error) {
	if n.Files, err = filetree.Open(n.Exchange, n.log); err == nil {
		n.onStop(n.Files.Close)
	}
	return err
}
