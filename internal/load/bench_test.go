package load

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dxp/internal/exchange"
	"dxp/message"
)

// stationFile returns 100 rows of 8 columns. A thousand stations take turns.
func stationFile(number int) []byte {
	body := []byte("station,time,temp,dew,pressure,wind,direction,humidity\n")
	for row := range 100 {
		at := time.Unix(1_767_225_600+int64(number/1000*100+row)*60, 0).UTC()
		body = fmt.Appendf(body, "%05d,%s,%.1f,%.1f,%.1f,%.1f,%d,%d\n", number%1000, at.Format(time.RFC3339),
			float64(row)/7, float64(row)/11, 990+float64(row)/3, float64(row)/9, row*3, row)
	}
	return body
}

func benchmarkNode(b *testing.B, url string) *node {
	n := newNode(b, &database{url: url}, nil)
	n.fields = "{station: {}, time: {type: time}, temp: {type: float}, dew: {type: float}, pressure: {type: float}, " +
		"wind: {type: float}, direction: {type: int}, humidity: {type: int}}"
	n.configure("key: [station, time]")
	return n
}

func (n *node) queueStationFiles(count int) {
	batch := &exchange.Batch{Destination: "in"}
	for i := range count {
		batch.Messages = append(batch.Messages, message.Message{File: &message.File{Name: fmt.Sprint(i, ".csv")}, Body: stationFile(i)})
		if len(batch.Messages) == 100 || i == count-1 {
			pending, err := n.x.System().Submit(n.t.Context(), batch)
			must(n.t, err)
			_, err = pending.Wait(n.t.Context())
			must(n.t, err)
			batch = &exchange.Batch{Destination: "in"}
		}
	}
}

// BenchmarkBacklog times files that wait in a queue, with new keys and then with keys that are loaded.
func BenchmarkBacklog(b *testing.B) {
	for kind, create := range databases {
		for passes, name := range []string{"new", "again"} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				n := benchmarkNode(b, create(b))
				for range passes + 1 {
					n.together(func() {
						n.queueStationFiles(b.N)
						b.ResetTimer()
					})
				}
				b.StopTimer()
				wantEqual(b, n.status().Inserted, int64(b.N)*100)
			})
		}
	}
}

// BenchmarkLargeFile times a hundred rows of one file that waits in its queue.
func BenchmarkLargeFile(b *testing.B) {
	for kind, create := range databases {
		b.Run(kind, func(b *testing.B) {
			n := benchmarkNode(b, create(b))
			n.configure(appending)
			header, rows, _ := strings.Cut(string(stationFile(0)), "\n")
			n.together(func() {
				n.send(nil, header+"\n"+strings.Repeat(rows, b.N))
				b.ResetTimer()
			})
			b.StopTimer()
			wantEqual(b, n.status().Inserted, int64(b.N)*100)
		})
	}
}

// BenchmarkLoneFile times a file from its sending to its commit, to the nearest poll.
func BenchmarkLoneFile(b *testing.B) {
	for kind, create := range databases {
		b.Run(kind, func(b *testing.B) {
			n := benchmarkNode(b, create(b))
			n.start()
			n.awaitState(Idle)
			for i := 0; b.Loop(); i++ {
				n.send(nil, string(stationFile(i)))
				n.await("the rows", func() bool { return n.status().Files > int64(i) })
			}
		})
	}
}
