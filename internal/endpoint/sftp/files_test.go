package sftp_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pkg/sftp"
)

func TestAFileGoesUpAndComesDown(t *testing.T) {
	r := newRig(t, "start: /send/in")
	c, _ := r.connect(sftp.UseConcurrentWrites(true), sftp.MaxPacketUnchecked(200_000))
	folder, err := c.Getwd()
	must(t, err)
	equal(t, folder, "/send/in")
	content := string(noise(1, 3<<20))
	must(t, c.MkdirAll("a/b"))
	put(t, c, "a/b/c", content)
	r.wantSent("a/b/c=" + content)
	equal(t, get(t, c, "/receive/in/a/b/c"), content)
	must(t, c.RemoveAll("/receive/in/a"))
	r.wantSent()
}

func TestWritesMayComeInAnyOrderButLeaveNoHole(t *testing.T) {
	r := newRig(t, "")
	c, _ := r.connect()
	for name, offsets := range map[string][]int64{"whole": {4, 0, 2}, "holed": {4, 0}} {
		f := open(t, c, "/send/in/"+name, replace, "")
		for _, offset := range offsets {
			must(t, errorOf(f.WriteAt([]byte("abcdef")[offset:offset+2], offset)))
		}
		if err := f.Close(); name == "holed" {
			fails(t, err, "never written")
		}
	}
	r.wantSent("whole=abcdef")
}

func TestADroppedConnectionSendsNothing(t *testing.T) {
	r := newRig(t, "")
	content := string(noise(2, 1_000_000))
	c, conn := r.connect()
	open(t, c, "/send/in/a", replace, content[:400_000])
	must(t, conn.Close())
	r.Restart(t) // which waits for the connection's end
	r.wantSent()
	equal(t, r.Files.Unsent(r.Exchange.System())[0].Size, 400_000)

	c, _ = r.connect()
	f := open(t, c, "/send/in/a", os.O_WRONLY, "")
	size, err := f.Seek(0, io.SeekEnd)
	must(t, err)
	must(t, errorOf(f.Write([]byte(content[size:]))))
	must(t, f.Close())
	r.wantSent("a=" + content)
}

func TestTheEndOfASessionIsNoClose(t *testing.T) {
	r := newRig(t, "")
	c, _ := r.connect()
	must(t, open(t, c, "/send/in/a", replace, "synced").Sync())
	must(t, c.Close())
	r.wantSent()
}

func TestHarmlessMetadataCallsSucceed(t *testing.T) {
	r := newRig(t, "")
	c, _ := r.connect()
	const name = "/send/in/a.csv"
	then := time.Unix(1_000_000_000, 0)
	f := open(t, c, name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, "12345")
	info, err := c.Stat(name)
	must(t, err)
	equal(t, info.Size(), 5)
	must(t, f.Chmod(0o600))
	must(t, f.Chown(1, 1))
	must(t, c.Truncate(name, 4))
	must(t, f.Truncate(3))
	must(t, c.Chtimes(name, then, then))
	back := make([]byte, 3)
	must(t, errorOf(f.ReadAt(back, 0)))
	equal(t, string(back), "123")
	must(t, f.Sync())
	must(t, f.Close())
	r.wantSent("a.csv=123")
	equal(t, r.waiting()[0].File.Modified.Unix(), then.Unix())

	must(t, c.Remove("/receive/in/a.csv"))
	must(t, c.Chmod(name, 0o644))
	info, err = c.Lstat(name)
	must(t, err)
	equal(t, fmt.Sprint(info.Size(), info.ModTime().Unix(), info.Mode()), "3 1000000000 -rw-r--r--")
	r.wantSent()
}

func TestBothRenamesReplaceAFile(t *testing.T) {
	r := newRig(t, "")
	c, _ := r.connect()
	for i, rename := range []func(from, to string) error{c.Rename, c.PosixRename} {
		put(t, c, "/send/in/x.csv.filepart", fmt.Sprint(i))
		must(t, rename("/send/in/x.csv.filepart", "/send/in/x.csv"))
	}
	r.wantSent("x.csv=0", "x.csv=1")
}

func TestAppendsWithAndWithoutOffsets(t *testing.T) {
	r := newRig(t, "")
	c, _ := r.connect()
	must(t, open(t, c, "/send/in/log", appendTo, "h\n1").Close())
	must(t, open(t, c, "/send/in/log", appendTo, "1\n").Close())
	f := open(t, c, "/send/in/log", appendTo, "")
	must(t, errorOf(f.WriteAt([]byte("2\n"), 5)))
	must(t, f.Close())
	r.wantSent("log=h\n", "log=11\n", "log=2\n")
}

func TestRefusals(t *testing.T) {
	r := newRig(t, "quota: 5")
	c, _ := r.connect()
	put(t, c, "/home/a", "1")
	_, advertised := c.HasExtension("hardlink@openssh.com")
	equal(t, advertised, false)
	fails(t, c.Link("/home/a", "/home/b"), "no links")
	fails(t, c.Symlink("/etc/passwd", "/home/b"), "no links")
	fails(t, errorOf(c.Open("/home/../../../etc/passwd")), "does not exist")
	fails(t, errorOf(c.Create("/send/secret/a")), "permission denied")
	f := open(t, c, "/send/in/a", replace, "")
	fails(t, errorOf(f.Write([]byte("12345"))), "quota")
	fails(t, f.Close(), "quota")
	r.wantSent()

	var err error
	for i := 0; i < 300 && err == nil; i++ {
		_, err = c.Open("/home/a")
	}
	fails(t, err, "256 handles")
}

func TestALongListingInGBK(t *testing.T) {
	r := newRig(t, "encoding: gbk")
	c, _ := r.connect()
	stem := strings.Repeat("\xc6\xf8\xce\xc2", 50)
	for i := range 120 {
		put(t, c, fmt.Sprint("/send/in/", stem, 100+i), "")
	}
	equal(t, r.waiting()[0].File.Name, strings.Repeat("气温", 50)+"100")
	infos, err := c.ReadDir("/receive/in")
	must(t, err)
	equal(t, len(infos), 120)
	equal(t, infos[119].Name(), stem+"219")
}
