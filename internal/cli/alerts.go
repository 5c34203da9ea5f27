package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dxp/client"
	"dxp/internal/alert"
	"dxp/internal/config"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

// alerts is run for the calls about alerts.
func (c *connection) alerts(cmd *cobra.Command, f func(pb.AlertsClient) error) error {
	return c.run(cmd, func(dialed *client.Client) error { return wire.FromStatus(f(pb.NewAlertsClient(dialed.Conn()))) })
}

const aboutPatterns = `A PATTERN is an alert's id, a kind such as backlog, or a name in which * matches anything.`

func newAlertsCommand() *cobra.Command {
	var conn connection
	var list listing
	var request pb.ListAlertsRequest
	cmd := &cobra.Command{
		Use:     "alerts [PATTERN]",
		Short:   "Show what needs somebody, on the hub and its gateways",
		Long:    "Show the open alerts, the most urgent first. One that follows from another is hidden behind that.\n" + aboutPatterns,
		Example: "  dxp alerts\n  dxp alerts --all 'missing/hourly/*'\n  dxp alerts --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				request.Pattern = args[0]
			}
			return conn.alerts(cmd, func(alerts pb.AlertsClient) error {
				list.start(cmd.OutOrStdout(), "ID", "SEVERITY", "STATE", "SINCE", "NAME", "SUMMARY")
				for {
					response, err := listAlerts(cmd, alerts, &request)
					if err != nil {
						return err
					}
					for _, listed := range response.GetAlerts() {
						a := readAlert(listed)
						_ = list.add(a, a.ID, a.Severity, showAlertState(a), showTime(a.Since), a.Name, a.Summary) // finish reports it
					}
					if request.Offset += uint32(len(response.GetAlerts())); len(response.GetAlerts()) == 0 || int64(request.Offset) >= response.GetTotal() {
						return list.finish(cmd, "No alerts.")
					}
				}
			})
		},
	}
	conn.bind(cmd)
	list.bind(cmd)
	cmd.Flags().BoolVar(&request.All, "all", false, "also show the hidden ones, and the resolved ones")
	cmd.Flags().StringVar(&request.Cause, "cause", "", "show those that the alert with this `NAME` hides")
	cmd.Flags().StringVar(&request.Language, "language", "en", "the `LANGUAGE` of the summaries: en or zh")
	cmd.AddCommand(newAcknowledgeCommand(), newSilenceCommand(), newUnsilenceCommand(), newSilencesCommand(), newChannelsCommand(), newTestChannelCommand())
	return cmd
}

func listAlerts(cmd *cobra.Command, alerts pb.AlertsClient, request *pb.ListAlertsRequest) (*pb.ListAlertsResponse, error) {
	response, err := alerts.ListAlerts(cmd.Context(), request)
	if response.GetAtHub() {
		return nil, errors.New("this is a gateway, and the hub keeps its alerts: use a profile of the hub")
	}
	return response, err
}

func readAlert(a *pb.Alert) alert.Alert {
	return alert.Alert{
		ID: a.GetId(), Name: a.GetName(), Kind: alert.Kind(a.GetKind()), Subject: a.GetSubject(), Node: a.GetNode(),
		Severity: alert.Severity(a.GetSeverity()), State: alert.State(a.GetState()), Summary: a.GetSummary(), Advice: a.GetAdvice(),
		Since: wire.FromTime(a.GetSince()).UTC(), Resolved: wire.FromTime(a.GetResolved()).UTC(), Cause: a.GetCause(), Symptoms: int(a.GetSymptoms()),
		Silence: a.GetSilence(), AcknowledgedBy: a.GetAcknowledgedBy(), AcknowledgedAt: wire.FromTime(a.GetAcknowledgedAt()).UTC(), Note: a.GetNote(),
	}
}

func showAlertState(a alert.Alert) string {
	state := string(a.State)
	switch a.State {
	case alert.Acknowledged:
		state += " by " + a.AcknowledgedBy
	case alert.Hidden:
		state += " by " + a.Cause
	case alert.Resolved:
		state += " " + showTime(a.Resolved)
	}
	if a.Symptoms > 0 {
		state += fmt.Sprintf(", hides %d", a.Symptoms)
	}
	return state
}

// alertsCommand completes one that makes a call.
func alertsCommand(cmd *cobra.Command, args int, call func(alerts pb.AlertsClient, args []string) error) *cobra.Command {
	var conn connection
	cmd.Args = cobra.ExactArgs(args)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.alerts(cmd, func(alerts pb.AlertsClient) error { return call(alerts, args) })
	}
	conn.bind(cmd)
	return cmd
}

func newAcknowledgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ack PATTERN",
		Short:   "Say that you are seeing to some alerts",
		Long:    "Say that you are seeing to the open alerts that match, and print how many those are. They stay listed until they resolve.\n" + aboutPatterns,
		Example: "  dxp alerts ack 17 --note 'the line is being repaired'",
	}
	note := cmd.Flags().String("note", "", "`TEXT` for the others")
	return alertsCommand(cmd, 1, func(alerts pb.AlertsClient, args []string) error {
		response, err := alerts.AcknowledgeAlerts(cmd.Context(), &pb.AcknowledgeAlertsRequest{Pattern: args[0], Note: *note})
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), response.GetCount())
		}
		return err
	})
}

func newSilenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "silence PATTERN",
		Short:   "Keep some alerts from being sent for a time",
		Long:    "Keep the alerts that match from being sent, also those that begin meanwhile, and print the silence's id.\n" + aboutPatterns,
		Example: "  dxp alerts silence gateway-offline/east --for 4h\n  dxp alerts silence '*/station-54511*' --for 7d --note 'being moved'",
	}
	note := cmd.Flags().String("note", "", "`TEXT` for the others")
	var length config.Duration
	cmd.Flags().TextVar(&length, "for", config.Duration(time.Hour), "how long, as a `DURATION` such as 30m or 7d")
	return alertsCommand(cmd, 1, func(alerts pb.AlertsClient, args []string) error {
		silence, err := alerts.SilenceAlerts(cmd.Context(), &pb.SilenceAlertsRequest{Pattern: args[0], LengthNanos: int64(length), Note: *note})
		if err == nil {
			cmd.PrintErrf("Silent until %s. Open alerts that match now: %d.\n", showTime(wire.FromTime(silence.GetUntil())), silence.GetMatches())
			_, err = fmt.Fprintln(cmd.OutOrStdout(), silence.GetId())
		}
		return err
	})
}

func newUnsilenceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unsilence ID", Short: "End a silence early", Example: "  dxp alerts unsilence 18"}
	return alertsCommand(cmd, 1, func(alerts pb.AlertsClient, args []string) error {
		id, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not the id of a silence: 'dxp alerts silences' lists them", args[0])
		}
		_, err = alerts.EndSilence(cmd.Context(), &pb.EndSilenceRequest{Id: id})
		return err
	})
}

func newSilencesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "silences", Short: "Show the silences", Example: "  dxp alerts silences"}
	var list listing
	list.bind(cmd)
	return alertsCommand(cmd, 0, func(alerts pb.AlertsClient, _ []string) error {
		response, err := listAlerts(cmd, alerts, &pb.ListAlertsRequest{Limit: 1})
		if err != nil {
			return err
		}
		list.start(cmd.OutOrStdout(), "ID", "PATTERN", "UNTIL", "MATCHES", "BY", "NOTE")
		for _, listed := range response.GetSilences() {
			s := alert.Silence{
				ID: listed.GetId(), Pattern: listed.GetPattern(), By: listed.GetBy(), Note: listed.GetNote(),
				Since: wire.FromTime(listed.GetSince()).UTC(), Until: wire.FromTime(listed.GetUntil()).UTC(), Matches: int(listed.GetMatches()),
			}
			_ = list.add(s, s.ID, s.Pattern, showTime(s.Until), s.Matches, s.By, s.Note) // finish reports it
		}
		return list.finish(cmd, "Nothing is silenced.")
	})
}

func newChannelsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "channels", Short: "Show where alerts are sent, and whether that works", Example: "  dxp alerts channels"}
	var list listing
	list.bind(cmd)
	return alertsCommand(cmd, 0, func(alerts pb.AlertsClient, _ []string) error {
		response, err := listAlerts(cmd, alerts, &pb.ListAlertsRequest{Limit: 1})
		if err != nil {
			return err
		}
		list.start(cmd.OutOrStdout(), "NAME", "TYPE", "SENT", "WAITING", "ERROR")
		for _, listed := range response.GetChannels() {
			c := alert.Channel{Name: listed.GetName(), Type: listed.GetType(), Waiting: int(listed.GetWaiting()), Sent: listed.GetSent(), Error: listed.GetError()}
			_ = list.add(c, c.Name, c.Type, c.Sent, c.Waiting, c.Error) // finish reports it
		}
		return list.finish(cmd, "Alerts are sent nowhere: declare a channel under channels in the configuration.")
	})
}

func newTestChannelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "test CHANNEL", Short: "Send a test to a channel", Example: "  dxp alerts test duty"}
	return alertsCommand(cmd, 1, func(alerts pb.AlertsClient, args []string) error {
		_, err := alerts.TestChannel(cmd.Context(), &pb.TestChannelRequest{Channel: args[0]})
		if err == nil {
			cmd.PrintErrf("%s has taken the test.\n", plain(args[0]))
		}
		return err
	})
}
