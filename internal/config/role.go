package config

import (
	"slices"

	"dxp/fault"
)

// Role is what a user may do. Each may do all that those before it may.
type Role string

// The roles.
const (
	Viewer        Role = "viewer"
	Operator      Role = "operator"
	Administrator Role = "administrator"
)

// Roles returns the roles, the least first.
func Roles() []Role { return []Role{Viewer, Operator, Administrator} }

// Check refuses a word that is no role.
func (r Role) Check() error {
	if slices.Contains(Roles(), r) {
		return nil
	}
	return fault.New(fault.Invalid, "there is no role %.50q: choose viewer, operator or administrator", r)
}
