// Package fault gives every refusal a stable code for programs and a sentence for people.
package fault

import (
	"errors"
	"fmt"
)

// Code is the kind of a refusal. Its values are part of the wire contract.
type Code string

// The codes that a node answers with.
const (
	Invalid         Code = "invalid"         // the request is malformed
	Unauthenticated Code = "unauthenticated" // the name or secret is wrong
	Forbidden       Code = "forbidden"       // the account is not listed for this
	NotFound        Code = "not-found"       // no such destination, account or message
	Conflict        Code = "conflict"        // the node's state does not allow this now
	TooLarge        Code = "too-large"       // past a stated limit
	Full            Code = "full"            // no room on disk; nothing was stored, so try later
	Unavailable     Code = "unavailable"     // the node is stopping or out of reach
	Damaged         Code = "damaged"         // bytes do not match their checksum
	Timeout         Code = "timeout"         // a call has had no reply in time
	Refused         Code = "refused"         // nobody receives a call, its receiver refused it, or a link to its receiver is down
	Internal        Code = "internal"        // anything else
)

// Error is a refusal.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an *Error. Its message should name the cause and the next step.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the *Error in err's chain: Internal if there is none, "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}
