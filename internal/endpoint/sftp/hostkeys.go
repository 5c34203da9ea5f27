package sftp

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"

	"dxp/internal/exchange"
)

// HostKeys returns the node's SSH host keys. Those in the files, if any are given, replace the ones
// in the journal. A node that has none makes them.
func HostKeys(x *exchange.Exchange, files []string) ([]ssh.Signer, error) {
	stored := x.HostKeys()
	keys, err := readHostKeys(files)
	if err == nil && keys == nil {
		if keys = stored; keys == nil {
			keys, err = newHostKeys()
		}
	}
	if err != nil {
		return nil, err
	}
	signers, err := parseHostKeys(keys)
	if err == nil && !bytes.Equal(keys, stored) {
		err = x.KeepHostKeys(keys)
	}
	return signers, err
}

func readHostKeys(files []string) (keys []byte, err error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("read an SSH host key: %w", err)
		}
		if _, err := parseHostKeys(text); err != nil {
			return nil, fmt.Errorf("the SSH host key %s: %w", file, err)
		}
		keys = append(append(keys, text...), '\n')
	}
	return keys, nil
}

func parseHostKeys(text []byte) (signers []ssh.Signer, err error) {
	kinds := map[string]bool{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		signer, err := ssh.ParsePrivateKey(pem.EncodeToMemory(block))
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return nil, errors.New("it has a passphrase: remove that from a copy with ssh-keygen -p")
		} else if err != nil {
			return nil, err
		}
		kind := signer.PublicKey().Type()
		if kinds[kind] {
			return nil, fmt.Errorf("there are two host keys of type %s: give one of each type", kind)
		}
		kinds[kind], signers = true, append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, errors.New("it holds no private key: give a file such as /etc/ssh/ssh_host_ed25519_key, not its .pub")
	}
	return signers, nil
}

// newHostKeys makes one of each common type, as an old client may know only RSA.
func newHostKeys() (keys []byte, err error) {
	_, edKey, edErr := ed25519.GenerateKey(rand.Reader)
	ecKey, ecErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 3072)
	if err := errors.Join(edErr, ecErr, rsaErr); err != nil {
		return nil, err
	}
	for _, key := range []crypto.PrivateKey{edKey, ecKey, rsaKey} {
		block, err := ssh.MarshalPrivateKey(key, "")
		if err != nil {
			return nil, err
		}
		keys = append(keys, pem.EncodeToMemory(block)...)
	}
	return keys, nil
}
