package rest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

// maxBatch bounds the memory that a batch of empty messages unfolds into.
const maxBatch = 10_000

func sendRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/send/{kind}/{name}", id: "send", params: messageParams, in: anyBytes, out: sent{}, serve: send,
			summary: "Send the body as a message, a file, an asynchronous request or a reply"},
		{method: http.MethodPost, path: "/v1/batch", id: "sendBatch", in: batch{}, out: batchResults{}, serve: sendBatch,
			summary: "Send messages in order; each is stored or refused on its own"},
		{method: http.MethodPost, path: "/v1/transaction", id: "sendTransaction", in: batch{}, out: batchResults{}, serve: sendTransaction,
			summary: "Send messages; all are stored or none"},
	}
}

// sent is the outcome for one message.
type sent struct {
	ID     message.ID `json:"id,omitzero" required:"false"`
	Repeat bool       `json:"repeat,omitempty" doc:"Its key was seen before, and the id is the original's"`
	Error  *problem   `json:"error,omitempty" doc:"Why this message of a batch was not stored"`
}

func send(c *call) error {
	b := &exchange.Batch{Destination: c.destination(), Messages: make([]message.Message, 1)}
	large, err := c.readMessage(&b.Messages[0])
	if err != nil {
		return err
	}
	var result exchange.Result
	switch ctx := c.r.Context(); {
	case large == nil:
		var results []exchange.Result
		if results, err = c.await(c.session.Submit(ctx, b)); err == nil {
			result = results[0]
		}
	case c.r.ContentLength < 0:
		result, err = c.session.UploadLarge(ctx, b, large)
	default:
		result, err = c.session.Upload(ctx, b, large, c.r.ContentLength)
	}
	return c.answer(sent{ID: result.ID, Repeat: result.Repeat}, cmp.Or(err, result.Err))
}

func (c *call) await(pending *exchange.Pending, err error) ([]exchange.Result, error) {
	if err != nil {
		return nil, err
	}
	return pending.Wait(c.r.Context())
}

func (c *call) refuseEncoding() error {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return withStatus(http.StatusUnsupportedMediaType, fault.New(fault.Invalid, "a body is stored as it is: send it without Content-Encoding"))
	}
	return nil
}

// readMessage fills in m from the request. A body above message.MaxInline is returned instead, unread.
func (c *call) readMessage(m *message.Message) (large io.Reader, err error) {
	if err := c.refuseEncoding(); err != nil {
		return nil, err
	}
	o, err := c.outgoing()
	if err != nil {
		return nil, err
	}
	if err := o.header(m); err != nil {
		return nil, err
	}
	var body []byte
	switch {
	case m.Structured():
		body, err = c.readAll(maxJSON)
	case c.r.ContentLength > message.MaxInline:
		return c, nil
	default:
		if body, err = c.readUpTo(message.MaxInline); len(body) > message.MaxInline {
			return io.MultiReader(bytes.NewReader(body), c), err
		}
	}
	if err != nil {
		return nil, err
	}
	if o.Kind == "" && m.File == nil && m.ContentType != string(octets) && utf8.Valid(body) {
		m.Kind = message.Text
	}
	return nil, setBody(m, body)
}

type batch struct {
	Destination string       `json:"destination,omitempty" doc:"For the messages that name none" example:"queue/orders"`
	Messages    outgoingList `json:"messages" minItems:"1" maxItems:"10000" nullable:"false"`
}

type outgoingList []outgoing

// UnmarshalJSONFrom stops at the limit, rather than finding it passed afterwards.
func (l *outgoingList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if start, err := decoder.ReadToken(); err != nil || start.Kind() != '[' {
		return fault.New(fault.Invalid, "messages must be a JSON array")
	}
	for decoder.PeekKind() != ']' {
		if len(*l) == maxBatch {
			return fault.New(fault.TooLarge, "one call is limited to %d messages", maxBatch)
		}
		*l = append(*l, outgoing{})
		if err := json.UnmarshalDecode(decoder, &(*l)[len(*l)-1]); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

type batchResults struct {
	Results []sent `json:"results" doc:"In the order of the messages"`
	Refused int    `json:"refused" doc:"How many have an error"`
}

func (b *batchResults) add(results []exchange.Result) {
	for _, result := range results {
		if result.Err != nil {
			b.Results, b.Refused = append(b.Results, sent{Error: problemOf(result.Err)}), b.Refused+1
		} else {
			b.Results = append(b.Results, sent{ID: result.ID, Repeat: result.Repeat})
		}
	}
}

// readRuns returns the body's messages as runs with one destination each.
func (c *call) readRuns() (runs []*exchange.Batch, err error) {
	var b batch
	if err := c.readJSON(maxJSON, &b); err != nil {
		return nil, err
	}
	if len(b.Messages) == 0 {
		return nil, fault.New(fault.Invalid, `there are no messages: write {"destination": "queue/NAME", "messages": [{"body": "text"}]}`)
	}
	key := c.idempotencyKey()
	for i := range b.Messages {
		o := &b.Messages[i]
		if o.Key == "" && key != "" {
			o.Key = fmt.Sprintf("%s#%d", key, i+1)
		}
		to := cmp.Or(o.Destination, b.Destination)
		if to == "" {
			return nil, fault.New(fault.Invalid, "message %d has no destination: give it one, or give the batch one", i+1)
		}
		var m message.Message
		if err := o.message(&m); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		if len(runs) == 0 || runs[len(runs)-1].Destination != to {
			runs = append(runs, &exchange.Batch{Destination: to})
		}
		run := runs[len(runs)-1]
		run.Messages = append(run.Messages, m)
	}
	return runs, nil
}

func sendBatch(c *call) error {
	runs, err := c.readRuns()
	if err != nil {
		return err
	}
	pending := make([]*exchange.Pending, len(runs))
	for i, run := range runs {
		if pending[i], err = c.session.Submit(c.r.Context(), run); err != nil {
			return err
		}
	}
	var all batchResults
	for _, p := range pending {
		results, err := p.Wait(c.r.Context())
		if err != nil {
			return err
		}
		all.add(results)
	}
	return c.answer(all, nil)
}

func sendTransaction(c *call) error {
	runs, err := c.readRuns()
	if err != nil {
		return err
	}
	tx := c.session.Begin()
	for _, run := range runs {
		if err := tx.Send(run.Destination, run.Messages); err != nil {
			tx.Rollback()
			return err
		}
	}
	results, err := c.await(tx.Commit(c.r.Context()))
	var all batchResults
	all.add(results)
	return c.answer(all, err)
}
