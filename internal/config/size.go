package config

import "dxp/internal/bytesize"

// Size is a number of bytes, written as 4096, 500MB or 2GiB.
type Size = bytesize.Size
