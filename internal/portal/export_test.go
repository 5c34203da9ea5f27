package portal

// Needs returns the right of each route, by its pattern.
func Needs() map[string]string {
	needs := map[string]string{}
	for _, r := range routes() {
		needs[r.pattern] = string(r.need)
	}
	return needs
}
