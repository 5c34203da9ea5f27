package journal

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"

	"dxp/internal/disk"
)

const (
	evidenceName = "evidence"
	// recentBlocks is how many are checked after a clean stop: about as many as a replay reads.
	recentBlocks = 10
)

// keepEvidence copies the unsound ones of some blocks into the folder to. It runs before the
// engine, which would cut such a block short and destroy the sound records after the damage.
func keepEvidence(blocks []string, to string) error {
	var block bytes.Buffer
	for _, path := range blocks {
		stretches, err := readBlock(path, &block)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(stretches, stretch.damaged) {
			continue
		}
		if err := disk.MakeDir(to, 0o700); err != nil {
			return err
		}
		// The sum in the name keeps a later start from replacing the first copy.
		name := fmt.Sprintf("%08x-%s", crc32.Checksum(block.Bytes(), castagnoli), filepath.Base(path))
		if err := disk.WriteFile(filepath.Join(to, name), &block, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// lastInEvidence returns a record that the journal must reach, although the mark may be older.
func lastInEvidence(folder string) (last uint64, err error) {
	var block bytes.Buffer
	for _, path := range blocksIn(folder) {
		stretches, err := readBlock(path, &block)
		if err != nil {
			return 0, err
		}
		for _, s := range stretches {
			if s.vouches() {
				last = max(last, s.seq)
			}
		}
	}
	return last, nil
}
