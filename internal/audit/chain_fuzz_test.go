package audit

import (
	"bytes"
	"testing"
)

func FuzzChain(f *testing.F) {
	first := Entry{Who: "admin", Action: "config.apply"}.after(Head{})
	f.Add(first.Line(), Head{Seq: first.Seq, Hash: first.Hash}.String())
	f.Fuzz(func(t *testing.T, lines []byte, known string) {
		heads, _ := ParseHeads([]string{known})
		chain := Chain{Known: heads}
		if chain.Read(bytes.NewReader(lines)) != nil {
			return
		}
		if head, err := chain.End(); err == nil && len(heads) > 0 && head.Seq < heads[0].Seq {
			t.Errorf("a chain that ends at %v passes through %v", head, heads[0])
		}
	})
}
