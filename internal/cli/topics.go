package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// sortIntoTopics has the help list the commands by what they are for. One that is not named here comes last.
func sortIntoTopics(root *cobra.Command) {
	for _, topic := range []struct{ title, commands string }{
		{"Set up a node:", "init serve service apply export config"},
		{"Send and receive:", "send receive put get agent request respond unsubscribe"},
		{"See what happens:", "status trace board alerts agents routes log bench"},
		{"Read and load files:", "convert format files rejects reload"},
		{"Look after it:", "queue dead resend publish shares cluster backup restore check"},
		{"Control access:", "key token enrol keys revoke user audit seal verify data-key"},
	} {
		root.AddGroup(&cobra.Group{ID: topic.title, Title: topic.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(topic.commands), cmd.Name()) {
				cmd.GroupID = topic.title
			}
		}
	}
}
