package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"dxp/fault"
	"dxp/internal/vault"
)

// FuzzRecord gives each input its checksum, to get at what lies behind that.
func FuzzRecord(f *testing.F) {
	journals := []*Journal{{}, {Options: Options{Compress: true}}, {Options: Options{Compress: true, Vault: vault.New([vault.KeySize]byte{1})}}}
	for _, j := range journals {
		r := newRecord(kindOps, bytes.Repeat([]byte("operation "), 100))
		j.encode(&r)
		r.seal(position{seq: 6, sum: 5}, 4)
		f.Add(r.raw[crc32.Size:])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		raw := append(binary.LittleEndian.AppendUint32(nil, crc32.Checksum(content, castagnoli)), content...)
		for _, j := range journals {
			r, err := parseRecord(raw)
			if err == nil {
				err = j.decode(&r)
			}
			if code := fault.CodeOf(err); err != nil && code != fault.Damaged && code != fault.Conflict {
				t.Errorf("the refusal is %s: %v", code, err)
			}
		}
		raw[len(raw)-1] ^= 1
		if _, err := parseRecord(raw); fault.CodeOf(err) != fault.Damaged {
			t.Errorf("a changed bit gave %v", err)
		}
	})
}
