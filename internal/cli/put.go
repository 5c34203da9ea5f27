package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/message"
)

func newPutCommand() *cobra.Command {
	var conn connection
	var h header
	cmd := &cobra.Command{
		Use:   "put DEST FILE...",
		Short: "Send files, and print the id of each once it is on disk",
		Long: `Send files of any size under their base names. Each is a new delivery, even if it was sent before.
A large file that broke off goes on where it was, also when the command is run again.
Small files overtake large ones, unless they have the same name or a --group.`,
		Example: "  dxp put surface 54511.csv 54512.csv -p source=manual\n  dxp put radar scan.h5 --limit 2MB",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			p := putter{life: cmd.Context(), destination: args[0], paths: args[1:]}
			if h.Key != "" && len(p.paths) > 1 {
				return usagef("--key stands for one file, so the others would be taken for repeats: put each with a key of its own")
			}
			if err := h.check(p.destination); err != nil {
				return err
			}
			// A mistyped name is found before anything is sent.
			total, err := p.measure()
			if err != nil {
				return err
			}
			return conn.runSealed(cmd, &h.sealing, func(c *client.Client) error {
				screen := startProgress(cmd)
				defer screen.stop()
				p.client, p.header, p.bar = c, h.Message, screen.add("", total)
				defer p.bar.stop()
				return sendAll(cmd, p.produce)
			})
		},
	}
	conn.bindPatient(cmd)
	conn.bindLimit(cmd)
	h.bind(cmd, message.Bytes, message.Text)
	return cmd
}

// putter is one run of dxp put.
type putter struct {
	life        context.Context
	client      *client.Client
	destination string
	header      message.Message
	paths       []string
	sizes       []int64
	bar         *bar
}

func (p *putter) measure() (total int64, err error) {
	for _, path := range p.paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return 0, err
		case info.IsDir():
			return 0, fmt.Errorf("%s is a folder: send it with 'dxp agent DIR --to DEST --once'", plain(path))
		case !info.Mode().IsRegular():
			return 0, fmt.Errorf("%s is not a regular file: pipe it into 'dxp send'", plain(path))
		}
		p.sizes = append(p.sizes, info.Size())
		total += info.Size()
	}
	return total, nil
}

// produce reports the files in the order of the arguments, whichever is stored first. It begins no
// more of them once one has failed or ctx has ended.
func (p *putter) produce(ctx context.Context, sent func(outgoing)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	outcomes := make(chan chan outgoing, len(p.paths))
	go func() {
		defer close(outcomes)
		side := newOverlap()
		for i := 0; i < len(p.paths) && ctx.Err() == nil; i++ {
			m, outcome := p.header, make(chan outgoing, 1)
			m.File = &message.File{Name: filepath.Base(p.paths[i])}
			job := func() {
				o := outgoing{file: p.paths[i], err: errGivenUp}
				if ctx.Err() == nil {
					o.err = p.put(&o, &m)
				}
				if outcome <- o; o.err != nil {
					stop()
				}
			}
			if outcomes <- outcome; side.takes(&m, p.sizes[i]) {
				side.start(&m, p.sizes[i], job)
			} else {
				job()
			}
		}
	}()
	for outcome := range outcomes {
		o := <-outcome
		if errors.Is(o.err, context.Canceled) {
			o.err = errGivenUp
		}
		sent(o)
	}
	return nil
}

// put gives o a receipt or an id.
func (p *putter) put(o *outgoing, m *message.Message) error {
	file, err := os.Open(o.file)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	m.File.Modified = info.ModTime()

	if info.Size() <= message.MaxInline {
		m.Body = make([]byte, info.Size())
		if _, err := io.ReadFull(file, m.Body); err != nil {
			return errors.Join(errors.New("it changed while it was read"), err)
		}
		m.File.SHA256 = sha256.Sum256(m.Body)
		o.receipt, err = p.client.SendAsync(p.life, p.destination, m)
		p.bar.advance(info.Size())
		return err
	}
	// Some of the small files before this one may be those that it must follow.
	if err := p.client.Flush(p.life); err != nil {
		return err
	}
	o.id, err = p.client.Put(p.life, p.destination, m, file, info.Size(), client.WithProgress(p.bar.part()))
	return err
}
