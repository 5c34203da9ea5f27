package remote

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"dxp/internal/config"
)

// serveListing is an FTP server for one client, which lists whatever it is told to.
func serveListing(control, data net.Listener, features, listing string) {
	conn, err := control.Accept()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "220 ready\r\n")
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		command, _, _ := strings.Cut(lines.Text(), " ")
		if command == "LIST" || command == "MLSD" {
			_, _ = io.WriteString(conn, "150 here\r\n")
			if out, err := data.Accept(); err == nil {
				_, _ = io.WriteString(out, listing)
				_ = out.Close()
			}
		}
		_, _ = io.WriteString(conn, cmp.Or(map[string]string{
			"USER": "230 in", "FEAT": "211-\r\n" + features + "211 end", "PWD": `257 "/"`, "CWD": "250 there", "LIST": "226 done", "MLSD": "226 done",
			"EPSV": fmt.Sprintf("229 (|||%d|)", data.Addr().(*net.TCPAddr).Port),
		}[command], "200 yes")+"\r\n")
	}
}

// FuzzFTPListing wants no other server's listing to stop the node.
func FuzzFTPListing(f *testing.F) {
	f.Add(false, "-rw-r--r-- 1 ftp ftp 12 Mar  1 08:00 a b.csv\r\ndrwxr-xr-x 2 0 0 0 Mar  1  2025 ..\r\nlrwxrwxrwx 1 0 0 1 Mar  1 08:00 l -> a\r\n")
	f.Add(false, "03-01-26  08:00AM       <DIR>          d\r\n2026-03-01  08:00  12 a.csv\r\n-r-------- 0 user group 65 Feb 24 00:39 h\r\n")
	f.Add(true, "type=file;size=12;modify=20260301080000; a.csv\r\ntype=cdir; .\r\n")
	f.Fuzz(func(t *testing.T, machine bool, listing string) {
		listen := func() net.Listener {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = listener.Close() })
			return listener
		}
		control := listen()
		go serveListing(control, listen(), map[bool]string{true: " MLST type*;size*;modify*;\r\n"}[machine], listing)
		folder, err := Open(t.Context(), &url.URL{Scheme: "ftp", Host: control.Addr().String()}, config.Trust{})
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		entries, _ := folder.List(".")
		for _, e := range entries {
			if e.Name == "." || e.Name == ".." || !strings.Contains(listing, e.Name) {
				t.Errorf("it lists %q", e.Name)
			}
		}
	})
}
