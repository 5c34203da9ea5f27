//go:build peers

package xmlrows_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheSchemaTakesWhatIsReadAndWritten(t *testing.T) {
	validate := func(document string) (string, error) {
		cmd := exec.Command("xmllint", "--noout", "--schema", "../../../docs/records.xsd", "-")
		cmd.Stdin = strings.NewReader(document)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, good := range []string{rewrite(t, "csv", awkward, "xml"), rewrite(t, "csv", "", "xml"), foreign} {
		if out, err := validate(good); err != nil {
			t.Errorf("%v: %s\n%s", err, out, good)
		}
	}
	for _, bad := range []string{`<value name="c"/>`, `<value name="a"/><value name="a"/>`, `<value name="a" encoding="hex"/>`, `<a/>`} {
		if out, _ := validate(head + "<record>" + bad + "</record></records>"); !strings.Contains(out, "fails to validate") {
			t.Errorf("%s: %s", bad, out)
		}
	}
}
