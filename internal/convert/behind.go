package convert

// Behind writes each batch while its caller reads the next.
type Behind struct {
	writer  *Writer
	copies  [2]recordCopy // one is filled while the other is written
	batches int
	done    chan error // of the write that is under way, if there is one
}

// recordCopy holds the values of records beyond the reader's next batch.
type recordCopy struct {
	records []Record
	values  []Value
	text    []byte
}

// Behind returns a way to write on another core. Call its Wait before the writer's Close.
func (w *Writer) Behind() *Behind { return &Behind{writer: w} }

// Write starts to write the records, which the caller may then reuse. Its error is that of the write before.
func (b *Behind) Write(records []Record) error {
	kept := b.copies[b.batches%2].of(records)
	if err := b.Wait(); err != nil {
		return err
	}
	done := make(chan error, 1)
	b.batches, b.done = b.batches+1, done
	go func() { done <- b.writer.Write(kept) }()
	return nil
}

// Wait returns once all is written.
func (b *Behind) Wait() (err error) {
	if b.done != nil {
		err, b.done = <-b.done, nil
	}
	return err
}

func (c *recordCopy) of(records []Record) []Record {
	c.records, c.values, c.text = c.records[:0], c.values[:0], c.text[:0]
	for i := range records {
		first := len(c.values)
		c.values = append(c.values, records[i].Values...)
		values := c.values[first:]
		for j := range values {
			if v, start := &values[j], len(c.text); len(v.Text) > 0 {
				c.text = append(c.text, v.Text...)
				v.Text = c.text[start:]
			}
		}
		c.records = append(c.records, Record{Values: values})
	}
	return c.records
}
