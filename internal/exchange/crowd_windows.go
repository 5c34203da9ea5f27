package exchange

// openFileLimit returns how many handles Windows gives a process.
func openFileLimit() int { return 1 << 24 }
