//go:build peers

package suggest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/internal/convert/suggest"
	"dxp/test/stations"
)

func TestEveryStationFileGetsAFormatThatReadsIt(t *testing.T) {
	dir := filepath.Join("../../..", stations.Data)
	text, err := os.ReadFile(filepath.Join(dir, "facts.json"))
	must(t, err)
	var facts struct {
		Files map[string]struct{ Records int }
	}
	must(t, json.Unmarshal(text, &facts))
	files, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	must(t, err)
	for _, file := range files {
		family, name := filepath.Base(filepath.Dir(file)), filepath.Base(file)
		t.Run(family+"/"+name, func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(file)
			must(t, err)
			s, err := draft(t, name, string(content), suggest.Options{})
			must(t, err)
			count := len(records(t, s, name, string(content)))
			if s.Rejects > 0 || strings.Contains(s.YAML, "catalogue") != (family == "binary") {
				t.Errorf("%d rejects with\n%s", s.Rejects, s.YAML)
			}
			// A line of GHCN-Daily is a month of records.
			if want := facts.Files[family+"/"+name].Records; family != "binary" && family != "ghcn-daily" && count != want {
				t.Errorf("%d records, want %d", count, want)
			}
		})
	}
}
