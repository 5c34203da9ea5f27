package portal

import (
	"cmp"
	"slices"

	"dxp/internal/alert"
	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
	"dxp/internal/overview"
)

func overviewRoutes() []route { return []route{{"GET /{$}", view, showOverview}} }

type overviewPage struct {
	overview.Report
	Standings     []board.Standing
	Reported      board.Tally
	Hour          monitor.Point
	Waiting, Dead int
	Deepest       []overview.Queue
	Alerts        alert.Listing
	Star          star
	Charts        []chart
	Steps         []firstStep
}

// firstStep is something that a new node still needs.
type firstStep struct {
	Title, Text, Link string
	Done              bool
}

func showOverview(v *visit) (err error) {
	const queuesShown, alertsShown = 5, 5
	var page overviewPage
	if page.Report, err = v.Report(v.session); err != nil {
		return err
	}
	if page.Standings, err = v.Monitor.Standings(v.ctx); err != nil {
		v.Problem = err.Error() // the rest is still worth showing
	}
	if page.Alerts, err = v.alerts(alert.Query{Limit: alertsShown}); err != nil {
		return err
	}
	for _, s := range page.Standings {
		page.Reported = sum(page.Reported, s.Tally)
	}
	for _, p := range v.Monitor.Throughput(monitor.Chart{}) {
		page.Hour.In, page.Hour.InBytes = page.Hour.In+p.In, page.Hour.InBytes+p.InBytes
	}
	for _, q := range page.Queues {
		if page.Waiting, page.Dead = page.Waiting+q.Messages, page.Dead+q.Dead; q.Messages > 0 {
			page.Deepest = append(page.Deepest, q)
		}
	}
	slices.SortStableFunc(page.Deepest, func(a, b overview.Queue) int { return cmp.Compare(b.Messages, a.Messages) })
	page.Deepest = page.Deepest[:min(len(page.Deepest), queuesShown)]
	page.Star, page.Charts, page.Steps = v.drawStar(page.Report, page.Standings), v.charts(""), v.firstSteps()
	return v.show("overview", page)
}

func sum(a, b board.Tally) board.Tally {
	return board.Tally{OnTime: a.OnTime + b.OnTime, Late: a.Late + b.Late, Missing: a.Missing + b.Missing}
}

// firstSteps returns none once there is somebody to send, and somewhere to send to.
func (v *visit) firstSteps() []firstStep {
	doc, _ := v.Exchange.Config()
	destinations := len(doc.Queues)+len(doc.Topics)+len(doc.Types) > 0
	if destinations && len(doc.Apps) > 0 || v.Exchange.Gateway != "" {
		return nil
	}
	return []firstStep{
		{v.t("Add a queue"), v.t("It keeps files and messages until they are taken."), "/queues/new", destinations},
		{v.t("Add a station"), v.t("It gets a profile with which its agent sends."), "/apps/new", len(doc.Apps) > 0},
		{v.t("Add a load"), v.t("It turns the queue's files into rows of a table."), "/loads/new", len(doc.Loads) > 0},
	}
}
