//go:build peers

package test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dxp/test/stations"
)

func TestRealStationFilesGoFromAFolderIntoBothDatabases(t *testing.T) {
	all, err := stations.Load("..")
	must(t, err)
	fromRoot := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join("..", filepath.Join(path...)))
		must(t, err)
		return string(content)
	}
	for name, open := range map[string]func(*testing.T) *database{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			db, s := open(t), newSite(t)
			queues, loads := "queues:\n  unrouted: {}\n", "loads:\n"
			agentArgs := []string{"agent", "out", "--to", "unrouted", "--once", "--settle", "0"}
			for _, station := range all {
				s.write("out/"+station.File, fromRoot(stations.Data, station.File))
				queues += fmt.Sprintf("  %s: {}\n", station.Format)
				loads += fmt.Sprintf("  %[1]s: {queue: %[1]s, format: %[1]s, table: %[1]s, database: main, key: [%s]}\n", station.Format, station.Key)
				agentArgs = append(agentArgs, "--route", station.File+"="+station.Format)
			}
			h := s.serve(fmt.Sprintf("%s%s%sapps: {station: {send: ['*']}}\ndatabases: {main: %q}\n", fromRoot(stations.Formats), queues, loads, db.url), "--tls")
			profile := h.key("station")
			contains(t, h.read(profile), "https://")
			for range 2 { // the second run has nothing to add
				h.dxp(append(agentArgs, "--profile", profile)...).ok()
			}
			h.awaitEmptyQueues()

			equal(t, h.dxp("dead", "list", "--json").ok(), "[]\n")
			equal(t, h.dxp("rejects", "--json").ok(), "[]\n")
			equal(t, db.number("SELECT count(*) FROM dxp_files"), len(all))
			for _, station := range all {
				checkFacts(t, db, station)
			}
		})
	}
}

func checkFacts(t *testing.T, db *database, station stations.Station) {
	from := fmt.Sprintf(` FROM %q o JOIN dxp_files f USING (dxp_file) WHERE f.name = '%s' AND f.sender = 'station'`, station.Format, station.File)
	if rows := db.number("SELECT count(*)" + from); rows != station.Records {
		t.Errorf("%s: %d rows, want %d", station.File, rows, station.Records)
	}
	for i, field := range station.Fields[:len(station.Columns)] {
		count, sum := 0, 0.0
		db.scan(fmt.Sprintf("SELECT count(%[1]s), coalesce(sum(CAST(%[1]s AS double precision)), 0)", field)+from, &count, &sum)
		if fact := station.Columns[i]; count != fact.Count || math.Abs(sum-fact.Sum) > 1e-5 {
			t.Errorf("%s: %s has %d values with the sum %v, want %+v", station.File, field, count, sum, fact)
		}
	}
	for order, fact := range map[string]string{"ASC": station.First.ISO, "DESC": station.Last.ISO} {
		if len(fact) < len(time.DateTime) {
			continue // the facts give no time of day
		}
		var stored string
		db.scan("SELECT o."+station.Time+from+" ORDER BY dxp_line "+order+" LIMIT 1", &stored)
		got, err := time.Parse(time.RFC3339, stored)
		must(t, err)
		if len(fact) == len(time.DateTime) {
			fact += "Z" // the format takes a logger with no known zone to be on UTC
		}
		want, err := time.Parse(time.RFC3339, fact)
		must(t, err)
		equal(t, got.UTC(), want.UTC())
	}
}
