package load

import (
	"context"
	"encoding/hex"
	"slices"

	"dxp/message"
)

func (f *file) isResent() bool { return f.Properties[message.ResendProperty] != nil && !f.isPiece() }

// notResent leaves out, and marks, the files that were sent again on request and whose content the
// load has had from the same sender. They would double its rows, or write old values over newer ones.
func (s *session) notResent(ctx context.Context, files []*file) ([]*file, error) {
	var sums []string
	for _, f := range files {
		if f.isResent() {
			sums = append(sums, hex.EncodeToString(f.about.SHA256[:]))
		}
	}
	if len(sums) == 0 {
		return files, nil
	}
	known := map[[2]string]bool{}
	var sender, sum string
	err := s.conn.Query(ctx, "SELECT sender, sha256 FROM dxp_files WHERE "+s.conn.In("sha256", "$1")+" AND load_name = $2",
		[]any{sums, s.name}, []any{&sender, &sum}, func() { known[[2]string{sender, sum}] = true })
	return slices.DeleteFunc(files, func(f *file) bool {
		key := [2]string{f.Sender, hex.EncodeToString(f.about.SHA256[:])}
		f.loaded, known[key] = f.isResent() && known[key], true
		return f.loaded
	}), err
}
