package load

import "dxp/internal/convert"

// origin is what a format may read of a file besides its content.
func (f *file) origin() convert.Origin {
	return convert.Origin{Name: f.about.Name, Sender: f.Sender, MessageID: f.ID.String(), Size: f.about.Size}
}
