package exchange

import (
	"bytes"
	"errors"
	"io"
	"maps"

	"dxp/internal/config"
	"dxp/message"
)

// correctSender keeps a message that is no request or reply from passing for another app's.
func (s *Session) correctSender(m *message.Message) error {
	claimed, set := m.Properties[message.SenderProperty]
	if set && claimed != m.Sender {
		m.Properties, m.Native = maps.Clone(m.Properties), nil
		m.Properties[message.SenderProperty] = m.Sender
	}
	// A native form can hold values that the properties leave out, and a gateway's need not agree with them at all.
	fromBelow := s.came != nil && s.came.link != config.Parent
	if m.Native == nil || set && !fromBelow {
		return nil
	}
	var err error
	claims := bytes.Contains(m.Native, []byte(message.SenderProperty))
	if !claims && fromBelow && m.ContentType == message.NativeContent {
		claims, err = s.x.bodyHolds(m, []byte(message.SenderProperty))
	}
	if claims {
		m.Native = nil
	}
	return err
}

func (x *Exchange) bodyHolds(m *message.Message, word []byte) (bool, error) {
	body, err := x.openBody(m)
	if err != nil {
		return false, err
	}
	defer func() { _ = body.Close() }() // it was only read
	for buffer, kept := make([]byte, 64<<10), 0; ; kept = copy(buffer, buffer[len(buffer)-len(word):]) {
		n, err := io.ReadFull(body, buffer[kept:])
		found := bytes.Contains(buffer[:kept+n], word)
		if found || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return found, nil
		} else if err != nil {
			return false, err
		}
	}
}
