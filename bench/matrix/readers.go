package matrix

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"dxp/bench/rig"
)

const readerInput = "input"

// reader is a type of format. Its job is to turn a file of a station's readings into CSV.
type reader struct {
	name string
	// format has the settings beside the type, and the fields if they are not readingFields.
	format, fields string
	// A file is head, rows with glue between them, and tail. A row is a format for the six cells.
	head, row, glue, tail string
	// report writes a row in place of that.
	report func(cells []string, humidity int) string
	pack   func(text []byte) ([]byte, error)
	// verify checks the output in place of the count of rows and the sum of their humidity.
	verify func(input, output []byte) error
	tools  []tool
}

// tool is a program that does a reader's job. It prints the same columns, with or without a header.
type tool struct {
	name string
	args []string
}

const (
	readingFields = "{station: {}, time: {type: time}, temp: {type: float}, humidity: {type: int}, pressure: {type: float}, wind: {type: float}}"
	// reportFields have the wind's direction in tens where the others have humidity, since METAR has none.
	reportFields = "{station: {}, time: {type: time}, temperature: {type: float}, wind_direction: {type: int, scale: 0.1}, dew_point: {type: float}, wind_speed: {type: float}}"
	columns      = "{'station': 'VARCHAR', 'time': 'TIMESTAMP', 'temp': 'DOUBLE', 'humidity': 'BIGINT', 'pressure': 'DOUBLE', 'wind': 'DOUBLE'}"
	rawLines     = "read_csv('input', header = false, auto_detect = false, delim = '|', columns = {'line': 'VARCHAR'})"
	jsonRow      = `{"station":"%s","time":"%s","temp":%s,"humidity":%s,"pressure":%s,"wind":%s}`
	jqRow        = "[.station, .time, .temp, .humidity, .pressure, .wind] | @csv"
	logPattern   = `^(?P<station>\w+) at (?P<time>\S+) T=(?P<temp>\S+) H=(?P<humidity>\d+) P=(?P<pressure>\S+) W=(?P<wind>\S+)`
)

func duckDB(query string) tool {
	return tool{"DuckDB", []string{"duckdb", "-init", os.DevNull, "-c", "COPY (" + query + ") TO '/dev/stdout' (FORMAT csv, USE_TMP_FILE false)"}}
}

// mawk checks no value, and leaves the time as it is.
func mawk(separator, program string) tool {
	return tool{"mawk", []string{"mawk", "-F", separator, "-v", "OFS=,", program, readerInput}}
}

func xmlStarlet(record, values string) tool {
	return tool{"xmlstarlet", []string{"xmlstarlet", "sel", "-T", "-t", "-m", record, "-v", values, "-n", readerInput}}
}

const awkCells = "{print $1, $2, $3 + 0, $4 + 0, $5 + 0, $6 + 0}"

var readers = []*reader{
	{
		name: "csv", head: "station,time,temp,humidity,pressure,wind\n", row: "%s,%s,%s,%s,%s,%s\n",
		tools: []tool{duckDB("FROM read_csv('input', header = true, auto_detect = false, columns = " + columns + ")"), mawk(",", "NR > 1 "+awkCells)},
	},
	{
		name: "whitespace", head: "station time temp humidity pressure wind\n", row: "%s %s %s %s %s %s\n",
		tools: []tool{duckDB("FROM read_csv('input', header = true, auto_detect = false, delim = ' ', columns = " + columns + ")"), mawk(" ", "NR > 1 "+awkCells)},
	},
	{
		name: "fixed", row: "%6s%20s%6s%4s%7s%6s\n",
		fields: "{station: {chars: 1-6}, time: {chars: 7-26, type: time}, temp: {chars: 27-32, type: float}, humidity: {chars: 33-36, type: int}, " +
			"pressure: {chars: 37-43, type: float}, wind: {chars: 44-49, type: float}}",
		tools: []tool{
			duckDB("SELECT line[1:6], line[7:26]::TIMESTAMP, line[27:32]::DOUBLE, line[33:36]::BIGINT, line[37:43]::DOUBLE, line[44:49]::DOUBLE FROM " + rawLines),
			mawk("|", "{print substr($0, 1, 6), substr($0, 7, 20), substr($0, 27, 6) + 0, substr($0, 33, 4) + 0, substr($0, 37, 7) + 0, substr($0, 44, 6) + 0}"),
		},
	},
	{
		name: "regex", format: "pattern: '" + logPattern + "',", row: "%s at %s T=%s H=%s P=%s W=%s\n",
		tools: []tool{duckDB("SELECT g.s, g.t::TIMESTAMP, g.c::DOUBLE, g.h::BIGINT, g.p::DOUBLE, g.w::DOUBLE FROM " +
			"(SELECT regexp_extract(line, '" + logPattern + "', ['s', 't', 'c', 'h', 'p', 'w']) g FROM " + rawLines + ")"),
			{"Perl", []string{"perl", "-ne", `print "$1,$2,$3,$4,$5,$6\n" if /` + logPattern + "/", readerInput}}},
	},
	{
		name: "json", head: "[", row: jsonRow, glue: ",\n", tail: "]\n",
		tools: []tool{duckDB("FROM read_json('input', format = 'array', columns = " + columns + ")"), {"jq", []string{"jq", "-r", ".[] | " + jqRow, readerInput}}},
	},
	{
		name: "jsonl", row: jsonRow + "\n",
		tools: []tool{duckDB("FROM read_ndjson('input', columns = " + columns + ")"), {"jq", []string{"jq", "-r", jqRow, readerInput}}},
	},
	{
		name: "xml", format: "records: obs,", head: "<all>\n", tail: "</all>\n",
		row:   "<obs><station>%s</station><time>%s</time><temp>%s</temp><humidity>%s</humidity><pressure>%s</pressure><wind>%s</wind></obs>\n",
		tools: []tool{xmlStarlet("/all/obs", "concat(station, ',', time, ',', temp, ',', humidity, ',', pressure, ',', wind)")},
	},
	{
		name: "records", tail: "</records>\n",
		head: `<records xmlns="urn:dxp:records:1"><fields><field name="station" type="text"/><field name="time" type="time"/><field name="temp" type="float"/>` +
			`<field name="humidity" type="int"/><field name="pressure" type="float"/><field name="wind" type="float"/></fields>`,
		row: `<record><value name="station">%s</value><value name="time">%s</value><value name="temp">%s</value>` +
			`<value name="humidity">%s</value><value name="pressure">%s</value><value name="wind">%s</value></record>` + "\n",
		tools: []tool{xmlStarlet("/_:records/_:record", "concat(*[1], ',', *[2], ',', *[3], ',', *[4], ',', *[5], ',', *[6])")},
	},
	{
		name: "xlsx", pack: workbook, tail: "</sheetData></worksheet>",
		head: `<worksheet xmlns="` + sheetNamespace + `"><sheetData><row>` +
			fmt.Sprintf(strings.Repeat(textCell, 6), "station", "time", "temp", "humidity", "pressure", "wind") + "</row>",
		row:   "<row>" + textCell + textCell + strings.Repeat("<c><v>%s</v></c>", 4) + "</row>",
		tools: []tool{{"xlsx2csv", []string{"xlsx2csv", readerInput}}},
	},
	{name: "command", format: "command: [pass],", row: jsonRow + "\n"},
	{name: "metar", fields: reportFields, report: func(cells []string, tens int) string {
		return fmt.Sprintf("METAR K%s 1512%02dZ %02d0%02dKT 9999 FEW030 %02d/M02 Q10%02d NOSIG=\n", cells[0][3:], tens%60, tens, tens%20+1, tens%30, tens%30)
	}},
	{name: "synop", fields: reportFields, head: "AAXX 15121\n", report: func(cells []string, tens int) string {
		return fmt.Sprintf("5%s 42589 2%02d%02d 10%03d 21020 39890 40028 57013 333 10150 91112=\n", cells[0][2:], tens, tens%20+1, tens*7)
	}},
	{
		name: "catalogue", row: "%s,%s,%s,%s,%s,%s\n", tools: []tool{{"sha256sum", []string{"sha256sum", readerInput}}},
		verify: func(input, output []byte) error {
			return rig.ExpectCount("right checksums", bytes.Count(output, fmt.Appendf(nil, "%x", sha256.Sum256(input))), 1)
		},
	},
}

