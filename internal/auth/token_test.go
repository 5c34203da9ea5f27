package auth

import (
	"bytes"
	"reflect"
	"testing"
)

var invitation = Invitation{URLs: []string{"https://hub.example.org:8470"}, Name: "station", Pin: PinOf("ca"), Seed: bytes.Repeat([]byte{7}, 32)}

func TestATokenSurvivesWrappingButNoCut(t *testing.T) {
	token := invitation.Token()
	if got, err := ParseToken(" " + token[:70] + "\r\n" + token[70:] + "\n"); err != nil || !reflect.DeepEqual(got, invitation) {
		t.Errorf("got %v, %v", got, err)
	}
	for end := range token {
		if _, err := ParseToken(token[:end]); err == nil {
			t.Errorf("its first %d characters pass", end)
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(invitation.Token())
	f.Add(TokenPrefix)
	f.Fuzz(func(t *testing.T, token string) {
		if i, err := ParseToken(token); err == nil && !i.Apply(nil).Genuine() {
			t.Error("a token that was read cannot apply")
		}
	})
}
