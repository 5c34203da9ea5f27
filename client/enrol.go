package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"dxp/fault"
	"dxp/internal/auth"
	"dxp/internal/disk"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// Enrol spends a token from 'dxp token' on a certificate, and saves a profile at path. The private
// key is made here, and is sent nowhere. If it fails halfway, call it again with the same token and path.
func Enrol(ctx context.Context, token, path string, with ...Option) (Profile, error) {
	invitation, err := auth.ParseToken(token)
	if err != nil {
		return Profile{}, err
	}
	p := Profile{URLs: invitation.URLs, Name: invitation.Name, File: path}
	if invitation.Pin != nil {
		// Nothing is known yet to check the node against. Its answer is checked instead.
		p.CA, err = askStranger(Profile{URLs: p.URLs, unchecked: true}, with, func(node pb.EnrolmentClient) (*pb.Certified, error) {
			return node.Authorities(ctx, &pb.AuthoritiesRequest{})
		})
		if err != nil {
			return Profile{}, err
		}
		if !bytes.Equal(auth.PinOf(p.CA), invitation.Pin) {
			return Profile{}, fault.New(fault.Unauthenticated, "the node at %s does not have the CA that the token names: check that it is the right one, and make a new token", strings.Join(p.URLs, " or "))
		}
	}
	// Once the token is spent, only this key can fetch its certificate again.
	pending := path + ".pending-key"
	key, isNew, err := pendingKey(pending)
	if err != nil {
		return Profile{}, fmt.Errorf("save the new key beside the profile: %w", err)
	}
	a := invitation.Apply(key.Public)
	p.Certificate, err = askStranger(p, with, func(node pb.EnrolmentClient) (*pb.Certified, error) {
		return node.Enrol(ctx, &pb.EnrolRequest{Name: a.Name, PublicKey: a.Public, Token: a.Token, Signature: a.Signature})
	})
	if isNew && fault.CodeOf(err) == fault.Unauthenticated {
		_ = os.Remove(pending) // it was never certified, and the refusal is what matters
	}
	if err != nil {
		return Profile{}, err
	}
	p.Key = key.PEM
	if err := p.Save(path); err != nil {
		return Profile{}, fmt.Errorf("save the profile: %w", err)
	}
	return p, os.Remove(pending)
}

func askStranger(p Profile, with []Option, ask func(pb.EnrolmentClient) (*pb.Certified, error)) (string, error) {
	c, err := Dial(p, with...)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close() }() // nothing is under way
	answer, err := ask(pb.NewEnrolmentClient(c.conn))
	return answer.GetPem(), wire.FromStatus(err)
}

func pendingKey(path string) (key auth.PrivateKey, isNew bool, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		key, err = auth.ParsePrivateKey(string(text))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	if key, err = auth.NewPrivateKey(); err == nil {
		err = disk.WriteFile(path, strings.NewReader(key.PEM), 0o600)
	}
	return key, true, err
}
