package node

import (
	"dxp/internal/backup"
	"dxp/internal/monitor"
)

// startMonitor starts the trace and the arrival board, once there are links.
func (n *Node) startMonitor() (err error) {
	if !n.Exchange.Trace {
		return nil
	}
	if n.Monitor, err = monitor.Start(n.Exchange, n.Links, n.log); err == nil {
		n.onStop(n.Monitor.Stop)
	}
	return err
}

// traceFolder is in a backup even while the trace is off, since the journal still names its files.
func (n *Node) traceFolder() backup.Folder {
	if n.Monitor == nil {
		return backup.Folder{Path: monitor.Folder}
	}
	return backup.Folder{Path: monitor.Folder, Hold: n.Monitor.Hold, Fetch: n.Monitor.Fetch}
}
