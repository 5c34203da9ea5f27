package portal

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"dxp/internal/recent"
	pb "dxp/proto/dxp/v1"
)

// gatewayTime is how long a page waits for a gateway's answer.
const gatewayTime = 10 * time.Second

func logRoutes() []route { return []route{{"GET /logs", operate, showLog}} }

type logLine struct {
	Time          time.Time
	Level         slog.Level
	Message, Rest string
}

var logForm = regexp.MustCompile(`^time=(\S+) level=(\S+) msg=("(?:[^"\\]|\\.)*"|\S*) ?(.*)`)

// readLogLine shows a line of another form as it is.
func readLogLine(text string) logLine {
	line, parts := logLine{Message: strings.TrimSpace(text)}, logForm.FindStringSubmatch(text)
	if parts == nil || line.Time.UnmarshalText([]byte(parts[1])) != nil || line.Level.UnmarshalText([]byte(parts[2])) != nil {
		return line
	}
	line.Message, line.Rest = parts[3], parts[4]
	if unquoted, err := strconv.Unquote(line.Message); err == nil {
		line.Message = unquoted
	}
	return line
}

func (v *visit) logOf(node string) ([]string, error) {
	if node == "" || node == v.Exchange.Name() {
		return v.Recent.Lines(), nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, gatewayTime)
	defer cancel()
	var answer pb.LogResponse
	data, err := v.Links.Ask(ctx, node, recent.Topic, nil)
	if err == nil {
		err = proto.Unmarshal(data, &answer)
	}
	return answer.GetLines(), err
}

func showLog(v *visit) error {
	texts, err := v.logOf(v.Value("node"))
	if err != nil {
		v.Problem = err.Error()
	}
	page := struct {
		listing[logLine]
		Gateways []string
	}{}
	doc, _ := v.Exchange.Config()
	page.Gateways = slices.DeleteFunc(sortedNames(doc.Gateways), func(name string) bool { return name == v.Exchange.Name() })
	least := map[string]slog.Level{"warn": slog.LevelWarn, "error": slog.LevelError}[v.Value("level")]
	var lines []logLine
	for _, text := range slices.Backward(texts) {
		if line := readLogLine(printable(text)); line.Level >= least {
			lines = append(lines, line)
		}
	}
	page.listing = filtered(v, lines, func(line logLine) string { return line.Message + " " + line.Rest })
	page.Any = len(texts) > 0
	return v.show("logs", page)
}
