package load

import (
	"cmp"
	"errors"
	"strings"
)

// State says what a load is doing.
type State string

// The states of a load.
const (
	Starting State = "starting" // its table may not exist yet
	Idle     State = "idle"
	Loading  State = "loading"
	Waiting  State = "waiting" // for what Status.Error says; it goes on by itself
)

// Status describes a load. Its numbers are the ledger's, for the load's whole life in its database.
// They are zero until the database has been reached.
type Status struct {
	Name, Queue, Table string
	State              State
	// Error is why the load is waiting. It holds no secret.
	Error string
	Files int64
	// Rows counts the rows that were inserted or replaced.
	Rows int64
	Counts
}

func (l *loader) status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := Status{
		Name: l.name, Queue: l.Queue, Table: l.Table, State: l.state, Error: cmp.Or(l.trouble[:]...),
		Files: l.totals.files, Rows: l.totals.Inserted + l.totals.Replaced, Counts: l.totals.Counts,
	}
	if s.Error != "" {
		s.State = Waiting
	}
	return s
}

func (l *loader) show(state State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
}

func (l *loader) showTotals(t totals) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals = t
}

// noteTrouble logs only a change, so that a long outage is a few lines.
func (l *loader) noteTrouble(kind int, err error) {
	var trouble string
	if err != nil {
		trouble = strings.Join(strings.Fields(err.Error()), " ") // a driver's may have several lines
		if (kind == forDatabase || kind == forReload) && !errors.Is(err, errCannotRead) {
			trouble = "database " + l.Database + ": " + trouble
		}
	}
	l.mu.Lock()
	before := l.trouble[kind]
	l.trouble[kind] = trouble
	l.mu.Unlock()
	switch trouble {
	case before:
	case "":
		l.log.Info("the load goes on")
	default:
		l.log.Warn("the load is waiting, and will go on by itself once this is mended", "error", trouble)
	}
}
