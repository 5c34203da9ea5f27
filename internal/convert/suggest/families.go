package suggest

// family is a built-in format, and how its files start.
type family struct {
	format string
	start  pattern
	// zoneless files need to be told their zone. From a file's name come those that are named.
	zoneless, named bool
	doubt           string
}

const monthDoubt = "reports give only the day of the month, so year and month come from when the file is sent; see `dxp format show` for the `reference` of the time"

var families = []family{
	{format: "toa5", start: lazy(`^\W*TOA5\W`), zoneless: true},
	{format: "dwd-cdc", start: lazy(`^STATIONS_ID; *MESS_DATUM`)},
	{format: "dwd-poi", start: lazy(`^surface observations;Parameter description;`)},
	{format: "ghcn-daily", start: lazy(`^[A-Z]{2}[0-9A-Z_-]{9}\d{6}[0-9A-Z]{4}[ \d-]{5}`)},
	{format: "isd-lite", start: lazy(`^\d{4} \d\d \d\d \d\d(?:[ \d-]{5}\d){8}\s`), named: true},
	{format: "ndbc", start: lazy(`^#?YY(?:YY)? +MM +DD +hh +(?:mm +)?WD(?:IR)? +WSPD +GST +WVHT`), named: true},
	{format: "micaps-1", start: lazy(`(?i)^diamond\s+1\s`)},
	{format: "micaps-3", start: lazy(`(?i)^diamond\s+3\s`)},
	{format: "cma-aws", start: lazy(`^\w{5} \d{6} \d{7} [\d/-]{5} [\d/-]{5} .*\s+\d{14} `)},
	{format: "cma-aws-national", start: lazy(`^\w{5} \d{14} \d{6} \d{7} .*\s+PP `)},
	{format: "metar", start: lazy(`(?m)^(?:(?:METAR|SPECI) )?(?:COR )?[A-Z][A-Z0-9]{3} \d{6}Z `), doubt: monthDoubt},
	{format: "synop", start: lazy(`(?m)^\s*AAXX\s+\d{4}[\d/]\s`), doubt: monthDoubt},
}

// recognise returns a draft that extends a built-in format, if one looks right and reads the file.
func (j *job) recognise() *draft {
	for _, f := range families {
		if j.workbook || !f.start().Match(j.start()) {
			continue
		}
		d := j.begin()
		if d.add(setting{key: "extends", value: f.format, doubt: f.doubt}); f.zoneless || j.Zone != "" {
			d.add(j.zone())
		}
		if d.name == f.format { // a format cannot extend itself
			d.name += "-files"
		}
		if j.undecoded && f.zoneless {
			continue // its units would be garbled
		}
		if j.reads(d) {
			return d
		}
		d.fields = []field{{name: "station", settings: []setting{set("value", "unknown")},
			doubt: "only a file's name gives the station, and this one has been renamed; write the station in `value`, or use `take: sender`"}}
		if f.named && j.reads(d) {
			return d
		}
	}
	return nil
}

func (j *job) reads(d *draft) bool {
	t, err := j.try(d, j.content(), nil)
	return err == nil && t.records > t.rejects
}
