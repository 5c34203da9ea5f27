package portal

import (
	"net/http"

	"dxp/internal/config"
)

func backupRoutes() []route {
	return []route{
		{"GET /backups", view, listBackups},
		{"POST /backups/new", administer, addBackup},
		{"POST /backups/run", operate, runBackup},
		{"POST /backups/download", administer, downloadBackup},
	}
}

func listBackups(v *visit) error { return v.show("backups", v.Backups.Status()) }

func addBackup(v *visit) error {
	edit := config.Edit{Section: "backups", Name: v.Value("name"), Value: asYAML(v.settings("path", "schedule", "zone", "copies")), New: true}
	if err := v.edit(edit); err != nil {
		return v.again(err, listBackups)
	}
	return v.done("/backups", v.t("%s has been added.", edit.Name))
}

func runBackup(v *visit) error {
	if err := v.Backups.Run(v.ctx, v.session, v.Value("name")); err != nil {
		return v.again(err, listBackups)
	}
	return v.done("/backups", v.t("The backup is written."))
}

func downloadBackup(v *visit) error {
	out := &attachment{visit: v, name: v.Exchange.Name() + v.Exchange.Now().UTC().Format("-20060102T150405Z") + ".dxp-backup"}
	return out.end(v.Backup.Give(v.ctx, v.session, out))
}

// attachment is a download that begins with its first bytes, so that a refusal can still be a page.
type attachment struct {
	visit *visit
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.visit.download(a.name, "application/octet-stream")
		a.begun = true
	}
	return a.visit.w.Write(p)
}

// end breaks the connection after a failure, or the browser would save a part as if it were all.
func (a *attachment) end(err error) error {
	if err != nil && a.begun {
		a.visit.Log.Warn("a download has broken off", "file", a.name, "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}
