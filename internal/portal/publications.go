package portal

import (
	"slices"

	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/supervise"
	"dxp/message"
)

func publicationRoutes() []route {
	return []route{
		{"GET /publications", view, listPublications},
		{"GET /publications/new", administer, showNewPublication},
		{"POST /publications/new", administer, addPublication},
		{"POST /publications/run", operate, runPublication},
	}
}

// publicationRow has no setting that could hold a secret. One that runs on a gateway has no Targets.
type publicationRow struct {
	Name, From, Schedule, Zone string
	Targets                    []targetRow
}

type targetRow struct {
	supervise.Transfer
	Backlog exchange.QueueStatus
}

func listPublications(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	status, err := v.session.Status()
	if err != nil {
		return err
	}
	queues, targets := map[string]exchange.QueueStatus{}, map[string][]targetRow{}
	for _, q := range status.Queues {
		queues[q.Name] = q
	}
	for _, t := range v.Publications.Status() {
		if t.Kind == "publication" {
			targets[t.Name] = append(targets[t.Name], targetRow{t, queues[t.Queue]})
		}
	}
	var rows []publicationRow
	for _, name := range sortedNames(doc.Publications) {
		p := doc.Publications[name]
		rows = append(rows, publicationRow{name, p.From, p.Schedule, p.Zone, targets[name]})
	}
	return v.show("publications", filtered(v, rows, func(row publicationRow) string { return row.Name }))
}

func showNewPublication(v *visit) error {
	doc, _, err := v.document()
	if err != nil {
		return err
	}
	return v.show("publication-new", slices.DeleteFunc(destinationsOf(doc), func(d message.Destination) bool { return d.Kind == message.Type }))
}

func addPublication(v *visit) error {
	p := config.Publication{
		From: v.Value("from"), To: v.lines("to"), Schedule: v.Value("schedule"), Mail: config.Mail{Server: v.Value("mail_server"), From: v.Value("mail_from")},
	}
	if p.Schedule != "" {
		p.Zone = v.Value("zone")
	}
	if err := v.edit(config.Edit{Section: "publications", Name: v.Value("name"), Value: p, New: true}); err != nil {
		return v.again(err, showNewPublication)
	}
	return v.done("/publications", v.t("%s has been added.", v.Value("name")))
}

func runPublication(v *visit) error {
	count, err := v.Publications.Run(v.ctx, v.session, v.Value("name"))
	if err != nil {
		return v.again(err, listPublications)
	}
	return v.done("/publications", v.t("%s message[s] handed to the targets.", count))
}
