package monitor

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"

	"dxp/fault"
	"dxp/internal/damage"
	"dxp/internal/exchange"
	"dxp/internal/monitor/board"
	"dxp/internal/monitor/shelf"
)

// Check reads the files of a stopped node's trace and board. It gives save each with all that it
// still has, since a damaged piece costs only what it held.
func Check(ctx context.Context, options exchange.Options, x *exchange.Stopped, save func(name string, content io.Reader) error) (findings []damage.Finding, _ error) {
	saved, err := readState(x)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(options.Dir, Folder)
	files := shelf.Inspect(dir, options.Vault)
	b, err := board.Open(ctx, files, saved.Board)
	if err != nil {
		return nil, err
	}
	effects := map[string]string{}
	names := b.Files()
	for _, name := range names {
		effects[name] = "a part of the arrival board is lost"
	}
	for _, segment := range saved.Segments {
		names, effects[segment.File] = append(names, segment.File), "a part of the trace is lost"
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		content, err := files.Salvage(name)
		if fault.CodeOf(err) == fault.Damaged {
			findings, err = append(findings, damage.Finding{Path: filepath.Join(dir, name), Problem: err.Error(), Effect: effects[name]}), nil
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = save(name, bytes.NewReader(content))
		}
		if err != nil {
			return nil, err
		}
	}
	return findings, nil
}
