package disk

import "dxp/fault"

// CheckVersion refuses stored data that a newer dxp has written.
func CheckVersion(what string, found, known int) error {
	if found > known {
		return fault.New(fault.Conflict, "%s has format version %d and this dxp reads up to %d: run a newer dxp", what, found, known)
	}
	return nil
}
