package portal

// setupRoutes are those of the pages that set a node up.
func setupRoutes() []route { return nil }