const (
	sheetNamespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	textCell       = `<c t="inlineStr"><is><t>%s</t></is></c>`
)

// workbook packs a sheet.
func workbook(sheet []byte) ([]byte, error) {
	const office, parts = "http://schemas.openxmlformats.org/officeDocument/2006/relationships", "http://schemas.openxmlformats.org/package/2006/"
	const types = "application/vnd.openxmlformats-officedocument.spreadsheetml."
	relation := `<Relationships xmlns="` + parts + `relationships"><Relationship Id="rId1" Type="` + office + `/%s" Target="%s"/></Relationships>`
	var placed []byte // each row and cell with its place, as Excel writes them
	for n, row := range bytes.Split(sheet, []byte("<row>")) {
		if n > 0 {
			placed = fmt.Appendf(placed, `<row r="%d">`, n)
		}
		for i, cell := range bytes.Split(row, []byte("<c")) {
			if i > 0 {
				placed = fmt.Appendf(placed, `<c r="%c%d"`, 'A'+i-1, n)
			}
			placed = append(placed, cell...)
		}
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, part := range [][2]string{
		{"[Content_Types].xml", `<Types xmlns="` + parts + `content-types"><Override PartName="/xl/workbook.xml" ContentType="` + types + `sheet.main+xml"/>` +
			`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + types + `worksheet+xml"/></Types>`},
		{"_rels/.rels", fmt.Sprintf(relation, "officeDocument", "xl/workbook.xml")},
		{"xl/workbook.xml", `<workbook xmlns="` + sheetNamespace + `" xmlns:r="` + office + `"><sheets><sheet name="A" sheetId="1" r:id="rId1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", fmt.Sprintf(relation, "worksheet", "worksheets/sheet1.xml")},
		{"xl/worksheets/sheet1.xml", string(placed)},
	} {
		member, err := archive.Create(part[0])
		if err == nil {
			_, err = member.Write([]byte(part[1]))
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// sample returns a file of at least one row, and of about the size before it is packed.
func (k *reader) sample(random rand.Source, size int) (text []byte, want rig.Totals, err error) {
	source := rig.NewStation(random, rig.RowsPerFile)
	text = []byte(k.head)
	for want.Rows == 0 || len(text) < size {
		_, file := source.Next()
		for _, line := range strings.Fields(string(file))[1:] {
			if want.Rows > 0 && len(text) >= size {
				break
			}
			cells := strings.Split(line, ",")
			humidity, _ := strconv.Atoi(cells[3])
			if want.Rows > 0 {
				text = append(text, k.glue...)
			}
			if k.report != nil {
				humidity = humidity%36 + 1
				text = append(text, k.report(cells, humidity)...)
			} else {
				text = fmt.Appendf(text, k.row, cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
			}
			want.Rows, want.Humidity = want.Rows+1, want.Humidity+humidity
		}
	}
	if text = append(text, k.tail...); k.pack != nil {
		text, err = k.pack(text)
	}
	return text, want, err
}
