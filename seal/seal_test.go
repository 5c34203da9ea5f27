package seal_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"dxp/fault"
	"dxp/message"
	"dxp/seal"
)

var orders = message.Destination{Kind: message.Queue, Name: "orders"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func damaged(t *testing.T, what string, err error) {
	t.Helper()
	if fault.CodeOf(err) != fault.Damaged {
		t.Errorf("%s: got %v, want it found damaged", what, err)
	}
}

// enrol gives an app a key, and lists that.
func enrol(t testing.TB, known seal.Directory, app string) (*seal.Keys, seal.Signer) {
	keys := &seal.Keys{}
	public, err := keys.Generate()
	must(t, err)
	known[app] = append(known[app], public)
	signer, err := keys.Signer(app, known[app])
	must(t, err)
	return keys, signer
}

func signed(signer seal.Signer) *message.Message {
	m := &message.Message{
		Sender: "shop", Kind: message.Text, Body: []byte("7 pallets"), Group: "g", CorrelationID: "c", Type: "t", ReplyTo: "answers",
		Properties: map[string]any{"n": int32(7), "region": "east", "share": float32(0.5), "raw": []byte{1}, "none": nil, "rush": true},
		File:       &message.File{Name: "订单/a\xff%41.csv", Identity: "i", Offset: 3},
	}
	signer.Sign(m, []message.Destination{orders}, seal.Body{SHA256: seal.BodySum(m)})
	return m
}

func TestASignatureCoversEachPart(t *testing.T) {
	known := seal.Directory{}
	_, signer := enrol(t, known, "shop")
	_, other := enrol(t, known, "other")
	_, impostor := enrol(t, seal.Directory{}, "shop")
	token := func(m *message.Message) string { return m.Properties[seal.SignatureProperty].(string) }
	for name, change := range map[string]func(*message.Message){
		"body":           func(m *message.Message) { m.Body[0]++ },
		"blob":           func(m *message.Message) { m.Blob = &message.Blob{} },
		"sender":         func(m *message.Message) { m.Sender = "other" },
		"kind":           func(m *message.Message) { m.Kind = message.Bytes },
		"priority":       func(m *message.Message) { m.Priority = new(9) },
		"group":          func(m *message.Message) { m.Group = "" },
		"group sequence": func(m *message.Message) { m.GroupSequence = 1 },
		"correlation":    func(m *message.Message) { m.CorrelationID = "d" },
		"type":           func(m *message.Message) { m.Type = "u" },
		"reply-to":       func(m *message.Message) { m.ReplyTo = "elsewhere" },
		"message id":     func(m *message.Message) { m.MessageID = "added" },
		"timestamp":      func(m *message.Message) { m.Timestamp = time.Now() },
		"content type":   func(m *message.Message) { m.ContentType = "text/html" },
		"file name":      func(m *message.Message) { m.File.Name = "订单/a\xfe%41.csv" },
		"escaped name":   func(m *message.Message) { m.File.Name = "订单/a\xffA.csv" },
		"no file":        func(m *message.Message) { m.File = nil },
		"offset":         func(m *message.Message) { m.File.Offset++ },
		"identity":       func(m *message.Message) { m.File.Identity = "j" },
		"value":          func(m *message.Message) { m.Properties["n"] = 8 },
		"value's type":   func(m *message.Message) { m.Properties["n"] = "7" },
		"added property": func(m *message.Message) { m.Properties["extra"] = "" },
		"lost property":  func(m *message.Message) { delete(m.Properties, "none") },
		"encrypted mark": func(m *message.Message) { m.Properties[seal.EncryptedProperty] = "text 1" },
		"no signature":   func(m *message.Message) { delete(m.Properties, seal.SignatureProperty) },
		"not text":       func(m *message.Message) { m.Properties[seal.SignatureProperty] = 7 },
		"another app's":  func(m *message.Message) { *m = *signed(other) },
		"unknown key":    func(m *message.Message) { *m = *signed(impostor) },
		"statement": func(m *message.Message) {
			parts := strings.Split(token(m), ".")
			text, _ := base64.RawURLEncoding.DecodeString(parts[1])
			parts[1], m.Properties["region"] = base64.RawURLEncoding.EncodeToString(bytes.Replace(text, []byte("east"), []byte("west"), 1)), "west"
			m.Properties[seal.SignatureProperty] = strings.Join(parts, ".")
		},
	} {
		m := signed(signer)
		change(m)
		_, err := seal.Verify(m, known.Lookup)
		damaged(t, name, err)
	}

	m := signed(signer)
	m.ID, m.TTL, m.Delay, m.Node, m.Priority, m.ReplyTo = message.ID{Seq: 1}, time.Hour, time.Second, "east", new(4), "queue/answers"
	m.Properties["n"], m.Properties["share"], m.Properties[message.SenderProperty] = int64(7), 0.5, "shop"
	m.AskForFeedback(message.Failed)
	statement, err := seal.Verify(m, known.Lookup)
	must(t, err)
	must(t, statement.CheckDestination(orders))
	damaged(t, "destination", statement.CheckDestination(message.Destination{Kind: message.Topic, Name: "orders"}))
	if statement.FileName() != m.File.Name {
		t.Errorf("the name is %q", statement.FileName())
	}
}

func TestAnEncryptedBodyAndItsProof(t *testing.T) {
	known := seal.Directory{}
	shopKeys, shop := enrol(t, known, "shop")
	storeKeys, store := enrol(t, known, "store")
	content := bytes.Repeat([]byte("7 pallets "), 20_000)
	size := int64(len(content))
	var encrypted bytes.Buffer
	body, sum, err := seal.Encrypt(&encrypted, bytes.NewReader(content), known["store"])
	must(t, err)
	m := &message.Message{Sender: "shop", Body: encrypted.Bytes()}
	seal.MarkEncrypted(m, size, body)
	shop.Sign(m, []message.Destination{orders}, body)
	statement, err := seal.Verify(m, known.Lookup)
	must(t, err)
	if statement.Content == hex.EncodeToString(sum[:]) || sum != sha256.Sum256(content) {
		t.Error("the statement shows the content's own hash, or that is wrong")
	}

	read := func(keys *seal.Keys, from io.Reader, size int64, statement *seal.Statement) (*seal.Plaintext, error) {
		plain, err := keys.Decrypt(from, size, statement)
		if err == nil {
			_, err = io.Copy(io.Discard, plain)
		}
		return plain, err
	}
	_, err = read(shopKeys, bytes.NewReader(m.Body), size, nil)
	damaged(t, "another's keys", err)
	_, err = read(storeKeys, bytes.NewReader(m.Body[:len(m.Body)-1]), size, nil)
	damaged(t, "cut short", err)
	_, err = read(storeKeys, bytes.NewReader(m.Body), size-1, nil)
	damaged(t, "wrong size", err)
	_, err = read(storeKeys, bytes.NewReader(m.Body), size, &seal.Statement{})
	damaged(t, "content not stated", err)
	if _, err = read(storeKeys, iotest.TimeoutReader(bytes.NewReader(m.Body)), size, nil); err == nil || fault.CodeOf(err) == fault.Damaged {
		t.Errorf("a failed read is blamed on the body: %v", err)
	}

	// Both ends rotate, and the old key still decrypts.
	for app, keys := range map[string]*seal.Keys{"shop": shopKeys, "store": storeKeys} {
		_, err = keys.Generate()
		must(t, err)
		known[app] = keys.Public()
	}
	plain, err := read(storeKeys, bytes.NewReader(m.Body), size, statement)
	must(t, err)
	proof := &seal.Proof{Signature: m.Properties[seal.SignatureProperty].(string), Salt: plain.Salt}
	must(t, store.Confirm(proof, statement))
	_, receipt, err := proof.Verify(known.Lookup)
	must(t, err)
	if receipt.By != "store" || !bytes.Equal(shopKeys.Salt(receipt), plain.Salt) || storeKeys.Salt(receipt) != nil {
		t.Errorf("the receipt by %s does not give the salt to the sender alone", receipt.By)
	}
	must(t, proof.CheckBody(statement, sum))
	must(t, proof.CheckBody(statement, body.SHA256))
	damaged(t, "another body", proof.CheckBody(statement, sha256.Sum256(nil)))
	for name, forged := range map[string]seal.Proof{
		"another message's receipt": {Signature: signed(shop).Properties[seal.SignatureProperty].(string), Receipt: proof.Receipt},
		"a signature as a receipt":  {Signature: proof.Signature, Receipt: proof.Signature},
		"a receipt as a signature":  {Signature: proof.Receipt},
	} {
		_, _, err := forged.Verify(known.Lookup)
		damaged(t, name, err)
	}
}

func TestKeyFiles(t *testing.T) {
	known, dir := seal.Directory{}, t.TempDir()
	keys, _ := enrol(t, known, "北京 站")
	private, public := filepath.Join(dir, "private"), filepath.Join(dir, "public")
	must(t, keys.Save(private))
	again, err := seal.LoadKeys(private)
	must(t, err)
	_, err = again.Signer("北京 站", known["北京 站"])
	must(t, err)

	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# saved on Windows\r\n" + strings.ReplaceAll(known.String(), "\n", "\r\n"))
	must(t, err)
	must(t, os.WriteFile(public, []byte(text), 0o600))
	read, err := seal.LoadDirectory(public)
	if must(t, err); read.String() != known.String() {
		t.Errorf("read %q", read)
	}
	if _, err := seal.LoadDirectory(private); err == nil || strings.Contains(err.Error(), "AGE-SECRET") {
		t.Errorf("private keys read as public ones: %v", err)
	}
	if _, err := seal.LoadKeys(public); err == nil {
		t.Error("public keys read as private ones")
	}
}

func FuzzVerify(f *testing.F) {
	known := seal.Directory{}
	_, signer := enrol(f, known, "shop")
	m := signed(signer)
	good := m.Properties[seal.SignatureProperty].(string)
	for _, seed := range []string{good, good + ".", good[1:], "..", "bnVsbA.bnVsbA.", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		m.Properties[seal.SignatureProperty] = token
		if _, err := seal.Verify(m, known.Lookup); err == nil && !strings.HasPrefix(token, good[:strings.LastIndexByte(good, '.')+1]) {
			t.Errorf("%q passes", token)
		}
	})
}
