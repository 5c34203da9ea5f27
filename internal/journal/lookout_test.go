package journal

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"dxp/fault"
)

// zeroSector destroys the engine's framing of the record that has a text.
func zeroSector(t *testing.T, block, text string) {
	content, err := os.ReadFile(block)
	must(t, err)
	at := bytes.Index(content, []byte(text))
	clear(content[at-256 : at+256])
	must(t, os.WriteFile(block, content, 0o600))
}

func TestWhatFollowsDamageInAnOldBlockOutlivesTheEnginesRead(t *testing.T) {
	for _, when := range []string{"before the start", "hours after it"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			j, _ := open(t, t.TempDir())
			first := write(j, strings.Repeat(".", 1000))
			write(j, "spoilt;"+strings.Repeat(".", 1000))
			sound := write(j, "sound;")
			for len(blockFiles(j.dir)) < 3 {
				write(j, strings.Repeat("x", fullRecord))
			}
			must(t, j.Checkpoint(write(j, "."), nil))
			must(t, j.Close())
			time.Sleep(streamConfig(0).Duplicates) // or the start itself reads the block

			block := blockFiles(j.dir)[0]
			if when == "before the start" {
				zeroSector(t, block, "spoilt;")
			}
			j, _ = open(t, j.dir)
			if when == "hours after it" {
				zeroSector(t, block, "spoilt;")
				j.lookout.listed = time.Now().Add(-2 * trustedFor)
				must(t, os.Chtimes(block, time.Time{}, j.lookout.listed))
			}
			if _, err := j.Read(first + 1); fault.CodeOf(err) != fault.Damaged {
				t.Errorf("reading the damaged record gives %v", err)
			}
			must(t, j.Close())
			wantRefusal(t, j.dir, &lines{oldest: first}, fault.Damaged, "dxp check")

			s, err := OpenSurvey(j.dir, nil)
			must(t, err)
			defer s.Close()
			if ops, err := s.Read(sound); string(ops) != "sound;" {
				t.Errorf("the record after the damage is %q: %v", ops, err)
			}
		})
	}
}
