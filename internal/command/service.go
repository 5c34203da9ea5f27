package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dxp/internal/service"
)

// NewService returns the commands that manage a program's services. newRoot returns all of the
// program's commands afresh.
func NewService(program string, newRoot func() *cobra.Command) *cobra.Command {
	manager := service.System()
	named := func(verb, short string, do func(cmd *cobra.Command, name string) error) *cobra.Command {
		return &cobra.Command{
			Use: verb + " [NAME]", Short: short, Long: short + ". NAME is " + program + " unless given.",
			Example: "  " + program + " service " + verb + " dxp-agent", Args: cobra.MaximumNArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				name := append(args, program)[0]
				if err := service.CheckName(name); err != nil {
					return Usagef("%w", err)
				}
				return do(cmd, name)
			},
		}
	}
	simply := func(do func(context.Context, string) error) func(*cobra.Command, string) error {
		return func(cmd *cobra.Command, name string) error { return do(cmd.Context(), name) }
	}
	run := named("run", "Be the process of a Windows service", func(_ *cobra.Command, name string) error {
		return service.Run(name, func(ctx context.Context, args []string, log io.Writer) error {
			root := newRoot()
			root.SetArgs(args)
			root.SetOut(log)
			root.SetErr(log)
			return root.ExecuteContext(ctx)
		})
	})
	run.Hidden = true
	install := newInstall(program, newRoot, manager)
	return Group("service", "Run as a service of systemd or Windows", install.Example, install, run,
		named("uninstall", "Stop and remove a service, and keep its data", simply(manager.Uninstall)),
		named("start", "Start a service", simply(manager.Start)),
		named("stop", "Stop a service", simply(manager.Stop)),
		named("status", "Print a service's state, and fail unless it is running", func(cmd *cobra.Command, name string) error {
			status, err := manager.Status(cmd.Context(), name)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), status.State); err != nil || status.Running {
				return err
			}
			return fmt.Errorf("%s is not running: see %s", name, status.Log)
		}),
	)
}

func newInstall(program string, newRoot func() *cobra.Command, manager service.Manager) *cobra.Command {
	var spec service.Spec
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "install [flags] COMMAND [ARG...]",
		Short: "Have a command start with the machine, and again whenever it ends",
		Long: `Install serve or agent, with all that follows it, as a service, and print the service's name. It runs
in the present folder, so relative paths keep their meaning. Installing again changes the service,
from its next start on.`,
		Example: "  " + program + " service install agent /data/out --to surface --profile station.json\n  " + program + " service start dxp-agent",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			spec.Args = args
			if err := complete(&spec, newRoot()); err != nil {
				return err
			}
			warnOfVariables(cmd)
			text, err := manager.Describe(spec)
			if err == nil && !onlyPrint {
				text, err = spec.Name+"\n", manager.Install(cmd.Context(), spec)
			}
			if err != nil {
				return err
			} else if !onlyPrint {
				cmd.PrintErrf("Start it with '%s service start %s'.\n", program, spec.Name)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&spec.Name, "name", "", "the service's `NAME` (default: dxp for a node, dxp-agent for an agent)")
	flags.StringVar(&spec.User, "user", "", "the `ACCOUNT` that it runs as (default: yours; on Windows, the local system)")
	flags.StringVar(&spec.EnvFile, "env-file", "", "a `FILE` of NAME=VALUE lines, for secrets; it is read at each start")
	flags.BoolVar(&onlyPrint, "print", false, "print what would be installed, and change nothing")
	return cmd
}

// complete checks the service's command as it will be read at each start, and fills in the rest.
func complete(s *service.Spec, root *cobra.Command) error {
	cmd, rest, err := root.Find(s.Args)
	if err != nil || cmd.Parent() != root || cmd.Name() != "serve" && cmd.Name() != "agent" {
		return Usagef("%q cannot be a service: install agent or, with dxp, serve", s.Args[0])
	}
	flags := cmd.Flags()
	if err = cmd.ParseFlags(rest); err == nil {
		err = cmd.ValidateArgs(flags.Args())
	}
	if err == nil && cmd.PreRunE != nil {
		err = cmd.PreRunE(cmd, flags.Args())
	}
	s.Name, s.Description = cmp.Or(s.Name, map[string]string{"serve": "dxp", "agent": "dxp-agent"}[cmd.Name()]), "dxp "+cmd.Name()
	if err = cmp.Or(err, service.CheckName(s.Name), checkLasting(flags)); err != nil {
		return Usagef("%w", err)
	}
	s.User, s.Listens = cmp.Or(s.User, service.DefaultUser()), cmd.Name() == "serve"
	if s.Program, err = os.Executable(); err != nil {
		return err
	}
	if s.Dir, err = os.Getwd(); err != nil {
		return err
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(s.Dir, path)
	}
	for _, dir := range flags.Args() {
		s.Writes = append(s.Writes, absolute(dir))
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case value == "":
		case slices.Contains([]string{"data", "state", "move-to", "spool"}, flag.Name):
			s.Writes = append(s.Writes, absolute(value))
		case flag.Name == "profile" || flag.Name == "parent": // a renewed certificate is saved there
			s.Writes = append(s.Writes, filepath.Dir(absolute(value)))
		}
	})
	if s.EnvFile != "" {
		s.EnvFile = absolute(s.EnvFile)
		_, err = service.LoadEnvironment(s.EnvFile)
	}
	return err
}

// checkLasting refuses flags that have no place in a service, whose arguments every user can read.
func checkLasting(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(pflag.SliceValue); is {
			values = list.GetSlice()
		}
		hasPassword := func(value string) bool {
			u, err := url.Parse(value)
			return err == nil && u.User != nil
		}
		if flag.Name == "once" && values[0] == "true" {
			err = fmt.Errorf("a service is started again whenever it ends: leave out --%s", flag.Name)
		} else if strings.HasSuffix(flag.Name, "token") || strings.HasSuffix(flag.Name, "secret") || slices.ContainsFunc(values, hasPassword) {
			err = fmt.Errorf("--%s holds a secret, and every user can read a service's arguments: use a profile, or --env-file", flag.Name)
		}
	})
	return err
}

func warnOfVariables(cmd *cobra.Command) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "DXP_") || strings.EqualFold(name, "HTTPS_PROXY") {
			cmd.PrintErrf("%s is set here, but the service has it only if it is in its --env-file.\n", name)
		}
	}
}
