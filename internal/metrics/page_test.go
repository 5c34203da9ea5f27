package metrics

import "testing"

func TestLabelsStayText(t *testing.T) {
	p := &page{}
	table(p, []string{"a\"b\\c\nd\xff", "a\"b\\c\nd\xfe"}, func(name string) string { return labels("queue", name) },
		column[string]{"dxp_things_total", "Things.", func(string) float64 { return 1e9 }})
	const want = "# HELP dxp_things_total Things.\n# TYPE dxp_things_total counter\n" + `dxp_things_total{queue="a\"b\\c\nd?"} 1000000000` + "\n"
	if string(p.text) != want || p.omitted != 1 {
		t.Errorf("got %s with %d omitted", p.text, p.omitted)
	}
}
