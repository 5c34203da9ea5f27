package seal_test

import (
	"io"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/seal"
)

func TestRecipientsAreLimited(t *testing.T) {
	if _, _, err := seal.Encrypt(io.Discard, strings.NewReader("a"), make([]seal.PublicKey, seal.MaxRecipients+1)); fault.CodeOf(err) != fault.TooLarge {
		t.Errorf("got %v", err)
	}
}
