package ftp

import (
	"crypto/rand"
	"io"
	"path"
	"strconv"
	"strings"

	"dxp/internal/filetree"
)

func (c *connection) restart(text string) reply {
	offset, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return say(501, "REST takes a number of bytes")
	}
	c.restartAt = int64(offset)
	return say(350, "the next transfer starts at byte %d", offset)
}

// takeOffset uses REST up, also for a transfer that is then refused.
func (c *connection) takeOffset() (offset int64) {
	offset, c.restartAt = c.restartAt, 0
	return offset
}

func (c *connection) retrieve(name string) reply {
	offset := c.takeOffset()
	if refused := c.refuseTransfer(); refused.code != 0 {
		return refused
	}
	file, err := c.view.Open(c.resolve(name))
	if err != nil {
		return c.refusal(err)
	}
	defer func() { _ = file.Close() }()
	size := file.Info().Size
	if offset > size {
		return say(554, "REST %d lies past the end of the file, which has %d bytes", offset, size)
	}
	// Clients find the size by these last words.
	return c.run(say(150, "opening the data connection (%d bytes)", size), func(t *transfer) error {
		return t.deliver(io.NewSectionReader(file, offset, size-offset))
	})
}

func (c *connection) store(name string) reply {
	return c.upload(name, filetree.WriteOptions{Truncate: true, Offset: c.takeOffset()}, "send the file")
}

func (c *connection) appendTo(name string) reply {
	if c.restartAt > 0 {
		return c.store(name)
	}
	return c.upload(name, filetree.WriteOptions{Append: true}, "send the rest")
}

// storeUnique keeps the extension of a name that is given, as it may choose the file's format.
func (c *connection) storeUnique(name string) reply {
	c.takeOffset()
	if _, err := c.view.Stat(c.resolve(name)); err == nil {
		extension := path.Ext(name)
		if name = strings.TrimSuffix(name, extension); name != "" {
			name += "-"
		}
		name += rand.Text()[:12] + extension
	}
	return c.upload(name, filetree.WriteOptions{Exclusive: true}, "FILE: "+name) // RFC 1123's words
}

func (c *connection) upload(name string, options filetree.WriteOptions, opening string) reply {
	if refused := c.refuseTransfer(); refused.code != 0 {
		return refused
	}
	options.Create = true
	file, err := c.view.Create(c.ctx, c.resolve(name), options)
	if err != nil {
		return c.refusal(err)
	}
	defer file.Break()
	return c.run(reply{code: 150, text: opening}, func(t *transfer) error {
		if err := t.collect(file); err != nil {
			return err
		}
		if !t.data.vouched() {
			file.Settle()
		}
		return file.Close()
	})
}
