package portal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/internal/load"
	"dxp/message"
)

const (
	// maxDeadListed bounds how deep the pages go, since each reads all those before it.
	maxDeadListed = 1000
	maxRejects    = 300
	// rejectsTime keeps a database that does not answer from hanging the page.
	rejectsTime = 5 * time.Second
	// maxItems is how many things a confirmation names.
	maxItems = 20
)

func failureRoutes() []route {
	return []route{
		{"GET /failures", view, listDead},
		{"POST /failures/retry", operate, retryDead},
		{"POST /failures/drop", operate, dropDead},
		{"GET /failures/rows", view, listRejects},
		{"POST /failures/reload", operate, reloadFiles},
	}
}

// deadQueues returns the queues that have dead letters, and how many the query's queue has, or all.
func (v *visit) deadQueues() (queues []exchange.QueueStatus, total int, err error) {
	status, err := v.session.Status()
	for _, q := range status.Queues {
		if q.Dead > 0 {
			queues = append(queues, q)
		}
		if cmp.Or(v.Value("queue"), q.Name) == q.Name {
			total += q.Dead
		}
	}
	return queues, total, err
}

func listDead(v *visit) error {
	queues, total, err := v.deadQueues()
	if err != nil {
		return err
	}
	pages := v.pager(min(total, maxDeadListed))
	letters, err := v.session.DeadLetters(v.ctx, exchange.DeadFilter{Queue: v.Value("queue"), Limit: pages.From - 1 + pageSize})
	if err != nil {
		return err
	}
	pages.Total = total
	return v.show("dead", map[string]any{"Queues": queues, "Total": total, "Pager": pages, "Letters": letters[min(pages.From-1, len(letters)):]})
}

// ticked reads boxes whose values are a message's id, a space and a name, and groups them by the name.
func (v *visit) ticked(field string) (map[string][]message.ID, error) {
	groups := map[string][]message.ID{}
	for _, value := range v.r.PostForm[field] {
		text, name, _ := strings.Cut(value, " ")
		id, err := message.ParseID(text)
		if err != nil {
			return nil, fault.New(fault.Invalid, "%v", err)
		}
		groups[name] = append(groups[name], id)
	}
	if len(groups) == 0 {
		return nil, fault.New(fault.Invalid, "%s", v.t("Tick at least one first."))
	}
	return groups, nil
}

// chosenDead returns the ticked dead letters, or all that the page's filter allows.
func (v *visit) chosenDead() (filters []exchange.DeadFilter, err error) {
	if v.Value("all") == "yes" {
		return []exchange.DeadFilter{{Queue: v.Value("queue")}}, nil
	}
	groups, err := v.ticked("letter")
	for _, queue := range slices.Sorted(maps.Keys(groups)) {
		filters = append(filters, exchange.DeadFilter{Queue: queue, IDs: groups[queue]})
	}
	return filters, err
}

func (v *visit) changeDead(change func(exchange.DeadFilter) (int, error), notice phrase) error {
	filters, err := v.chosenDead()
	total := 0
	for i := 0; i < len(filters) && err == nil; i++ {
		var n int
		n, err = change(filters[i])
		total += n
	}
	if err != nil {
		return v.again(err, listDead)
	}
	return v.done(address("/failures", "queue", v.Value("queue")), v.say(notice, total))
}

func retryDead(v *visit) error {
	return v.changeDead(v.session.RetryDead, phrase("%s message[s] sent round again."))
}

func dropDead(v *visit) error {
	if v.confirmed() {
		return v.changeDead(v.session.DropDead, phrase("%s message[s] removed."))
	}
	filters, err := v.chosenDead()
	if err != nil {
		return v.again(err, listDead)
	}
	question, total := confirmation{Back: address("/failures", "queue", v.Value("queue"))}, len(v.r.PostForm["letter"])
	if v.Value("all") == "yes" {
		if _, total, err = v.deadQueues(); err != nil {
			return err
		}
	}
	for _, filter := range filters {
		filter.Limit = maxItems
		letters, err := v.session.DeadLetters(v.ctx, filter)
		if err != nil {
			return v.again(err, listDead)
		}
		for _, l := range letters[:min(len(letters), maxItems-len(question.Items))] {
			question.Items = append(question.Items, l.Queue+": "+nameOf(l.Message))
		}
	}
	if more := total - len(question.Items); more > 0 {
		question.Items = append(question.Items, v.t("and %s more", more))
	}
	question.Title, question.Button = v.t("Remove %s dead letter[s]?", total), v.t("Remove %s message[s]", total)
	question.Text = v.t("These go for good, with their bodies, and cannot be retried afterwards:")
	return v.confirm(question)
}

