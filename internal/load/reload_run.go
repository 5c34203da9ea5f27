package load

import (
	"context"
	"errors"
	"io"
	"slices"

	"dxp/internal/archive"
	"dxp/message"
)

func (d *dispatcher) reload(ctx context.Context, loaders []*loader, request ReloadRequest) ([]ReloadReport, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()
	entries, err := d.kept.List(archive.Filter{
		Queue: d.queue, ID: request.File, Name: request.Name, Sender: request.Sender, Since: request.Since, Until: request.Until,
	})
	reports := make([]ReloadReport, len(loaders))
	for i := 0; i < len(loaders) && err == nil; i++ {
		l := loaders[i]
		reports[i] = ReloadReport{Load: l.name, Table: l.Table}
		mine := slices.DeleteFunc(slices.Clone(entries), func(e archive.Entry) bool { return !l.Takes(e.Name) })
		others := slices.DeleteFunc(slices.Clone(d.loaders), func(other *loader) bool { return other == l })
		err = l.reload(ctx, mine, rerun{dryRun: request.DryRun, report: &reports[i], others: others})
	}
	if err != nil {
		return nil, err
	}
	return reports, nil
}

// reload takes the newest files first. A mended format may move a row to a key that a newer file's
// row holds only by the old mistake, and that row must be gone by then.
func (l *loader) reload(ctx context.Context, entries []archive.Entry, run rerun) error {
	chosen := make(map[message.ID]bool, len(entries))
	for _, e := range entries {
		chosen[e.ID] = true
	}
	var unrecorded []archive.Entry
	for len(entries) > 0 {
		files, err := l.reloadBatch(ctx, entries, &run)
		if err != nil {
			return err
		}
		for i, f := range files {
			switch earlier := f.earlier; {
			case earlier == nil || f.failure != "":
			case earlier.absent:
				unrecorded = append(unrecorded, entries[i])
			case !earlier.instead.IsZero() && !chosen[earlier.instead]:
				chosen[earlier.instead] = true
				later, err := l.kept.List(archive.Filter{Queue: l.Queue, ID: earlier.instead})
				if err != nil {
					return err
				} else if entries = append(entries, later...); len(later) == 0 {
					run.report.fail(f, "it has grown into "+earlier.instead.String()+", which is not kept")
				}
			}
		}
		entries = entries[len(files):]
	}
	run.fresh = true
	for slices.Reverse(unrecorded); len(unrecorded) > 0; {
		files, err := l.reloadBatch(ctx, unrecorded, &run)
		if err != nil {
			return err
		}
		unrecorded = unrecorded[len(files):]
	}
	return nil
}

// reloadBatch loads the first of entries, and returns them as files in the same order.
func (l *loader) reloadBatch(ctx context.Context, entries []archive.Entry, run *rerun) ([]*file, error) {
	files := mapped(entries[:batchLength(entries, func(e archive.Entry) int64 { return e.Size })], l.keptFile)
	commit := func() error {
		for _, f := range files {
			if f.again = run; f.verdict == "" {
				if err := f.screen(ctx); err != nil {
					return err
				}
			}
		}
		return l.commit(ctx, slices.SortedStableFunc(slices.Values(files), byAge))
	}
	if !run.dryRun {
		defer l.noteTrouble(forReload, nil)
		if err := l.persist(ctx, forReload, commit); err != nil {
			return nil, err
		} else if err := l.noteReloaded(ctx, files); err != nil {
			return nil, err
		}
	} else if err := commit(); err != nil {
		return nil, errors.Join(ctx.Err(), l.unavailable(err))
	}
	for _, f := range files {
		if f.failure != "" {
			run.report.fail(f, f.failure)
		}
	}
	return files, nil
}

func (r *ReloadReport) count(files []*file, removed removal) {
	r.Files += int64(len(files))
	r.Removed += removed.rows
	r.RejectedBefore += removed.Rejected
	for _, f := range files {
		r.add(f.counts)
	}
}

func (r *ReloadReport) fail(f *file, reason string) {
	if r.Failed++; len(r.Failures) < maxFailures {
		r.Failures = append(r.Failures, ReloadFailure{f.ID, f.about.Name, reason})
	}
}

// keptFile gives every file a Blob, so that screen checks it against its checksum.
func (l *loader) keptFile(e archive.Entry) *file {
	m := &message.Message{
		ID: e.ID, Sender: e.Sender, Accepted: e.Accepted, Kind: e.Kind, Properties: e.Properties, Blob: &message.Blob{Size: e.Size, SHA256: e.SHA256},
	}
	if e.Name != "" {
		m.File = &e.File
	}
	open := func() (io.ReadCloser, error) {
		_, body, err := l.kept.Open(e.ID)
		return body, err
	}
	return newFile(m, 0, func() (io.ReadSeekCloser, error) {
		body, err := open()
		if err != nil {
			return nil, err
		}
		return &keptBody{ReadCloser: body, open: open}, nil
	})
}
