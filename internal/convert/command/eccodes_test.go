//go:build peers && unix

package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/convert/command"
	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
	"dxp/test/stations"
)

func TestTheManualsScriptDecodesBUFR(t *testing.T) {
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join("../../..", filepath.Join(path...)))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, script, _ := strings.Cut(read("docs/readers.md"), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	f := rowstest.File(read(stations.Data, "binary/A_ISIN21DAMM210900_C_EDZW_20220321091203_12391691.bufr4"))
	f.Commands = t.TempDir()
	if err := os.WriteFile(filepath.Join(f.Commands, "bufr-to-jsonl"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	spec := rows.Spec{Command: []string{"bufr-to-jsonl", "{}"}, Wanted: []string{"stationOrSiteName", "year", "month", "day", "hour", "airTemperature"}}
	got := rowstest.Read(t, command.Output, spec, f)
	if len(got) != 18 || !strings.HasPrefix(got[0], "1: Jijel Achouat|2022|3|21|9|2") {
		t.Errorf("got %q", got)
	}
}
