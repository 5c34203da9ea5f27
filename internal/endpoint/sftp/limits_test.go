package sftp_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	dxpsftp "dxp/internal/endpoint/sftp"
	"dxp/internal/nettest"
)

func TestALoginHasOnlySoMuchTime(t *testing.T) {
	r := newRig(t, "")
	near, far := net.Pipe()
	must(t, near.SetDeadline(time.Now().Add(45*time.Second)))
	go dxpsftp.New(r.Exchange, r.Files, slog.New(slog.DiscardHandler), nil).ServeConn(t.Context(), nettest.Hurry(far, time.Minute))
	must(t, errorOf(io.ReadAll(near)))
}

func TestPacketsAndOpenFoldersAreLimited(t *testing.T) {
	const stat, openFolder = 17, 11
	r := newRig(t, "")
	_, conn := r.connect()
	greeting := converse(t, conn)
	equal(t, len(converse(t, conn, request(stat, strings.Repeat("x", 257<<10)), request(stat, "/"))), len(greeting))
	for count, refused := range map[int]bool{32: false, 33: true} {
		equal(t, bytes.Contains(converse(t, conn, bytes.Repeat(request(openFolder, "/home"), count)), []byte("32 of them folders")), refused)
	}
}
