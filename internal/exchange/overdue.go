package exchange

import (
	"strings"

	"dxp/internal/broker"
)

// Overdue counts, by type, the requests that still await a reply after their deadline. Its time
// grows with the number of open requests.
func (x *Exchange) Overdue() map[string]int {
	x.lock()
	defer x.unlock()
	counts := map[string]int{}
	for queue, count := range x.broker.Overdue() {
		if _, typeName, is := splitRequestQueue(queue); is {
			counts[typeName] += count
		}
	}
	return counts
}

// ForLink reports whether the queue holds what waits for a link.
func (q QueueStatus) ForLink() bool { return strings.HasPrefix(q.Name, broker.TransitPrefix) }

// ForReplies reports whether the queue holds an app's replies and notices.
func (q QueueStatus) ForReplies() bool { return strings.HasPrefix(q.Name, prefixReplies) }

// Fleeting reports whether the queue ends with its consumer, so that its name will not come again.
func (q QueueStatus) Fleeting() bool {
	return strings.HasPrefix(q.Name, prefixTemporary) || strings.HasPrefix(q.Name, prefixSubscriber)
}

// RequestQueue returns the name of the queue in which an app's requests of a type wait.
func RequestQueue(app, typeName string) string { return requestQueue(app, typeName) }
