package exchange

import (
	"context"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/codec"
)

const (
	// MaxReceipts bounds the Weight of the receipts that are kept for another node. One that forgets
	// as it should stays far below it.
	MaxReceipts = 8 << 20
	// A receipt weighs this much besides its tags, and the heaviest one so much in all.
	receiptOverhead = 32
	heaviestReceipt = receiptOverhead + MaxParcelMessages
)

// Receipt names the messages of one parcel that a node has stored, by their tags at the other.
type Receipt struct {
	Number uint64
	Tags   []uint64
}

// Weight is what the receipt counts for against MaxReceipts.
func (r Receipt) Weight() int { return receiptOverhead + len(r.Tags) }

// keptReceipts has the weight of each receipt of a link, by its number. It is guarded by x.mu.
type keptReceipts struct {
	weights map[uint64]int
	total   int
}

func (k *keptReceipts) add(r Receipt) {
	if k.weights == nil {
		k.weights = map[uint64]int{}
	}
	k.total += r.Weight() - k.weights[r.Number]
	k.weights[r.Number] = r.Weight()
}

func linkReceipts(link string) string { return settingReceipt + link + "/" }

// receiptKey sets apart the receipts for each installation of the other node.
func (l *Link) receiptKey(number uint64) string {
	return linkReceipts(l.Name) + l.peer.String() + "/" + strconv.FormatUint(number, 10)
}

// Receipts returns what this node has stored, and the other may not know it.
func (l *Link) Receipts(ctx context.Context) (receipts []Receipt, err error) {
	x := l.x
	if err := x.commit(ctx, func() {}); err != nil { // the last connection's may be on their way to the disk
		return nil, err
	}
	x.lock()
	defer x.unlock()
	var others []string
	var othersWeight int
	peer := l.peer.String() + "/"
	for name, raw := range x.broker.Settings(linkReceipts(l.Name)) {
		receipt := Receipt{Tags: readTags(raw)}
		if number, own := strings.CutPrefix(name, peer); own {
			receipt.Number, _ = strconv.ParseUint(number, 10, 64) // receiptKey wrote it
			receipts = append(receipts, receipt)
			l.kept.add(receipt)
		} else {
			others, othersWeight = append(others, name), othersWeight+receipt.Weight()
		}
	}
	if othersWeight > MaxReceipts { // until then they stay, as an earlier installation may come back
		for _, name := range others {
			x.broker.Set(linkReceipts(l.Name)+name, nil)
		}
	}
	return receipts, nil
}

// checkKept refuses a parcel whose receipt may find no room.
func (l *Link) checkKept() error {
	l.x.mu.Lock()
	defer l.x.mu.Unlock()
	if l.kept.total+heaviestReceipt > MaxReceipts {
		return fault.New(fault.TooLarge, "the other node has left too many parcels unconfirmed, so the link starts anew")
	}
	return nil
}

// keepReceipt is called with the broker locked.
func (l *Link) keepReceipt(number uint64, tags []uint64) {
	l.x.broker.Set(l.receiptKey(number), appendTags(nil, tags))
	l.kept.add(Receipt{number, tags})
}

// Forget removes receipts that the other node no longer needs.
func (l *Link) Forget(numbers []uint64) {
	l.x.lock()
	defer l.x.unlock()
	for _, number := range numbers {
		if weight, kept := l.kept.weights[number]; kept {
			l.kept.total -= weight
			delete(l.kept.weights, number)
			l.x.broker.Set(l.receiptKey(number), nil)
		}
	}
}

func appendTags(b []byte, tags []uint64) []byte {
	var last uint64
	for _, tag := range tags {
		b, last = codec.AppendInt(b, int64(tag-last)), tag
	}
	return b
}

func readTags(raw []byte) (tags []uint64) {
	var tag uint64
	for r := codec.NewReader(raw); r.Len() > 0; {
		tag += uint64(r.Int())
		tags = append(tags, tag)
	}
	return tags
}
