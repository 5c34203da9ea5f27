package portal

import (
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/audit"
)

func auditRoutes() []route {
	return []route{
		{"GET /audit", administer, showAudit},
		{"GET /audit/verify", administer, verifyAudit},
		{"GET /audit/download", administer, downloadAudit},
	}
}

func showAudit(v *visit) error {
	filter := audit.Filter{Who: v.Value("who"), Action: v.Value("action"), Outcome: v.Value("outcome"), Text: v.Value("q"), Limit: pageSize + 1}
	var page listing[audit.Entry]
	if filter.Before, _ = strconv.ParseUint(v.Value("before"), 10, 64); filter.Before > 0 { // without it, the list starts at the newest
		page.Pager.Previous = v.With("before", "")
	}
	err := v.session.SearchAudit(v.ctx, filter, func(e audit.Entry) error {
		page.Rows = append(page.Rows, e)
		return nil
	})
	if fault.CodeOf(err) == fault.Damaged {
		v.Problem = err.Error() // the newer entries are still worth showing
	} else if err != nil {
		return err
	}
	if len(page.Rows) > pageSize {
		page.Rows = page.Rows[:pageSize]
		page.Pager.Next = v.With("before", page.Rows[pageSize-1].Seq)
	}
	return v.show("audit", page)
}

func verifyAudit(v *visit) error {
	var head audit.Head
	known, err := audit.ParseHeads(strings.Fields(v.Value("head")))
	if err == nil {
		head, err = v.session.VerifyAudit(v.ctx, known...)
	}
	if err != nil {
		v.Problem = err.Error()
		return v.show("audit-verify", nil)
	}
	return v.show("audit-verify", head)
}

func downloadAudit(v *visit) error {
	out := &attachment{visit: v, name: "audit.jsonl"}
	_, err := v.session.ExportAudit(v.ctx, func(lines []byte) error {
		_, err := out.Write(lines)
		return err
	})
	return out.end(err)
}
