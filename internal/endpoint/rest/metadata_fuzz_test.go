package rest

import (
	"encoding/base64"
	"strings"
	"testing"
)

func FuzzUploadMetadata(f *testing.F) {
	f.Add("filename YS5jc3Y=, empty,filetype dGV4dA==")
	f.Fuzz(func(t *testing.T, header string) {
		values, err := readMetadata(header)
		if err != nil {
			return
		}
		var pairs []string
		for key, value := range values {
			pairs = append(pairs, key+" "+base64.StdEncoding.EncodeToString([]byte(value)))
		}
		if again, err := readMetadata(strings.Join(pairs, ",")); err != nil || len(again) > len(values) {
			t.Errorf("%q came back as %q: %v", values, again, err)
		}
	})
}
