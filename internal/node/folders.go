package node

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"dxp/client"
	"dxp/internal/agent"
	"dxp/internal/check"
	"dxp/internal/config"
	"dxp/internal/endpoint/rpc"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/internal/wait"
)

// folderPause is the wait before a folder whose agent has failed is tried again.
const folderPause = 10 * time.Second

// watchFolders runs an agent for each watched folder of the configuration, and follows changes to it.
func watchFolders(x *exchange.Exchange, stateDir string, log *slog.Logger) (stop func()) {
	return supervise.Start(x, watchedFolders, func(name string, folder config.Folder) (struct{}, func()) {
		return struct{}{}, supervise.Go(func(ctx context.Context) { watchFolder(ctx, x, name, folder, stateDir, log.With("folder", name)) })
	}).Stop
}

func watchedFolders(doc *config.Document) map[string]config.Folder {
	watched := map[string]config.Folder{}
	for name, folder := range doc.Folders {
		if folder.To != "" {
			watched[name] = folder
		}
	}
	return watched
}

// watchFolder runs the agent that a station would, over a connection that never leaves the process.
func watchFolder(ctx context.Context, x *exchange.Exchange, name string, folder config.Folder, stateDir string, log *slog.Logger) {
	session := x.StandIn("folder:"+name, folder.App, folder.To)
	server := rpc.NewServer(x, func(string, string) (*exchange.Session, error) { return session, nil }, nil)
	pipes := newInlet(&net.UnixAddr{Name: "folder"})
	go func() { _ = server.Serve(pipes) }() // it fails only when stopped
	defer server.Stop()
	dial := client.WithDialer(func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		pipes.offer(far)
		return near, nil
	})

	options := agent.Options{
		Dir: folder.Path, To: folder.To, Include: folder.Include, Exclude: folder.Exclude, Follow: folder.Follow,
		Settle: folder.SettleOr(agent.DefaultSettle), Delete: folder.Delete, MoveTo: folder.MoveTo,
		State: filepath.Join(stateDir, agent.StateName(folder.Path, folder.To)), Log: log, Unlisted: true,
	}
	for {
		var c *client.Client
		err := adoptFolderState(x, &options)
		if err == nil {
			c, err = client.Dial(client.Profile{URLs: []string{"http://localhost"}}, dial)
		}
		if err == nil {
			_, err = agent.Run(ctx, c, options)
			_ = c.Close() // the agent has recorded what was unfinished
		}
		if ctx.Err() == nil {
			log.Error("cannot watch the folder; trying again soon", "error", err)
		}
		if !wait.Pause(ctx, folderPause) {
			return
		}
	}
}

// folderStates is where, in the data folder, the agents of watched folders keep their state.
const folderStates = check.FolderStates

// watcher runs the node's watched folders, and can rest them while a backup copies their state.
type watcher struct {
	exchange *exchange.Exchange
	log      *slog.Logger

	mu   sync.Mutex
	halt func() // nil unless it is running
}

func (w *watcher) launch() {
	w.halt = watchFolders(w.exchange, filepath.Join(w.exchange.Dir, folderStates), w.log)
}

func (w *watcher) start() (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.launch()
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.halt()
		w.halt = nil
	}
}

func (w *watcher) pause(f func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.halt != nil {
		w.halt()
		defer w.launch()
	}
	return f()
}
