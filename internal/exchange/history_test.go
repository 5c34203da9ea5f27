package exchange

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/config"
)

const editedFile = `
queues: {a: {max_messages: 5}, b: {}}
databases: {main: "postgres://u:hunter2@db/x"}
apps: {erp: {send: [a, "made*"], create: ["queue/made*"]}}
`

func (f *fixture) edit(options EditOptions, edits ...config.Edit) error {
	_, err := f.Edit(options, edits...)
	return err
}

func (f *fixture) exported() string {
	text, err := f.Export()
	f.must(err)
	return string(text)
}

func (f *fixture) versions() []Version {
	versions, err := f.History()
	f.must(err)
	return versions
}

func TestAStartWithTheFileUndoesNoEdit(t *testing.T) {
	f := start(t, editedFile)
	original := f.exported()
	for _, change := range []func() ([]config.Difference, error){
		func() ([]config.Difference, error) {
			return f.Edit(EditOptions{}, config.Edit{Section: "queues", Name: "b"}, config.Edit{Section: "queues", Name: "a", Value: config.Queue{}},
				config.Edit{Section: "apps", Name: "001", Value: config.YAML("send: [a]")})
		},
		func() ([]config.Difference, error) { return f.Replace(EditOptions{}, []byte("topics: {t: {}}")) },
		func() ([]config.Difference, error) { return f.RollBack(EditOptions{}, 2) },
	} {
		_, err := change()
		f.must(err)
		edited := f.exported()
		f.restart()
		f.must(f.apply(editedFile, ApplyOptions{}))
		f.equal([]bool{f.exported() == edited, edited == original}, []bool{true, false})
	}
	_, err := f.RollBack(EditOptions{}, 1)
	f.must(err)
	doc, version, _ := f.Configuration()
	f.equal([]any{f.exported(), version, doc.Databases["main"]}, []any{original, 5, "postgres://u:hunter2@db/x"})
	v := f.versions()[0]
	f.equal([]any{v.Who, v.How, v.Source, v.Summary(2)}, "[admin rollback 1 change queues/a, add queues/b, and 1 more]")
}

func TestEditsAreCheckedAsAWhole(t *testing.T) {
	f := start(t, editedFile)
	f.send("b", "kept")
	add := config.Edit{Section: "queues", Name: "c", Value: config.Queue{}}
	for want, edit := range map[string]config.Edit{
		`apps.erp.send.0: unknown queue "a"`:         {Section: "queues", Name: "a"},
		"still holds 1 messages":                     {Section: "queues", Name: "b"},
		`has an entry "a" already`:                   {Section: "queues", Name: "a", Value: config.Queue{}, New: true},
		`no entry "z"`:                               {Section: "queues", Name: "z"},
		`no section "queue"`:                         {Section: "queue", Name: "a"},
		`line 2: apps.x.reads: unknown key`:          {Section: "apps", Name: "x", Value: config.YAML("send: a\nreads: a")},
		"line 1: this is not valid YAML":             {Section: "apps", Name: "x", Value: config.YAML("send: [a")},
		"queues.x/y: the name \"x/y\" cannot hold /": {Section: "queues", Name: "x/y", Value: config.Queue{}},
	} {
		if err := f.edit(EditOptions{}, add, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	f.must(f.edit(EditOptions{DryRun: true}, add))
	_, err := f.Replace(EditOptions{}, []byte("# nothing"))
	f.refused(err, fault.Invalid)
	f.equal(len(f.versions()), 1)

	f.must(f.edit(EditOptions{}, config.Edit{Section: "databases", Name: "near", Value: "sqlite:near.db"}))
	doc, _, _ := f.Configuration()
	f.equal(doc.Databases["near"], "sqlite:"+filepath.Join(f.options.Dir, "..", "near.db"))
}

func TestAnEditorsBaseMustStillHold(t *testing.T) {
	f := start(t, editedFile)
	stale := EditOptions{Base: new(1)}
	f.must(f.edit(stale, config.Edit{Section: "queues", Name: "a", Value: config.Queue{MaxMessages: 6}}))
	f.refused(f.edit(stale, config.Edit{Section: "queues", Name: "a", Value: config.Queue{MaxMessages: 7}}), fault.Conflict)
	f.must(f.edit(stale, config.Edit{Section: "queues", Name: "b", Value: config.Queue{MaxMessages: 7}}))
	_, err := f.Replace(stale, []byte(editedFile))
	f.refused(err, fault.Conflict)
	_, err = f.RollBack(stale, 1)
	f.refused(err, fault.Conflict)
}

func TestDifferencesAndTheAuditLogShowNoSecret(t *testing.T) {
	f := start(t, editedFile)
	doc, _, _ := f.Configuration()
	f.must(f.edit(EditOptions{}, config.Edit{Section: "databases", Name: "main", Value: doc.Entry("databases", "main")}))
	f.equal(len(f.versions()), 1) // the hidden password was put back
	f.must(f.edit(EditOptions{}, config.Edit{Section: "databases", Name: "main", Value: "postgres://u:hunter3@db/x"},
		config.Edit{Section: "queues", Name: "a", Value: config.Queue{MaxMessages: 6}}))
	f.refused(f.edit(EditOptions{}, config.Edit{Section: "queues", Name: "a", Value: config.YAML("max_messages: hunter4")}), fault.Invalid)
	last, err := f.Diff(nil, nil)
	f.must(err)
	f.equal(last[0].Lines, []string{"-  a: {max_messages: 5}", "+  a: {max_messages: 6}"})
	f.equal([]any{last[1].Change, len(last[1].Lines)}, "[{change databases main} 1]")
	all, err := f.Diff(new(0), new(1))
	f.must(err)
	shown := fmt.Sprint(last, all)
	f.must(f.SearchAudit(f.ctx, audit.Filter{}, func(e audit.Entry) error {
		shown += string(e.Line())
		return nil
	}))
	f.equal([]any{len(all), strings.Contains(shown, "hunter"), strings.Contains(shown, "version: 2; changes: change queues/a")}, "[4 false true]")
}

func TestTheHistoryIsBounded(t *testing.T) {
	f := start(t, editedFile)
	for i := range 5 {
		f.must(f.x.As("erp").CheckSend(fmt.Sprint("made", i)))
	}
	versions := f.versions()
	f.equal([]any{len(versions), versions[0].Number, versions[0].Who}, "[2 6 erp]")
	for i := range maxVersions {
		f.must(f.edit(EditOptions{}, config.Edit{Section: "queues", Name: "a", Value: config.Queue{MaxMessages: 10 + i}}))
	}
	f.equal([]any{len(f.versions()), f.x.setting(versionKey(6)) == nil}, []any{maxVersions, true})
	_, err := f.RollBack(EditOptions{}, 1)
	f.refused(err, fault.NotFound)
}
