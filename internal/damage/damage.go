// Package damage is what the parts of a data folder say when they are checked.
package damage

// Finding is one damaged thing.
type Finding struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
	// Effect says what a salvage would lack, besides Lost.
	Effect string `json:"effect,omitempty"`
	Lost   []Loss `json:"lost,omitempty"`
}

// Loss is a message or a file that cannot be saved. What is not known of it is empty.
type Loss struct {
	Queue string `json:"queue,omitempty"`
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	// Unsure says that this was read from the damaged bytes themselves.
	Unsure bool `json:"unsure,omitempty"`
}

// NoLoss is the Effect of damage to something that is stored twice, or no longer needed.
const NoLoss = "nothing is lost"
