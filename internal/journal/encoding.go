package journal

import (
	"dxp/fault"
	"dxp/internal/shrink"
)

// The top bits of a record's kind say how its payload is stored. It is compressed first.
const (
	compressed = 1 << 6
	encrypted  = 1 << 7
)

// encode turns a record that is about to be written for the first time into its stored form.
// Fences stay as they are: they hold nothing of the machine's.
func (j *Journal) encode(r *record) {
	if r.encoding != 0 || !j.Compress && j.Vault == nil {
		return
	}
	plain := r.payload()
	stored := plain
	if j.Compress {
		var shrunk bool
		if j.writer.scratch, shrunk = shrink.Append(j.writer.scratch[:0], plain); shrunk {
			r.encoding, stored = compressed, j.writer.scratch
		}
	}
	if j.Vault != nil {
		r.encoding |= encrypted
	}
	if r.encoding != 0 {
		r.plain, r.raw = plain, j.Vault.AppendSealed(make([]byte, headerSize), stored)
	}
}

// decode makes the payload of a record that was read available.
func (j *Journal) decode(r *record) (err error) {
	if r.kind == kindFence {
		return nil
	}
	if sealed := r.encoding&encrypted != 0; sealed && j.Vault == nil {
		return fault.New(fault.Conflict, "the journal is encrypted: give its key with --data-key")
	} else if !sealed && j.Vault != nil {
		return damaged("record %d is not encrypted", r.seq)
	}
	r.plain, err = j.Vault.Unseal(r.raw[headerSize:])
	if err == nil && r.encoding&compressed != 0 {
		r.plain, err = shrink.Expand(nil, r.plain)
	}
	if err != nil {
		return damaged("record %d: %v", r.seq, err)
	}
	return nil
}
