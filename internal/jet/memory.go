package jet

import "github.com/nats-io/nats-server/v2/server/sysmem"

// MachineMemory returns the bytes of memory that the machine has, or 0 if it does not say.
func MachineMemory() int64 { return sysmem.Memory() }
