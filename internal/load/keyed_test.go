package load

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/message"
)

func TestEveryTypeIsStoredExactly(t *testing.T) {
	// PostgreSQL takes another path when there is a decimal.
	for _, amount := range []string{"text", "decimal"} {
		t.Run(amount, func(t *testing.T) {
			onEachPath(t, func(t *testing.T, d *database) {
				n := newNode(t, d, nil)
				n.fields = `{"站 \"号\"": {from: id}, at: {type: time}, day: {type: date}, n: {type: int}, x: {type: float}, ok: {type: bool}, note: {}, amount: {type: ` + amount + `}}`
				n.configure(`key: ["站 \"号\"", at]`)
				n.start()
				body := "id,at,day,n,x,ok,note,amount\n" +
					"007,2026-01-02T03:04:05.25+08:00,1969-12-31,-9223372036854775807,0.1,true,\"'); --\t\\N\r\\.\",12345678901234567890.123456789\n" +
					"008,1890-01-01T00:00:00Z,,,,,,\n"
				n.put("a.csv", body)
				n.wantCounts(n.put("b.csv", body), Counts{Duplicates: 2})
				times := `2026-01-01T19:04:05.25Z`
				at, ok, exact := "at", "ok", "amount"
				switch {
				case d.is("postgres"):
					at, ok = `replace((at AT TIME ZONE 'UTC')::text, ' ', 'T') || 'Z'`, "ok::int"
				case d.is("mariadb"):
					at = `replace(replace(date_format(at, '%Y-%m-%dT%T.%fZ'), '0000Z', 'Z'), '.00Z', 'Z')`
				case d.is("sqlserver"):
					at = `format(at, 'yyyy-MM-ddTHH:mm:ss.FFFFFF') + 'Z'`
				}
				if d.is("mariadb", "sqlserver") && amount == "decimal" { // whose columns have a fixed scale
					exact = "CAST(amount AS DECIMAL(38, 9))"
					wantEqual(t, d.read("readings WHERE amount = "+exact, "count(*)"), "1")
				}
				wantEqual(t, d.read("readings ORDER BY 1", `"站 ""号"""`, at, "day", "n", "x", ok, exact),
					"007,"+times+",1969-12-31,-9223372036854775807,0.1,1,12345678901234567890.123456789 008,1890-01-01T00:00:00Z,null,null,null,null,null")
				wantContains(t, d.read("readings", "note"), "'); --\t\\N", `\.`)
			})
		})
	}
}

func TestARowLeadsToItsFileAndLine(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		body := header + "\n001,1,10\n"
		id := n.put("x/\xff气.csv", body)
		wantEqual(t, d.read("readings r JOIN dxp_files f ON f.dxp_file = r.dxp_file", "station", "dxp_line", "message_id", "name", "sender", "size", "sha256"),
			fmt.Sprintf(`001,3,%s,x/\xff气.csv,admin,%d,%x`, id, len(body), sha256.Sum256([]byte(body))))
	})
}

func TestAMessageLoadsLikeAFile(t *testing.T) {
	onSQLite(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed)
		body := header + "A,1,10\n"
		id := n.offer(nil, body)
		d.wantRows("A,1,10")
		wantEqual(t, d.read("dxp_files", "name", "sha256"), fmt.Sprintf(",%x", sha256.Sum256([]byte(body))))
		wantEqual(t, n.readKept(id), body)
	})
}

func TestKeys(t *testing.T) {
	aloneAndTogether(t, keyed, func(t *testing.T, n *node, deliver func(func())) {
		var first, second message.ID
		deliver(func() {
			first = n.put("a.csv", header+"A,1,10\nA,2,20\nA,1,10\nA,2,21\n,3,30\nA,4,\n")
			second = n.put("b.csv", header+"A,1,11\nA,2,20\nA,4,\nA,5,50\nA,1,10\n")
		})
		n.d.wantRows("A,1,11 A,2,20 A,4,null A,5,50")
		n.wantCounts(first, Counts{Inserted: 3, Duplicates: 1, Rejected: 2})
		n.wantCounts(second, Counts{Inserted: 1, Replaced: 1, Duplicates: 2, Rejected: 1})
		wantEqual(t, n.d.read("dxp_rejects ORDER BY dxp_file, line", "name", "line", "text", "reason"),
			"a.csv,5,A,2,21,line 3 has the same key, with other values "+
				"a.csv,6,,3,30,station is missing, and is part of the key "+
				"b.csv,6,A,1,10,line 2 has the same key, with other values")
	})
}

func TestAKeyRepeatedFarApartInALargeFile(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const last = 3 * chunkValues / 5
		n := startNode(t, d, keyed)
		body := lines(last, func(line int) string { return fmt.Sprintf("station-54511,%d,1", line) }) +
			"station-54511,2,1\nstation-54511,3,9\nstation-54511,3,9\nstation-54511,3,1\n"
		id := n.put("large.csv", body)
		n.wantCounts(id, Counts{Inserted: last - 1, Duplicates: 2, Rejected: 2})
		wantEqual(t, d.read("readings", "sum(temp)"), fmt.Sprint(last-1))
		wantEqual(t, len(body) > message.MaxInline && n.readKept(id) == body, true)
	})
}

