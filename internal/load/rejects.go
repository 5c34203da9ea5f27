package load

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"dxp/fault"
	"dxp/internal/convert"
	"dxp/internal/load/db"
	"dxp/message"
)

// defaultRejectLimit keeps a listing small unless its caller asks for more.
const defaultRejectLimit = 1000

var rejectsLayout = layout{
	name: "dxp_rejects",
	columns: slices.Concat(
		columnsOf(convert.Int, fileColumn),
		columnsOf(convert.Text, "load_name", "name"),
		columnsOf(convert.Int, "line"),
		columnsOf(convert.Text, "text", "reason"),
	),
	index: "dxp_file, line",
}

// Reject is a row that was set aside.
type Reject struct {
	Load     string
	File     message.ID
	Name     string // of the file
	Sender   string
	Accepted time.Time
	Line     int64
	Text     string // as it was written
	Reason   string
}

// RejectFilter chooses rejects. A zero field allows any.
type RejectFilter struct {
	Load   string
	Queue  string
	Sender string
	File   message.ID
	// Name is a file's whole name, or the part after its last slash.
	Name string
	// Reason is some text that the reason holds, in any letter case.
	Reason string
	// Since and Until bound the file's accepted time. Since is included, and Until is not.
	Since, Until time.Time
	Limit        int // 1,000 if zero
}

func errNoLoad(name string) error {
	return fault.New(fault.NotFound, "there is no load %q: dxp status lists the loads", name)
}

// Rejects reads rejected rows from the loads' databases: the newest file first, and by line within it.
func (m *Manager) Rejects(ctx context.Context, filter RejectFilter) (all []Reject, err error) {
	if filter.Limit <= 0 {
		filter.Limit = defaultRejectLimit
	}
	err = m.eachReject(ctx, filter, func(r Reject) { all = append(all, r) })
	slices.SortStableFunc(all, func(a, b Reject) int { return cmp.Compare(b.Accepted.UnixMicro(), a.Accepted.UnixMicro()) })
	return all[:min(len(all), filter.Limit)], err
}

// ExportRejects visits every row that filter allows, whatever its Limit: load by load, the oldest
// file first, and by line within it. A row that was rejected several times over is visited once.
func (m *Manager) ExportRejects(ctx context.Context, filter RejectFilter, visit func(Reject) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failed error
	var previous Reject
	filter.Limit = 0
	err := m.eachReject(ctx, filter, func(r Reject) {
		previous.Reason = r.Reason
		if failed == nil && r != previous {
			if failed = visit(r); failed != nil {
				stop()
			}
		}
		previous = r
	})
	return cmp.Or(failed, err)
}

func (m *Manager) eachReject(ctx context.Context, filter RejectFilter, visit func(Reject)) error {
	doc, _ := m.exchange.Config()
	if _, found := doc.Loads[filter.Load]; !found && filter.Load != "" {
		return errNoLoad(filter.Load)
	}
	queue := strings.TrimPrefix(filter.Queue, "queue/")
	for _, name := range slices.Sorted(maps.Keys(doc.Loads)) {
		if (filter.Load != "" && filter.Load != name) || (queue != "" && queue != doc.Loads[name].Queue) {
			continue
		}
		if err := readRejects(ctx, planFor(doc, name), filter, visit); err != nil {
			return fault.New(fault.Unavailable, "the rejects of load %s cannot be read now: %v", name, err)
		}
	}
	return nil
}

// readRejects has a connection of its own, since the load's may be in a long transaction.
func readRejects(ctx context.Context, p plan, filter RejectFilter, visit func(Reject)) error {
	conn, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if table, err := conn.Describe(ctx, rejectsLayout.name); table == nil {
		return err
	}
	where, args := filter.where(conn, p.name)
	order := "r.dxp_file, r.line"
	if filter.Limit > 0 {
		order = "r.dxp_file DESC, r.line " + conn.Limit(filter.Limit)
	}
	r := Reject{Load: p.name}
	var stamp int64
	var id string
	return conn.Query(ctx, `
		SELECT r.dxp_file, coalesce(f.message_id, ''), r.name, coalesce(f.sender, ''), r.line, r.text, r.reason
		FROM dxp_rejects r LEFT JOIN dxp_files f ON f.dxp_file = r.dxp_file WHERE `+where+" ORDER BY "+order,
		args, []any{&stamp, &id, &r.Name, &r.Sender, &r.Line, &r.Text, &r.Reason}, func() {
			r.File, _ = message.ParseID(id) // zero if the ledger's row has been deleted
			r.Accepted = time.UnixMicro(stamp / stampsPerMicrosecond).UTC()
			visit(r)
		})
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "[", "![")

func (filter RejectFilter) where(d db.Dialect, load string) (where string, args []any) {
	parameter := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args))
	}
	where = "r.load_name = " + parameter(load)
	if !filter.File.IsZero() {
		where += " AND f.message_id = " + parameter(filter.File.String())
	}
	if filter.Sender != "" {
		where += " AND f.sender = " + parameter(convert.Storable(filter.Sender))
	}
	if name := convert.Storable(filter.Name); name != "" {
		where += fmt.Sprintf(" AND (r.name = %s OR %s = %s)", parameter(name), d.Tail("r.name", "/"+name), parameter("/"+name))
	}
	if reason := convert.Storable(filter.Reason); reason != "" {
		where += " AND lower(r.reason) LIKE lower(" + parameter("%"+likeEscaper.Replace(reason)+"%") + ") ESCAPE '!'"
	}
	if !filter.Since.IsZero() {
		where += " AND r.dxp_file >= " + parameter(firstStampAt(filter.Since))
	}
	if !filter.Until.IsZero() {
		where += " AND r.dxp_file < " + parameter(firstStampAt(filter.Until))
	}
	return where, args
}

func firstStampAt(t time.Time) int64 {
	return min(max(t.UnixMicro(), 0), math.MaxInt64/stampsPerMicrosecond) * stampsPerMicrosecond
}

// setAside counts rejects and writes them to the rejects table.
func (s *session) setAside(ctx context.Context, rejects []reject) error {
	return s.conn.Copy(ctx, s.rejects, mapped(rejects, func(r reject) []convert.Value {
		if r.member != "" && !strings.HasPrefix(r.reason, r.member+": ") { // the converter has named it in its own
			r.reason = r.member + ": " + r.reason
		}
		r.file.noteReject(r.line, r.reason)
		return []convert.Value{
			number(r.file.stamp), text(s.name), text(convert.Storable(r.file.about.Name)),
			number(r.line), text(convert.Storable(r.text)), text(convert.Storable(r.reason)),
		}
	}))
}
