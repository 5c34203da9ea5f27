package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"dxp/internal/convert/rows"
	"dxp/internal/convert/rowstest"
)

func TestTextsAndListsAreLimited(t *testing.T) {
	half := strings.Repeat("x", 1<<19)
	for limit, c := range map[string]struct{ names, texts string }{
		"64 MiB": {texts: strings.Repeat("<si><t>"+half+"</t></si>", maxShared>>19)},
		"32 MiB": {names: strings.Repeat("<name>"+half+"</name>", 65)},
	} {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		for name, content := range map[string]string{
			"_rels/.rels":         `<Relationships><Relationship Id="1" Type="x/officeDocument" Target="book.xml"/></Relationships>`,
			"book.xml":            `<workbook xmlns:r="r">` + c.names + `<sheets><sheet name="a" r:id="1"/></sheets></workbook>`,
			"_rels/book.xml.rels": `<Relationships><Relationship Id="1" Type="x/worksheet" Target="sheet.xml"/><Relationship Id="2" Type="x/sharedStrings" Target="texts.xml"/></Relationships>`,
			"sheet.xml":           `<worksheet><sheetData><row><c t="s"><v>0</v></c></row></sheetData></worksheet>`,
			"texts.xml":           "<sst>" + c.texts + "</sst>",
		} {
			w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(w, content) // into memory
		}
		_ = archive.Close()
		if got := rowstest.Read(t, Sheet, rows.Spec{}, &rows.File{Reader: bytes.NewReader(file.Bytes())}); !strings.Contains(fmt.Sprint(got), "limit of "+limit) {
			t.Errorf("past %s: got %.200q", limit, got)
		}
	}
}