func TestAnOlderFileNeverOverwritesANewerOne(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := startNode(t, d, keyed+", max_rejects: 0")
		n.put("first.csv", header+"A,1,10\nA,2,20\n")
		late := n.put("second.csv", header+"A,1,11\nA,2,21\nA,3,31\nA,4,x\n")
		n.put("third.csv", header+"A,1,10\n") // the same values, and yet newer
		n.wantDead("second.csv")
		n.configure(keyed)
		n.retry()
		d.wantRows("A,1,10 A,2,21 A,3,31")
		n.wantCounts(late, Counts{Inserted: 1, Replaced: 1, Superseded: 1, Rejected: 1})
	})
}

func TestTwoNodesWithOneClockShareATable(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		now := time.Now()
		var nodes []*node
		for _, station := range []string{"A", "B"} {
			n := newNode(t, d, func() time.Time { return now })
			n.configure(keyed)
			for hour := range 3 {
				n.put(station, header+fmt.Sprintf("%s,%d,0\nboth,0,%d\n", station, hour, hour))
			}
			nodes = append(nodes, n)
		}
		for _, n := range nodes {
			n.start()
		}
		for _, n := range nodes {
			n.drain()
		}
		wantEqual(t, d.read("dxp_files", "count(*)", "count(DISTINCT accepted)", "sum(rejected)"), "6,3,0")
		wantEqual(t, d.read("readings r JOIN dxp_files f ON f.dxp_file = r.dxp_file WHERE name = station", "count(*)"), "6")
		wantEqual(t, d.read("readings WHERE station = 'both'", "temp"), "2")
	})
}

func TestAnExistingTableIsUsedAsItIs(t *testing.T) {
	for name, constraint := range map[string]string{"with a key": `, UNIQUE (hour, "Station")`, "without": ""} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, d *database) {
				d.run(`CREATE TABLE readings (note TEXT DEFAULT 'kept', hour SMALLINT, "Station" VARCHAR(5)`+constraint+`)`,
					`INSERT INTO readings VALUES ('mine', 1, 'A'), ('mine', 9, 'Z')`)
				n := startNode(t, d, keyed)
				n.wantCounts(n.put("a.csv", header+"A,1,10\nA,2,20\nA,2,21\n"), Counts{Inserted: 1, Replaced: 1, Rejected: 1})
				n.wantCounts(n.put("b.csv", header+"B,1,10\n"), Counts{Inserted: 1})
				n.wantCounts(n.put("c.csv", header+"B,1,11\n"), Counts{Replaced: 1})
				wantEqual(t, d.read("readings ORDER BY 1", `"Station"`, "hour", "temp", "note"), "A,1,10,mine A,2,20,kept B,1,11,kept Z,9,null,mine")
			})
		})
	}
}

func TestKeysThatOnlyTheDatabaseFindsEqual(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d.run("CREATE TABLE readings (station INTEGER, hour INTEGER, PRIMARY KEY (station, hour))")
		n := startNode(t, d, keyed)
		n.wantCounts(n.put("a.csv", header+"1,1,10\n01,1,11\n001,1,10\n"), Counts{Inserted: 1, Duplicates: 1, Rejected: 1})
		n.wantCounts(n.put("b.csv", header+"01,1,12\n1,1,13\n"), Counts{Replaced: 1, Rejected: 1})
		d.wantRows("1,1,12")
	})
}

// A map that takes one row at a time is the judge of files that share their transactions.
func TestRandomFilesMatchAModel(t *testing.T) {
	onEachPath(t, func(t *testing.T, d *database) {
		const maxRejects, refused = 2, 4
		d.run(fmt.Sprintf("CREATE TABLE readings (station TEXT, hour BIGINT, temp BIGINT CHECK (temp <> %d), PRIMARY KEY (station, hour))", refused))
		n := startNode(t, d, fmt.Sprintf("%s, max_rejects: %d", keyed, maxRejects))
		random := rand.New(rand.NewPCG(1, 2))
		table, want := map[int]int{}, map[message.ID]Counts{}
		var dead []string
		send := func(name string) {
			var c Counts
			own := map[int]int{}
			id := n.put(name, lines(2+random.IntN(8), func(int) string {
				hour, temp := random.IntN(40), random.IntN(refused+1)
				before, exists := table[hour]
				mine, repeated := own[hour]
				switch {
				case temp == refused || (repeated && mine != temp):
					c.Rejected++
				case repeated || (exists && before == temp):
					c.Duplicates++
				case exists:
					c.Replaced++
				default:
					c.Inserted++
				}
				if !repeated && temp != refused {
					own[hour] = temp
				}
				return fmt.Sprintf("A,%d,%d", hour, temp)
			}))
			if c.Rejected > maxRejects || c.good() == 0 {
				dead = append(dead, name)
				return
			}
			maps.Copy(table, own)
			want[id] = c
		}
		for batch := range 3 {
			n.together(func() {
				for i := range 20 {
					send(fmt.Sprint(batch, "-", i))
				}
			})
		}
		n.wantDead(dead...)
		var sum Counts
		for id, c := range want {
			n.wantCounts(id, c)
			sum.add(c)
		}
		wantEqual(t, n.status().Counts, sum)
		wantEqual(t, d.read("dxp_rejects", "count(*)"), fmt.Sprint(sum.Rejected))
		d.wantRows(strings.Join(mapped(slices.Sorted(maps.Keys(table)), func(hour int) string { return fmt.Sprintf("A,%d,%d", hour, table[hour]) }), " "))
	})
}
