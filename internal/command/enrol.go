package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/auth"
	"dxp/message"
)

const (
	enrolTime = time.Minute
	maxText   = 4 << 20
)

// NewEnrol returns the command that spends a token.
func NewEnrol(program string) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:     "enrol TOKEN",
		Aliases: []string{"enroll"},
		Short:   "Turn a one-time token into a profile with a certificate",
		Long: `Make a private key here, have the hub certify it, and write a profile. TOKEN is what 'dxp token'
printed, or a file that holds it, or - for stdin. If it is cut off, run it again.

The certificate renews by itself whenever the profile is in use, so keep the file writable.`,
		Example: "  " + program + " enrol station-54511.token --out /etc/dxp/station.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			token := args[0]
			if !strings.HasPrefix(token, auth.TokenPrefix) {
				if token, err = ReadText(token, cmd.InOrStdin()); err != nil {
					return fmt.Errorf("read the token: %w", err)
				}
			}
			invitation, err := auth.ParseToken(token)
			if err != nil {
				return err
			}
			if path == "" {
				if err := message.CheckName(invitation.Name); err != nil {
					return err
				}
				path = invitation.Name + ".json"
			}
			if _, err := os.Stat(path); err == nil {
				if old, _ := client.LoadProfile(path); old.Name != invitation.Name {
					return fmt.Errorf("%s is there already, and is no profile of %q: choose another file with --out", path, invitation.Name)
				}
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), enrolTime)
			defer cancel()
			if _, err = client.Enrol(ctx, token, path); fault.CodeOf(err) == fault.Unavailable {
				return fmt.Errorf("%w; check that the node at %q is running and has a link to the hub, and run this again", err, invitation.URLs)
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "out", "o", "", "the profile's `FILE` (default: NAME.json)")
	return cmd
}

// ReadText reads a small file that may have a byte order mark. The name - is stdin, if that is given.
func ReadText(name string, stdin io.Reader) (string, error) {
	if name != "-" || stdin == nil {
		file, err := os.Open(name)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }()
		stdin = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)), maxText+1))
	if len(text) > maxText {
		return "", fmt.Errorf("%s is past the limit of %d MiB", name, maxText>>20)
	}
	return string(text), err
}
