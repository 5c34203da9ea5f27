package convert_test

import (
	"errors"
	"strings"
	"testing"

	"dxp/internal/convert"
)

// FuzzFormat covers the small languages within a format: layouts, spans, paths, formulas and units.
func FuzzFormat(f *testing.F) {
	for _, field := range []string{
		"{from: a, type: time, layout: '%Y-%m-%d %H:%M:%S.%f %z', zone: UTC}", "{from: a, type: time, layout: '%y%j', zone: '+08:00'}",
		"{from: a, type: decimal, scale: 0.1, missing: [-99], min: 0}", "{expr: 'w == nil ? 0 : len(w) * 2', type: int}",
		"{from: a, pattern: '(\\d+)', type: int}", "{line: header-1, column: 2}",
	} {
		f.Add("fields: {w: {from: b}, v: "+field+"}", "top,1\na,b\n2026-03-01 08:00:00.5 +0100,x\n26060,\n")
	}
	f.Add("{type: fixed, fields: {v: {chars: 2-4}}}", "abcdef\n")
	f.Add("{type: json, records: 'a.*', fields: {v: {from: 'b[*].c'}, w: {from: 'b[0]'}}}", `{"a": {"k": {"b": [{"c": 1}]}}}`)
	f.Add("{type: xml, records: a/b, fields: {v: {from: '../@c'}, w: {from: 'd[2]'}}}", `<a c="1"><b><d/><d>2</d></b></a>`)
	f.Fuzz(func(t *testing.T, format, text string) {
		c, err := compileYAML(format)
		if err != nil || strings.Contains(format, "command") {
			return
		}
		if got := readWhole(c, text); got.err != nil {
			if _, ok := errors.AsType[*convert.FileError](got.err); !ok {
				t.Error(got.err)
			}
		}
	})
}
