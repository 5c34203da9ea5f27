package convert

import (
	"dxp/internal/convert/metar"
	"dxp/internal/convert/synop"
)

// The coded reports are types of format too.
func init() {
	kinds["metar"], kinds["synop"] = readBy(metar.Reports), readBy(synop.Reports)
}
