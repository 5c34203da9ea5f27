package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dxp/internal/adapter/database"
	"dxp/internal/adapter/mapper"
	"dxp/internal/exchange"
	"dxp/internal/wait"
	"dxp/message"
)

const (
	defaultEvery = 10 * time.Second
	// A page ends with the row that reaches either limit.
	pageRows  = 1000
	pageBytes = 1 << 20
	// queryTimeout ends a query that a lock or a dead connection holds up.
	queryTimeout = 5 * time.Minute
	// writerPause is the time between looks at the transactions that are waited for, and
	// writerPatience how long that may take before it is reported.
	writerPause    = 50 * time.Millisecond
	writerPatience = 2 * time.Second
)

var errPageFull = errors.New("the page is full")

// poller is one running poll.
//
// It notes the highest cursor that it can see, waits for every transaction that is open at that
// moment, and then sends the rows up to that cursor. A later transaction takes a higher cursor or
// an equal one, and its position covers both.
type poller struct {
	pollPlan
	*reporter
	x       *exchange.Exchange
	session *exchange.Session

	conn database.Conn
}

func (p *poller) run(ctx context.Context) error {
	if p.database.err != nil {
		return p.database.err
	}
	defer p.disconnect()
	for {
		if err := p.round(ctx); err != nil {
			return err
		}
		if p.noteDone(0); !p.conn.Reusable() {
			p.disconnect()
		}
		if !wait.Pause(ctx, cmp.Or(time.Duration(p.Every), defaultEvery)) {
			return ctx.Err()
		}
	}
}

func (p *poller) disconnect() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}

func (p *poller) query(ctx context.Context, sql string, params []any, each func(database.Row) error) error {
	return inTime(ctx, func(ctx context.Context) (err error) {
		if p.conn == nil {
			if p.conn, err = database.Open(ctx, p.database.url); err != nil {
				return err
			}
		}
		_, err = p.conn.Run(ctx, sql, params, each)
		return err
	})
}

func inTime(ctx context.Context, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("the database did not answer within %v", queryTimeout))
	defer cancel()
	if err := ask(ctx); err != nil {
		return why(ctx, err)
	}
	return nil
}

func (p *poller) dialect() database.Dialect { return database.DialectOf(p.database.url) }

// source returns the table or the query under the name s, and its cursor. A name with a qualifier
// is one that SQLite never takes for a string.
func (p *poller) source() (from, cursor string) {
	quote := p.dialect().Quote
	from = "(" + strings.TrimRight(p.Query, "; \t\r\n") + "\n)"
	if schema, table, qualified := strings.Cut(p.Table, "."); qualified {
		from = quote(schema) + "." + quote(table)
	} else if p.Table != "" {
		from = quote(p.Table)
	}
	return from + " s", "s." + quote(p.Cursor)
}

// positionName includes the cursor, as a position says nothing about another column.
func (p *poller) positionName() string { return "poll:" + p.name + ":" + p.Cursor }

func (p *poller) round(ctx context.Context) error {
	at, err := readPosition(p.x.Stored(p.positionName()))
	if err != nil {
		return err
	}
	from, cursor := p.source()
	var highest any
	err = p.query(ctx, fmt.Sprintf("SELECT %[2]s FROM %[1]s WHERE %[2]s IS NOT NULL ORDER BY %[2]s DESC %[3]s", from, cursor, p.dialect().Limit(1)), nil, func(row database.Row) error {
		highest = row.Values[0]
		return nil
	})
	if err != nil || highest == nil {
		return err
	}
	if len(p.conn.Writers()) > 0 {
		if next, err := p.readPage(ctx, at, highest, 1); err != nil || len(next.messages) == 0 {
			return err
		}
		if err := p.awaitWriters(ctx); err != nil {
			return err
		}
	}
	for {
		page, err := p.readPage(ctx, at, highest, pageRows)
		if err != nil || len(page.messages) == 0 {
			return err
		}
		if err := p.send(ctx, page); err != nil {
			return err
		}
		at = page.position
	}
}

