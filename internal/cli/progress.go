package cli

import (
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// worthABar is the size from which a transfer shows its progress.
const worthABar = 1 << 20

// progress is the bars on a terminal. A nil one shows nothing.
type progress struct{ screen *mpb.Progress }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// startProgress also has the command's results appear above the bars, if they share the terminal.
func startProgress(cmd *cobra.Command) *progress {
	if !isTerminal(cmd.ErrOrStderr()) {
		return nil
	}
	screen := mpb.New(mpb.WithOutput(cmd.ErrOrStderr()), mpb.WithWidth(40))
	if isTerminal(cmd.OutOrStdout()) {
		cmd.SetOut(screen)
	}
	return &progress{screen}
}

// stop comes after that of every bar.
func (p *progress) stop() {
	if p != nil {
		p.screen.Wait()
	}
}

// bar is a transfer, or several. A nil one shows nothing.
type bar struct {
	*mpb.Bar
	resumed atomic.Int64 // bytes that earlier runs moved, which do not count toward the speed
}

func (p *progress) add(label string, total int64) *bar {
	if p == nil || total < worthABar {
		return nil
	}
	b, start := &bar{}, time.Now()
	speed := decor.Any(func(s decor.Statistics) string {
		return showSize(int64(float64(max(s.Current-b.resumed.Load(), 0))/max(time.Since(start).Seconds(), 0.01))) + "/s " + label
	})
	b.Bar = p.screen.AddBar(total, mpb.BarRemoveOnComplete(), mpb.PrependDecorators(decor.CountersKibiByte("% .1f of % .1f")), mpb.AppendDecorators(speed))
	return b
}

func (b *bar) advance(n int64) {
	if b != nil {
		b.IncrInt64(n)
	}
}

// part returns what one body reports to. Its first report says where it resumes.
func (b *bar) part() func(done int64) {
	var shown int64
	first := b != nil
	return func(done int64) {
		if first {
			b.resumed.Add(done)
		}
		b.advance(done - shown)
		shown, first = done, false
	}
}

func (b *bar) stop() {
	if b != nil {
		b.Abort(true)
	}
}
