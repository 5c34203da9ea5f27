package load

import (
	"context"
	"encoding/hex"
	"fmt"

	"dxp/internal/convert"
)

// origin tells a format all that is known of a file. ctx stops a program that reads it.
func (s *session) origin(ctx context.Context, f *file) convert.Origin {
	from := convert.Origin{
		Name: f.about.Name, Sender: f.Sender, MessageID: f.ID.String(), Accepted: f.Accepted, Modified: f.about.Modified,
		Size: f.about.Size, SHA256: hex.EncodeToString(f.about.SHA256[:]), Location: "/v1/files/" + f.ID.String(),
		Commands: s.commands, Context: ctx,
	}
	if len(f.Properties) > 0 {
		from.Properties = make(map[string]string, len(f.Properties))
	}
	for name, value := range f.Properties {
		switch value := value.(type) {
		case nil:
		case []byte:
			from.Properties[name] = hex.EncodeToString(value)
		default:
			from.Properties[name] = fmt.Sprint(value)
		}
	}
	return from
}