func (p *poller) awaitWriters(ctx context.Context) error {
	started := time.Now()
	// A transaction reads the clock a moment before it can be seen.
	if !wait.Pause(ctx, writerPause) {
		return ctx.Err()
	}
	for _, list := range p.conn.Writers() {
		var awaited []string
		for first := true; first || len(awaited) > 0; first = false {
			pause := writerPause
			if !first && time.Since(started) > writerPatience {
				pause = min(time.Second, p.noteTrouble(fmt.Errorf("new rows wait for the end of %s, which may yet commit earlier ones", awaited[0])))
			}
			if !first && !wait.Pause(ctx, pause) {
				return ctx.Err()
			}
			var open []string
			if err := inTime(ctx, func(ctx context.Context) (err error) {
				open, err = list(ctx)
				return err
			}); err != nil {
				return err
			}
			open = slices.DeleteFunc(open, func(name string) bool { return !first && !slices.Contains(awaited, name) })
			slices.Sort(open)
			awaited = open
		}
	}
	return nil
}

// page is some rows that are yet to be sent, and the position after them.
type page struct {
	messages []message.Message
	position position
}

// readPage leaves it to the database to say which cursors are equal, as it orders them too.
func (p *poller) readPage(ctx context.Context, at position, highest any, limit int) (page, error) {
	from, cursor := p.source()
	params, after, same := []any{highest}, "", "1 = 0"
	if at.cursor != nil {
		params, after, same = append(params, at.cursor), " AND "+cursor+" >= $2", cursor+" = $2"
	}
	sql := fmt.Sprintf(`SELECT %[2]s, CASE WHEN %[4]s THEN 0 ELSE dense_rank() OVER (ORDER BY %[2]s) END, s.*
		FROM (SELECT * FROM %[1]s WHERE %[2]s <= $1%[3]s ORDER BY %[2]s %[5]s) s ORDER BY %[2]s`,
		from, cursor, after, same, p.dialect().Limit(len(at.sent)+limit))

	next, alreadySent := page{position: position{at.cursor, slices.Clone(at.sent)}}, at.tally()
	var rank any = int64(0)
	size := 0
	err := p.query(ctx, sql, params, func(row database.Row) error {
		if row.Values[1] != rank {
			rank, alreadySent, next.position = row.Values[1], nil, position{cursor: row.Values[0]}
		}
		m, id, err := p.messageFor(database.Row{Names: row.Names[2:], Values: row.Values[2:]})
		if err != nil {
			return fmt.Errorf("the row with %s = %v: %w", p.Cursor, row.Values[0], err)
		} else if alreadySent[id] > 0 {
			alreadySent[id]--
			return nil
		}
		next.messages, next.position.sent = append(next.messages, m), append(next.position.sent, id)
		if size += len(m.Body); size >= pageBytes {
			return errPageFull
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return next, err
}

func (p *poller) messageFor(row database.Row) (m message.Message, id rowID, err error) {
	fields := row.Map()
	if len(fields) < len(row.Names) {
		return m, id, errors.New("two columns have one name: rename one in the query")
	}
	m = message.Message{Kind: message.Text, ContentType: mapper.JSON.ContentType()}
	if m.Body, err = mapper.AsJSON(fields); err != nil {
		return m, id, err
	} else if len(m.Body) > mapper.MaxSize {
		return m, id, fmt.Errorf("%w: leave the row or its large column out of the query", mapper.ErrTooLarge)
	} else if len(p.Key) == 0 {
		return m, idOf(m.Body), nil
	}
	var key []any
	for _, name := range p.Key {
		value, found := fields[name]
		if !found {
			return m, id, fmt.Errorf("it lacks the key column %q", name)
		}
		key = append(key, value)
	}
	text, err := mapper.AsJSON(key)
	return m, idOf(text), err
}

func (p *poller) send(ctx context.Context, page page) error {
	stored, err := page.position.bytes()
	if err != nil {
		return err
	}
	t := p.session.Begin()
	_ = t.Send(p.To, page.messages) // the commit fails with it
	t.Store(p.positionName(), stored)
	if err := commit(ctx, t); err != nil {
		return fmt.Errorf("send to %s: %w", p.To, err)
	}
	p.noteDone(len(page.messages))
	return nil
}
