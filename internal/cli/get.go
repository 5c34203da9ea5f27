package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/saver"
)

func newGetCommand() *cobra.Command {
	var in incoming
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "get DEST DIR",
		Short: "Save files from a queue or from topics into a folder",
		Long: `Save each file under its name, print its path, and acknowledge it once it is on disk. A file
appears only when it is whole. If its name is taken, it gets an id in its name.
The pieces of a followed file are joined again. A message that is not a file is named by its id.
A large file that broke off goes on where it was, also when the command is run again.
Small files overtake large ones, unless they have the same name or group.`,
		Example: "  dxp get reports ./incoming --wait 10s",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder, err := saver.Open(args[1], overwrite)
			if err != nil {
				return err
			}
			defer folder.Close()
			return in.receive(cmd, args[0], func(receiver *client.Receiver) error {
				g := getter{incoming: &in, folder: folder, dir: args[1], screen: startProgress(cmd), side: newOverlap()}
				defer g.screen.stop()
				g.out = cmd.OutOrStdout()
				return g.run(cmd.Context(), receiver)
			})
		},
	}
	in.bind(cmd, 2048)
	in.conn.bindLimit(cmd)
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a file that has the same name")
	return cmd
}

// maxAside bounds the bytes of the small files that wait behind large ones.
const maxAside = 16 << 20

// getter is one run of dxp get. It saves small files in batches, and large ones on the side.
type getter struct {
	*incoming
	folder *saver.Folder
	dir    string
	screen *progress
	side   *overlap
	aside  chan struct{} // holds a token for each delivery on the side
	held   atomic.Int64  // the bytes of their bodies
	ended  atomic.Int64  // counts those that have left it
	left   chan struct{} // signals that one has left
	saving sync.Map      // their ids

	outMu sync.Mutex
	out   io.Writer
}

func (g *getter) run(life context.Context, receiver *client.Receiver) error {
	ctx, fail := context.WithCancelCause(life)
	defer fail(nil)
	g.aside, g.left = make(chan struct{}, g.options.Prefetch), make(chan struct{}, 1)
	if err := g.loop(ctx, fail, receiver); err != nil {
		fail(err)
	}
	g.side.running.Wait()
	if life.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (g *getter) loop(ctx context.Context, fail func(error), receiver *client.Receiver) error {
	for count := 0; g.options.Limit == 0 || count < g.options.Limit; {
		for len(g.aside) == cap(g.aside) || g.held.Load() > maxAside { // take no more than there is room for
			select {
			case <-g.left:
			case <-ctx.Done():
				return nil
			}
		}
		ended := g.ended.Load()
		err := g.await(ctx, receiver)
		if errors.Is(err, context.DeadlineExceeded) && (len(g.aside) > 0 || g.ended.Load() != ended) {
			continue // the next of a group, say, comes only once the large one before it is saved
		} else if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		deliveries, err := receiver.NextBatch(ctx, max(1, min(g.options.Prefetch/4, cap(g.aside)-len(g.aside))))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		count += len(deliveries)
		if err := g.dispatch(ctx, fail, deliveries); err != nil {
			return err
		}
	}
	return nil
}

func (g *getter) dispatch(ctx context.Context, fail func(error), deliveries []client.Delivery) error {
	var batch []*client.Delivery
	saved := make(chan struct{}) // the batch, some of which a large file may have to follow
	defer close(saved)
	for i := range deliveries {
		d := &deliveries[i]
		if d.File == nil || !g.side.takes(&d.Message, d.Size()) {
			batch = append(batch, d)
			continue
		}
		g.aside <- struct{}{}
		size := int64(len(d.Body))
		g.held.Add(size)
		// After a break the node delivers again what is still being saved. That waits its turn, by its name.
		state, again := g.saving.LoadOrStore(d.ID, new(bool))
		stored := state.(*bool)
		g.side.start(&d.Message, d.Size(), func() {
			<-saved
			switch {
			case again && *stored:
				d.Ack()
			case ctx.Err() != nil:
				d.Release()
			default:
				err := g.save(ctx, d)
				// It has left its queue meanwhile: acknowledged, expired, or with a lost subscription.
				if *stored = err == nil; err != nil && fault.CodeOf(err) != fault.NotFound {
					fail(err)
				}
			}
			g.saving.Delete(d.ID)
			g.ended.Add(1)
			g.held.Add(-size)
			<-g.aside
			select {
			case g.left <- struct{}{}:
			default:
			}
		})
	}
	err := g.save(ctx, batch...)
	if err != nil {
		fail(err)
	}
	return err
}

// save acknowledges the deliveries that are on disk, and returns the others to the queue.
func (g *getter) save(ctx context.Context, deliveries ...*client.Delivery) error {
	if len(deliveries) == 0 {
		return nil
	}
	items := make([]saver.Item, len(deliveries))
	for i, d := range deliveries {
		items[i] = g.item(ctx, d)
	}
	names, err := g.folder.Save(items)
	if unproved := g.proving.prove(ctx, len(names), func(i int) *client.Delivery { return deliveries[i] }); unproved != nil {
		names, err = nil, unproved
	}
	var paths []byte
	for i, d := range deliveries {
		if i < len(names) {
			d.Ack()
			paths = fmt.Appendln(paths, plain(filepath.Join(g.dir, names[i])))
		} else {
			d.Release()
		}
	}
	g.outMu.Lock()
	defer g.outMu.Unlock()
	_, writeErr := g.out.Write(paths)
	return cmp.Or(err, writeErr)
}

func (g *getter) item(ctx context.Context, d *client.Delivery) saver.Item {
	item := saver.Item{Message: &d.Message, Repeat: d.Count > 1}
	if d.Blob == nil {
		item.WriteBody = func(w io.Writer) error {
			_, err := w.Write(d.Flat())
			return err
		}
		return item
	}
	item.Complete = func(file *os.File) error {
		bar := g.screen.add(plain(fileName(&d.Message)), d.Size())
		defer bar.stop()
		return rejectIfDamaged(d, d.SaveTo(ctx, file, client.WithProgress(bar.part())))
	}
	return item
}
