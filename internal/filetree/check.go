package filetree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"dxp/fault"
	"dxp/internal/damage"
	"dxp/internal/exchange"
)

// Check reads the content of every file of a stopped node's accounts, and has x forget those that
// are damaged. It gives save each file in Folder that the others need, as far as they do.
func Check(ctx context.Context, options exchange.Options, x *exchange.Stopped, save func(name string, content io.Reader) error) (findings []damage.Finding, _ error) {
	s := newStore(&exchange.Exchange{Options: options}, filepath.Join(options.Dir, Folder), nil)
	records, sound, spoilt := x.StoredUnder(recordPrefix), map[uint64][]content{}, map[uint64]int{}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		r, err := decodeRecord(records[key])
		if err == nil && r.number != 0 {
			if err = s.verify(r.content); err == nil {
				sound[r.number] = append(sound[r.number], r.content)
			}
		}
		if fault.CodeOf(err) == fault.Damaged {
			if _, known := spoilt[r.number]; !known {
				spoilt[r.number], findings = len(findings), append(findings, damage.Finding{Path: s.path(r.number), Problem: err.Error()})
			}
			f := &findings[spoilt[r.number]]
			f.Lost, err = append(f.Lost, damage.Loss{Name: key}), x.Forget(recordPrefix+key)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	for number, contents := range sound {
		if err := s.salvage(number, contents, save); err != nil {
			return nil, err
		}
	}
	return findings, nil
}

// salvage gives save the contents that a file holds in their places, with zeros between them.
func (s *store) salvage(number uint64, contents []content, save func(string, io.Reader) error) error {
	file, err := s.x.Vault.Open(s.path(number))
	if err != nil {
		return err
	}
	slices.SortFunc(contents, func(a, b content) int { return cmp.Compare(a.offset, b.offset) })
	var parts []io.Reader
	var end int64
	for _, c := range contents {
		from := max(end, c.offset)
		parts = append(parts, bytes.NewReader(make([]byte, from-end)), io.NewSectionReader(file, from, max(0, c.offset+c.size-from)))
		end = max(from, c.offset+c.size)
	}
	return errors.Join(save(hexOf(number), io.MultiReader(parts...)), file.Close())
}

func (s *store) verify(c content) error {
	from, err := s.openChecked(c)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, from)
	return errors.Join(err, from.Close())
}
