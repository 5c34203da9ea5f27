package filetree

import (
	"fmt"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

func TestAnAccountsFilesAreLimited(t *testing.T) {
	r := newRig(t, "")
	for i := range maxWriters {
		r.begin(fmt.Sprint("/home/", i), replace, "")
	}
	refused(t, errorOf(r.Create(r.ctx, "/home/more", replace)), fault.TooLarge, "uploads open")

	r.account.mu.Lock()
	r.account.entries = maxEntries
	r.account.mu.Unlock()
	refused(t, errorOf(r.Create(r.ctx, "/home/more", replace)), fault.TooLarge, "files and folders")

	refused(t, (&patches{list: make([]patch, maxPatches)}).add([]byte("x"), 1), fault.TooLarge, "out of order")
}

func TestOnlyTheOldestMessagesAreListed(t *testing.T) {
	r := newRig(t, "")
	pending, err := r.x.System().Submit(r.ctx, &exchange.Batch{Destination: "in", Messages: make([]message.Message, maxListed)})
	must(t, err)
	must(t, errorOf(pending.Wait(r.ctx)))
	r.send("last.csv", "")
	listing := r.list("/receive/in")
	equal(t, strings.Count(listing, ".bin"), maxListed)
	equal(t, strings.Contains(listing, "last.csv"), false)
}
