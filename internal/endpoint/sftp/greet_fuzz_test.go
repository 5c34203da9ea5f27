package sftp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"golang.org/x/crypto/ssh"
)

func FuzzCipherOffer(f *testing.F) {
	offer := ssh.Marshal(struct {
		Start                         [18]byte
		Exchanges, Keys, Out, Inwards string
	}{Out: fastCiphers[0], Inwards: "other," + fastCiphers[0]})
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(offer))), offer...))
	f.Fuzz(func(t *testing.T, start []byte) {
		in := bufio.NewReaderSize(bytes.NewReader(start), readAhead)
		if offersFast(in, 0) && !bytes.Contains(start, []byte("gcm")) {
			t.Error("it offers no such cipher")
		}
		if left, _ := io.ReadAll(in); !bytes.Equal(left, start) {
			t.Error("the look has taken bytes from the handshake")
		}
	})
}
