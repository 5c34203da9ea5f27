package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"dxp/fault"
	pb "dxp/proto/dxp/v1"
)

// carry returns the bytes that a body takes on the line.
func carry(t *testing.T, body []byte, spare time.Duration) (onLine int) {
	var unpacker Unpacker
	var arrived []byte
	for cutter := NewCutter(bytes.NewReader(body), true); ; {
		cutter.spare = spare
		piece, _, err := cutter.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		plain, unpackErr := unpacker.Unpack(piece)
		if err := errors.Join(err, unpackErr); err != nil {
			t.Fatal(err)
		}
		arrived, onLine = append(arrived, plain...), onLine+len(piece.Data)
	}
	if !bytes.Equal(arrived, body) {
		t.Error("the body has changed")
	}
	return onLine
}

func TestOnlyWhatShrinksIsPackedAndOnlyInSpareTime(t *testing.T) {
	noise, text := make([]byte, 2<<20), bytes.Repeat([]byte("54511,2030-01-01,3.5\n"), 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if size := carry(t, noise, maxSpare); size != len(noise) {
		t.Errorf("noise took %d bytes", size)
	}
	if size := carry(t, text, maxSpare); size > len(text)/10 {
		t.Errorf("text took %d bytes", size)
	}
	if size := carry(t, text, -time.Hour); size != len(text) {
		t.Errorf("text took %d bytes on a line that never waits", size)
	}
}

func TestABadPieceIsRefused(t *testing.T) {
	packed, _, _ := NewCutter(bytes.NewReader(make([]byte, 5000)), true).Next()
	for name, c := range map[string]struct {
		piece Piece
		code  fault.Code
	}{
		"flipped":    {Piece{Data: []byte("x"), CRC: packed.CRC}, fault.Unavailable},
		"not packed": {Piece{Data: []byte("x"), Unpacked: 1}, fault.Unavailable},
		"longer":     {Piece{Data: packed.Data, Unpacked: 10}, fault.Unavailable},
		"too long":   {Piece{Data: packed.Data, Unpacked: ChunkSize + 1}, fault.TooLarge},
	} {
		if _, err := new(Unpacker).Unpack(c.piece); fault.CodeOf(err) != c.code {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzALoanDecodesAsProtobufDoes(f *testing.F) {
	seed, _ := proto.Marshal(&pb.UploadRequest{Size: 4, Data: []byte("data"), Key: "k", Crc32C: new(uint32(7))})
	f.Add(seed)
	f.Add(seed[:5])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var want, got pb.UploadRequest
		loan := Loan{Message: &got, Field: 3}
		wantErr, err := proto.Unmarshal(encoded, &want), Codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded)}, &loan)
		if got.Data = loan.Data; (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(&got, &want) {
			t.Errorf("got %v and %v, want %v and %v", &got, err, &want, wantErr)
		}
	})
}
