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

func TestSharedTextsAreLimited(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"_rels/.rels":         `<Relationships><Relationship Id="1" Type="x/officeDocument" Target="book.xml"/></Relationships>`,
		"book.xml":            `<workbook xmlns:r="r"><sheets><sheet name="a" r:id="1"/></sheets></workbook>`,
		"_rels/book.xml.rels": `<Relationships><Relationship Id="1" Type="x/worksheet" Target="sheet.xml"/><Relationship Id="2" Type="x/sharedStrings" Target="texts.xml"/></Relationships>`,
		"sheet.xml":           `<worksheet><sheetData><row><c t="s"><v>0</v></c></row></sheetData></worksheet>`,
		"texts.xml":           "<sst>" + strings.Repeat("<si><t>"+strings.Repeat("x", 1<<19)+"</t></si>", maxShared>>19) + "</sst>",
	} {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(w, content) // into memory
	}
	_ = archive.Close()
	if got := rowstest.Read(t, Sheet, rows.Spec{}, &rows.File{Reader: bytes.NewReader(file.Bytes())}); !strings.Contains(fmt.Sprint(got), "limit of 64 MiB") {
		t.Errorf("got %.200q", got)
	}
}
