package cluster

import (
	"bytes"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/jet"
)

// verify checks every entry in the engine's folder against its checksum. The engine itself would
// cut a damaged block short, report itself healthy, and could then lead.
func verify(dir string) error {
	stores := map[string][]int{} // the numbers of the blocks, by folder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		name, isBlock := strings.CutSuffix(filepath.Base(path), ".blk")
		if number, notNumber := strconv.Atoi(name); isBlock && notNumber == nil && filepath.Base(filepath.Dir(path)) == "msgs" {
			stores[filepath.Dir(path)] = append(stores[filepath.Dir(path)], number)
		}
		return err
	})
	if os.IsNotExist(err) {
		return nil
	}
	var block bytes.Buffer
	for folder, numbers := range stores {
		last := slices.Max(numbers)
		for _, number := range numbers {
			path := filepath.Join(folder, fmt.Sprintf("%d.blk", number))
			if err := jet.ReadBlock(path, &block); err != nil {
				return fault.New(fault.Damaged, "%v", err)
			}
			h := jet.NewHash(fmt.Sprintf("%s-%d", filepath.Base(filepath.Dir(folder)), number))
			if at := firstUnsound(block.Bytes(), h, number == last); at >= 0 {
				return fault.New(fault.Damaged, "%s does not match its checksum at byte %d", path, at)
			}
		}
	}
	return err
}

// Verify checks the copy of the log in the folder of a member that is stopped.
func Verify(dir string) error { return verify(filepath.Join(dir, storeName)) }

// firstUnsound returns the offset of the first bad entry in a block, or -1. The last one of the
// last block may have been torn by a power cut, before it counted.
func firstUnsound(block []byte, h hash.Hash64, last bool) int {
	for at := 0; at < len(block); {
		if entry := jet.ReadEntry(block[at:], h); entry.Sound || entry.Removed {
			at += entry.Size
		} else if last && jet.MayBeTorn(block[at:]) {
			break
		} else {
			return at
		}
	}
	return -1
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // what cannot be read counts for nothing
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
