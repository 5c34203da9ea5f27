package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dxp/test/manual"
)

// agentCommands are those of dxp that the program dxp-agent has too.
var agentCommands = []string{"agent", "enrol", "seal", "service", "version", "completion"}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

// find returns the command of a call, and the words after it.
func find(call []string) (*cobra.Command, []string, error) {
	if call[0] == "dxp-agent" && len(call) > 1 && !slices.Contains(agentCommands, call[1]) {
		return nil, nil, fmt.Errorf("dxp-agent has no command %s", call[1])
	}
	cmd, rest, err := newRoot().Find(call[1:])
	cmd.InitDefaultHelpFlag()
	return cmd, rest, err
}

// checkCall reads a whole command line as the program would, and stops short of running it.
func checkCall(call []string) error {
	cmd, rest, err := find(call)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil || cmd.Flag("help").Changed {
		return err
	}
	args := cmd.Flags().Args()
	if err := errors.Join(cmd.ValidateArgs(args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	} else if cmd.Name() == "install" {
		return checkCall(append(call[:1:1], args...))
	}
	return nil
}

func checkSample(sample manual.Piece) error {
	calls, err := sample.Calls()
	for _, call := range calls {
		if fault := checkCall(call); fault != nil {
			err = errors.Join(err, sample.Errorf("%s: %w", strings.Join(call, " "), fault))
		}
	}
	return err
}

var (
	longFlag  = regexp.MustCompile(`(?:^|[ \[])--([a-z][a-z-]*)`)
	lowerWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

// checkMention is for code within a sentence, which may leave arguments out or have placeholders.
// Flags that stand alone must be some command's.
func checkMention(text string, anyFlags *pflag.FlagSet) error {
	words, flags := strings.Fields(text), anyFlags
	if len(words) > 1 && (words[0] == "dxp" || words[0] == "dxp-agent") && lowerWord.MatchString(words[1]) {
		cmd, rest, err := find(words)
		if err == nil && len(rest) > 0 && cmd.HasSubCommands() && lowerWord.MatchString(rest[0]) {
			err = cmd.ValidateArgs(rest[:1])
		}
		if err != nil {
			return err
		} else if cmd.Name() != "install" {
			flags = cmd.Flags()
		}
	} else if !strings.HasPrefix(text, "--") {
		return nil
	}
	for _, name := range longFlag.FindAllStringSubmatch(text, -1) {
		if flags.Lookup(name[1]) == nil {
			return fmt.Errorf("there is no flag --%s", name[1])
		}
	}
	return nil
}

func checkPage(page manual.Page) (err error) {
	for _, sample := range page.Samples {
		if sample.IsShell() {
			err = errors.Join(err, checkSample(sample))
		}
	}
	anyFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	eachCommand(newRoot(), func(cmd *cobra.Command) {
		cmd.InitDefaultHelpFlag()
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if anyFlags.Lookup(flag.Name) == nil {
				anyFlags.Bool(flag.Name, false, "")
			}
		})
	})
	for _, span := range page.Spans {
		if page.Path == "docs/performance.md" && strings.HasPrefix(span.Text, "--") {
			continue // it lists the flags of other programs
		}
		if fault := checkMention(span.Text, anyFlags); fault != nil {
			err = errors.Join(err, span.Errorf("%s: %w", span.Text, fault))
		}
	}
	return err
}

func TestTheManualsCommandLinesAreReal(t *testing.T) {
	pages, err := manual.Read("../..")
	if err != nil {
		t.Fatal(err)
	}
	var listed []manual.Piece
	for _, page := range pages {
		if err := checkPage(page); err != nil {
			t.Error(err)
		}
		if page.Path == "docs/commands.md" {
			listed = page.Spans
		}
	}
	for _, cmd := range newRoot().Commands() {
		if !slices.ContainsFunc(listed, func(span manual.Piece) bool { return strings.HasPrefix(span.Text+" ", cmd.CommandPath()+" ") }) {
			t.Errorf("docs/commands.md lacks %s", cmd.CommandPath())
		}
	}
}

func TestTheHelpsExamplesAreReal(t *testing.T) {
	eachCommand(newRoot(), func(cmd *cobra.Command) {
		if err := checkSample(manual.Piece{Place: "the help of " + cmd.CommandPath(), Language: "sh", Text: cmd.Example}); err != nil {
			t.Error(err)
		}
	})
}

func TestAWrongCommandLineInTheManualIsFound(t *testing.T) {
	for source, want := range map[string]string{
		"```sh\ndxp stats\n```":                                `wrong.md:1: dxp stats: unknown command "stats"`,
		"```sh\nid=$(dxp send q a --prio 1 | head -1)\n```":    "unknown flag: --prio",
		"```sh\ndxp get q --wait soon in\n```":                 "not a duration",
		"```console\n$ dxp put q\n17\n```":                     "an argument is missing",
		"```sh\nsudo dxp service install serve --port 80\n```": "unknown flag: --port",
		"```sh\ndxp-agent serve\n```":                          "dxp-agent has no command serve",
		"Run `dxp dead purge`.":                                `unknown command "purge"`,
		"Run `dxp status --all`.":                              "no flag --all",
		"Give `--quickly`.":                                    "no flag --quickly",
	} {
		if err := checkPage(manual.Parse("wrong.md", []byte(source))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %s", source, err, want)
		}
	}
}
