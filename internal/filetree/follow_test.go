package filetree

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dxp/fault"
	"dxp/message"
)

const log = "/send/in/log"

func TestEachAppendedLineIsSentOnce(t *testing.T) {
	plainAndEncrypted(t, func(r *rig) {
		r.write(log, appendTo, "h\n1\nS1,12:00,2")
		first := r.wantSent("log@0=h\n1\n")[0]
		r.restart()
		equal(r.t, r.size(log), 14)
		r.write(log, appendTo, "3")
		r.wantSent()
		r.pass(time.Minute)
		r.write(log, WriteOptions{Append: true, Settle: true}, ".5\r\n")
		equal(r.t, r.wantSent("log@4=S1,12:00,23.5\r\n")[0].File.Identity, first.File.Identity)

		many := strings.Repeat("a line\n", 50_000)
		r.write(log, appendTo, many+"half")
		r.write(log, appendTo, "\n")
		r.wantSent("log@19="+many, fmt.Sprint("log@", 19+len(many), "=half\n"))
		equal(r.t, r.get(log), "h\n1\nS1,12:00,23.5\r\n"+many+"half\n")
	})
}

func TestACutAppendIsTakenBack(t *testing.T) {
	r := newRig(t, "")
	before := strings.Repeat("1\n", smallLog)
	r.write(log, appendTo, before)
	w := r.begin(log, appendTo, "2\n3")
	info, err := r.login("alice").Stat(log)
	must(t, err)
	equal(t, info.Size, int64(len(before)))
	w.Break()
	r.write(log, appendTo, "2\n33\n")
	r.wantSent("log@0="+before, fmt.Sprint("log@", len(before), "=2\n33\n"))

	w = r.begin(log, appendTo, "")
	refused(t, errorOf(w.WriteAt([]byte("4\n"), 2)), fault.Conflict, "ask for its size again")
	w.Break()
}

func TestTheLastHalfLineIsSentWhenTheFileEnds(t *testing.T) {
	r := newRig(t, "")
	for _, end := range []func(){
		func() { must(t, r.Rename(r.ctx, log, log+".1")) },
		func() { must(t, r.Remove(r.ctx, log)) },
		func() { r.pass(49 * time.Hour) },
		func() { r.begin(log, replace, "").Break() },
	} {
		r.write(log, appendTo, "1\n2")
		end()
		r.wantSent("log@0=1\n", "log@2=2")
	}
}

func TestAFileThatWasSentWholeGoesOnInPieces(t *testing.T) {
	r := newRig(t, `follow: ["*.dat"], settle: 1h`)
	r.put(log, "h\n1\n")
	r.write(log, appendTo, "2\n")
	r.write(log, appendTo, "3\n")
	sent := r.wantSent("log=h\n1\n", "log@4=2\n", "log@6=3\n")
	equal(t, fmt.Sprintf("%s", sent[1].Properties[message.FileStartProperty]), "h\n1\n")
	equal(t, len(sent[2].Properties), 0)

	r.write(log, settle, "h\n1\n")
	r.write(log, appendTo, "2\n")
	r.put(log+".dat", "h\n1")
	r.write(log+".dat", appendTo, "\n")
	r.pass(2 * time.Hour)
	r.wantSent("log@0=h\n1\n2\n", "log.dat@0=h\n", "log.dat@2=1\n")
}

func TestWhatIsNotALogIsSentWhole(t *testing.T) {
	r := newRig(t, "")
	r.write(log, appendTo, "\x00\n")
	r.write(log, appendTo, "1\n")
	r.put(log, "cut in the mid")
	r.write(log, appendTo, "dle\n")
	r.write(log+".part", appendTo, "1\n")
	r.write(log+".part", appendTo, "2")
	must(t, r.Rename(r.ctx, log+".part", log))
	r.begin(log, replace, "broken\n").Break()
	r.write(log, appendTo, "text")
	r.wantSent("log=\x00\n", "log=\x00\n1\n", "log=cut in the mid", "log=cut in the middle\n", "log=1\n2", "log=broken\ntext")
}

func TestLinesThatEndInACarriageReturn(t *testing.T) {
	r := newRig(t, "")
	r.write(log, appendTo, "h\r1\r2")
	r.wantSent("log@0=h\r1\r")
}
