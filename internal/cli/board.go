package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/internal/monitor"
	"dxp/internal/monitor/board"
	"dxp/internal/schedule"
	pb "dxp/proto/dxp/v1"
)

var boardSigns = map[board.State]string{board.OnTime: "#", board.Late: "L", board.Missing: "X", board.NotDue: ".", board.Exempt: "-"}

func newBoardCommand() *cobra.Command {
	var conn connection
	var list listing
	var request pb.BoardRequest
	var since, until pastTime
	cmd := &cobra.Command{
		Use:   "board [EXPECTATION]",
		Short: "Show which stations were on time, late or missing",
		Long: `Show an expectation's arrival board, or with --by its completeness and timeliness. With several
expectations and none named, say how each stands at its last deadline.`,
		Example: "  dxp board hourly --trouble\n  dxp board hourly --by month\n  dxp board hourly --since 2026-03-01 --csv > march.csv",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.GetCsv() && list.asJSON {
				return usagef("give --csv or --json, not both")
			}
			request.Expectation, request.Since, request.Until = strings.Join(args, ""), since.wire(), until.wire()
			return conn.monitor(cmd, func(m pb.MonitorClient) error {
				if len(args) == 0 && !request.GetCsv() && request.GetBy() == "" {
					all, err := decodeAnswer[monitor.Standings](m.Standings(cmd.Context(), &pb.StandingsRequest{}))
					if err != nil {
						return err
					} else if len(all.Expectations) > 1 {
						return printStandings(cmd, &list, all.Expectations)
					}
				}
				stream, err := m.Board(cmd.Context(), &request)
				if request.GetCsv() || list.asJSON {
					return copyAnswer(cmd.OutOrStdout(), stream, err)
				} else if request.GetBy() != "" {
					rates, err := decodeAnswer[board.Rates](stream, err)
					if err != nil {
						return err
					}
					return printRates(cmd, &rates)
				}
				page, err := decodeAnswer[board.Page](stream, err)
				if err != nil {
					return err
				}
				return printBoard(cmd, &page)
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&request.Csv, "csv", false, "print CSV, for all the stations that match")
	flags.StringVar(&request.By, "by", "", "show rates by `PERIOD`: day or month")
	flags.Var(&since, "since", "only from this `TIME` on: 2026-03-01, 2026-03-01T06:00:00Z, or 36h or 2d ago")
	flags.Var(&until, "until", "only before this `TIME`")
	flags.Int32Var(&request.Slots, "slots", 0, "`N` slots or periods (default 24 slots, 14 days or 6 months)")
	flags.StringVar(&request.Station, "station", "", "only the stations with this `NAME`, in which * matches anything")
	flags.BoolVar(&request.Trouble, "trouble", false, "only the stations with a late or missing slot")
	flags.Int32Var(&request.Offset, "offset", 0, "pass over the first `N` stations")
	flags.Int32Var(&request.Limit, "limit", 300, "at most `N` stations")
	return cmd
}

// ratesOf returns completeness and timeliness. They are rounded down, so that 100% means all.
func ratesOf(t board.Tally) (complete, timely string) {
	if t.Due() == 0 {
		return "-", "-"
	}
	percent := func(n int) string { return fmt.Sprintf("%.1f%%", float64(int64(n)*1000/int64(t.Due()))/10) }
	return percent(t.OnTime + t.Late), percent(t.OnTime)
}

func printStandings(cmd *cobra.Command, list *listing, standings []board.Standing) error {
	list.start(cmd.OutOrStdout(), "EXPECTATION", "QUEUE", "SLOT", "STATIONS", "ON TIME", "LATE", "MISSING")
	for _, s := range standings {
		slot := "-"
		if !s.Slot.IsZero() {
			slot = showTime(s.Slot)
		}
		if err := list.add(s, s.Expectation, s.Queue, slot, s.Stations, s.Tally.OnTime, s.Tally.Late, s.Tally.Missing); err != nil {
			return err
		}
	}
	return list.finish(cmd, "")
}

func printBoard(cmd *cobra.Command, page *board.Page) error {
	if len(page.Slots) == 0 {
		cmd.PrintErrln("There is no slot in that time.")
		return nil
	}
	zone, _ := schedule.Zone(page.Zone) // the node has checked it
	at := func(i int) string { return page.Slots[i].In(cmp.Or(zone, time.UTC)).Format(time.DateTime) }
	var list listing
	list.start(cmd.OutOrStdout(), "STATION", "COMPLETE", "ON TIME", fmt.Sprintf("%s to %s, %s", at(0), at(len(page.Slots)-1), page.Zone))
	for _, row := range page.Rows {
		var signs strings.Builder
		for _, cell := range row.Cells {
			signs.WriteString(boardSigns[cell.State])
		}
		complete, timely := ratesOf(row.Tally)
		if err := list.add(nil, row.Station, complete, timely, signs.String()); err != nil {
			return err
		}
	}
	if t := page.Total; len(page.Rows) > 0 {
		defer cmd.PrintErrf("%d of %d stations. # on time: %d, L late: %d, X missing: %d, . not yet due, - not expected\n", len(page.Rows), page.Stations, t.OnTime, t.Late, t.Missing)
	}
	return list.finish(cmd, "No station matches.")
}

func printRates(cmd *cobra.Command, rates *board.Rates) error {
	var list listing
	list.start(cmd.OutOrStdout(), append([]string{"STATION"}, rates.Periods...)...)
	if len(rates.Rows) > 0 {
		defer cmd.PrintErrf("%d of %d stations. Each period has the share that is complete, and the share that was on time.\n", len(rates.Rows), rates.Stations)
		rates.Rows = append(rates.Rows, board.RateRow{Station: "(all)", Tallies: rates.Totals})
	}
	for _, row := range rates.Rows {
		cells := []any{row.Station}
		for _, t := range row.Tallies {
			complete, timely := ratesOf(t)
			cells = append(cells, complete+" "+timely)
		}
		if err := list.add(nil, cells...); err != nil {
			return err
		}
	}
	return list.finish(cmd, "No station matches.")
}