func nameOf(m message.Message) string {
	if m.File != nil {
		return printable(m.File.Name)
	}
	return m.ID.String()
}

// rejectedFile is a file, with the first of its rejected rows.
type rejectedFile struct {
	load.Reject
	Format string
	Rows   []load.Reject
	More   int
}

func listRejects(v *visit) error {
	const rowsShown = 5
	ctx, cancel := context.WithTimeout(v.ctx, rejectsTime)
	defer cancel()
	doc, _ := v.Exchange.Config()
	filter := load.RejectFilter{Load: v.Value("load"), Sender: v.Value("sender"), Name: v.Value("name"), Reason: v.Value("reason"), Limit: maxRejects}
	rows, err := v.Loads.As(v.session).Rejects(ctx, filter)
	if err != nil && v.Problem == "" {
		v.Problem = err.Error() // the other databases' rows are still worth showing
	}
	var rejected []rejectedFile
	for _, row := range rows {
		if n := len(rejected); n == 0 || rejected[n-1].File != row.File || rejected[n-1].Load != row.Load {
			rejected = append(rejected, rejectedFile{Reject: row, Format: doc.Loads[row.Load].Format})
		}
		if file := &rejected[len(rejected)-1]; len(file.Rows) < rowsShown {
			file.Rows = append(file.Rows, row)
		} else {
			file.More++
		}
	}
	return v.show("rejects", map[string]any{
		"Loads": slices.Sorted(maps.Keys(doc.Loads)), "Files": rejected, "Cut": len(rows) == maxRejects, "Filtered": filter != load.RejectFilter{Limit: maxRejects},
	})
}

// reloadFiles first tries it without effect, to say what would happen.
func reloadFiles(v *visit) error {
	groups, err := v.ticked("file")
	if err != nil {
		return v.again(err, listRejects)
	}
	var sum load.ReloadReport
	var failures []string
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		for _, id := range groups[name] {
			reports, err := v.Loads.As(v.session).Reload(v.ctx, load.ReloadRequest{Load: name, File: id, DryRun: !v.confirmed()})
			if err != nil {
				return v.again(err, listRejects)
			}
			for _, r := range reports {
				sum.Files, sum.Removed, sum.RejectedBefore = sum.Files+r.Files, sum.Removed+r.Removed, sum.RejectedBefore+r.RejectedBefore
				sum.Inserted, sum.Rejected = sum.Inserted+r.Inserted+r.Replaced, sum.Rejected+r.Rejected
				for _, f := range r.Failures {
					failures = append(failures, f.Name+": "+f.Reason)
				}
			}
		}
	}
	if !v.confirmed() {
		return v.confirm(confirmation{
			Title: v.t("Load %s file[s] again?", sum.Files), Button: v.t("Load again"), Back: "/failures/rows",
			Text: v.t("The files are read with the format as it is now. A trial has given this:"),
			Items: append([]string{
				v.t("%s row[s] of the earlier run [is/are] removed.", sum.Removed), v.t("%s row[s] [is/are] loaded.", sum.Inserted),
				v.t("%s row[s] [is/are] rejected, in place of %s.", sum.Rejected, sum.RejectedBefore),
			}, failures[:min(len(failures), maxItems)]...),
		})
	} else if len(failures) > 0 {
		return v.again(fault.New(fault.Conflict, "%s", strings.Join(failures[:min(len(failures), maxItems)], "\n")), listRejects)
	}
	return v.done("/failures/rows", v.t("%s row[s] loaded, and %s rejected.", sum.Inserted, sum.Rejected))
}
