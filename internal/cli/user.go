package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/wire"
	pb "dxp/proto/dxp/v1"
)

func newUserCommand() *cobra.Command {
	return group("user", "Manage the people who may sign in", "  dxp user add li --role operator --bodies\n  dxp user link li",
		newUserListCommand(), newUserAddCommand(), newUserSetCommand(), newUserRemoveCommand(), newUserPasswordCommand(), newUserLinkCommand())
}

// serviceCommand makes cmd call one service of its node.
func serviceCommand[Service any](cmd *cobra.Command, open func(grpc.ClientConnInterface) Service, run func(service Service, args []string) error) {
	var conn connection
	conn.bind(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return conn.run(cmd, func(c *client.Client) error { return wire.FromStatus(run(open(c.Conn()), args)) })
	}
}

type userJSON struct {
	Name        string `json:"name"`
	Role        string `json:"role"`
	Bodies      bool   `json:"bodies"`
	Disabled    bool   `json:"disabled"`
	Directory   string `json:"directory,omitempty"`
	HasPassword bool   `json:"has_password"`
}

func newUserListCommand() *cobra.Command {
	var out listing
	cmd := &cobra.Command{Use: "list", Short: "List the users", Example: "  dxp user list --json", Args: cobra.NoArgs}
	out.bind(cmd)
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, _ []string) error {
		all, err := users.List(cmd.Context(), &pb.ListUsersRequest{})
		if err != nil {
			return err
		}
		out.start(cmd.OutOrStdout(), "NAME", "ROLE", "BODIES", "SIGNS IN BY")
		for _, u := range all.GetUsers() {
			by := cmp.Or(u.GetDirectory(), "link only")
			if u.GetDisabled() {
				by = "nothing: disabled"
			} else if u.GetHasPassword() {
				by = "password"
			}
			object := userJSON{u.GetName(), u.GetRole(), u.GetBodies(), u.GetDisabled(), u.GetDirectory(), u.GetHasPassword()}
			if err := out.add(object, u.GetName(), u.GetRole(), map[bool]string{true: "yes", false: "no"}[u.GetBodies()], by); err != nil {
				return err
			}
		}
		return out.finish(cmd, "")
	})
	return cmd
}

const (
	roleUsage   = "the `ROLE`: viewer, operator or administrator"
	bodiesUsage = "let the user read the contents of messages, kept files and rejected rows"
)

func newUserAddCommand() *cobra.Command {
	var u pb.User
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Add a user", Example: "  dxp user add li --role operator --bodies", Args: cobra.ExactArgs(1),
		Long: "Add a user, and print a link that signs them in to the portal once, to choose a password.",
	}
	cmd.Flags().StringVar(&u.Role, "role", string(config.Viewer), roleUsage)
	cmd.Flags().BoolVar(&u.Bodies, "bodies", false, bodiesUsage)
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, args []string) error {
		u.Name = args[0]
		if _, err := users.Add(cmd.Context(), &u); err != nil {
			return err
		}
		return printLink(cmd, users, u.Name)
	})
	return cmd
}

func newUserSetCommand() *cobra.Command {
	var change pb.ChangeUserRequest
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change a user's rights, or disable them", Args: cobra.ExactArgs(1),
		Long:    "Change a user. That ends their sign-ins; their profiles go on with the new rights.",
		Example: "  dxp user set li --role viewer --bodies=false\n  dxp user set li --disabled",
	}
	flags := cmd.Flags()
	flags.StringVar(&change.Role, "role", "", roleUsage)
	bodies, disabled := flags.Bool("bodies", false, bodiesUsage), flags.Bool("disabled", false, "keep the user out of the portal, the API and the commands")
	cmd.MarkFlagsOneRequired("role", "bodies", "disabled")
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, args []string) error {
		if change.Name = args[0]; flags.Changed("bodies") {
			change.Bodies = bodies
		}
		if flags.Changed("disabled") {
			change.Disabled = disabled
		}
		_, err := users.Change(cmd.Context(), &change)
		return err
	})
	return cmd
}

func newUserRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a user, with their profiles and sign-ins", Example: "  dxp user remove li", Args: cobra.ExactArgs(1)}
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, args []string) error {
		_, err := users.Remove(cmd.Context(), &pb.UserName{Name: args[0]})
		return err
	})
	return cmd
}

func newUserPasswordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "password NAME", Short: "Give a user a password", Args: cobra.ExactArgs(1),
		Long:    "Give a user a password, which is asked for on a terminal, and otherwise is the first line of stdin.",
		Example: "  dxp user password admin\n  dxp user password li < password.txt",
	}
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, args []string) error {
		password, err := readPassword(cmd)
		if err == nil {
			_, err = users.SetPassword(cmd.Context(), &pb.SetPasswordRequest{Name: args[0], Password: password})
		}
		return err
	})
	return cmd
}

func readPassword(cmd *cobra.Command) (string, error) {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		line, err := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), 16<<10)).ReadString('\n')
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\uFEFF"), err
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Once more: "} {
		cmd.PrintErr(prompt)
		text, err := term.ReadPassword(int(in.Fd()))
		if cmd.PrintErrln(); err != nil {
			return "", err
		}
		typed[i] = string(text)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ, so nothing was changed")
	}
	return typed[0], nil
}

func newUserLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "link [NAME]", Short: "Print a link that signs a user in to the portal once", Args: cobra.MaximumNArgs(1),
		Long: `Print a link that signs a user, by default admin, in to the portal once. It lasts a day, replaces
their earlier link, and lets them choose a password without the old one.`,
		Example: "  dxp user link\n  dxp user link li",
	}
	serviceCommand(cmd, pb.NewUsersClient, func(users pb.UsersClient, args []string) error {
		return printLink(cmd, users, append(args, config.Admin)[0])
	})
	return cmd
}

func printLink(cmd *cobra.Command, users pb.UsersClient, name string) error {
	link, err := users.NewLink(cmd.Context(), &pb.UserName{Name: name})
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), plain(link.GetUrl()))
	}
	return err
}
