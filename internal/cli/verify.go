package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dxp/message"
	"dxp/seal"
)

// verifyCommand is the flags of dxp verify.
type verifyCommand struct {
	keys            []string
	receipt, asJSON bool
}

// verified is what a proof has shown.
type verified struct {
	Message     *seal.Statement `json:"message"`
	BodyChecked bool            `json:"body_checked"`
	Receipt     *seal.Receipt   `json:"receipt,omitempty"`
}

func newVerifyCommand() *cobra.Command {
	var v verifyCommand
	cmd := &cobra.Command{
		Use:   "verify PROOF [BODY] --public-keys FILE",
		Short: "Check offline who sent what, and who got it",
		Long: `Check a proof that 'dxp receive' or 'dxp get' has saved with --proofs: the sender's signature, the
file BODY if it is given, and the receipt if there is one. It asks no node, and believes only the
given public keys. BODY is as it was sent, or decrypted.`,
		Example: "  dxp verify proofs/7f3a9c-12.json incoming/54511.csv --public-keys station.pub --public-keys archive.pub",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    v.run,
	}
	cmd.Flags().StringArrayVar(&v.keys, "public-keys", nil, "a `FILE` with what 'dxp seal show' prints; repeatable")
	cmd.Flags().BoolVar(&v.receipt, "receipt", false, "fail if the proof has no receipt")
	cmd.Flags().BoolVar(&v.asJSON, "json", false, "print JSON")
	return cmd
}

func (v *verifyCommand) run(cmd *cobra.Command, args []string) error {
	if len(v.keys) == 0 {
		return usagef("give the keys to believe, with --public-keys FILE")
	}
	keys, err := seal.LoadDirectory(v.keys...)
	if err != nil {
		return err
	}
	proof, err := seal.LoadProof(args[0])
	if err != nil {
		return err
	}
	found := verified{BodyChecked: len(args) == 2}
	if found.Message, found.Receipt, err = proof.Verify(keys.Lookup); err != nil {
		return err
	} else if v.receipt && found.Receipt == nil {
		return errors.New("the proof has no receipt")
	}
	if found.BodyChecked {
		sum, err := sumOfFile(args[1])
		if err != nil {
			return err
		} else if err := proof.CheckBody(found.Message, sum); err != nil {
			return err
		}
	}
	if v.asJSON {
		return printJSON(cmd.OutOrStdout(), found)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), found.String())
	return err
}

func sumOfFile(path string) (message.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return message.Digest{}, err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return message.Digest(sum.Sum(nil)), err
}

func (v verified) String() string {
	var text strings.Builder
	line := func(label, value string) {
		if value != "" {
			_, _ = fmt.Fprintf(&text, "%-12s %s\n", label, plain(value))
		}
	}
	at := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return ", at " + t.Format(time.RFC3339) + " by its own clock"
	}
	s := v.Message
	line("sent by", s.From+at(s.Time))
	line("sent to", strings.Join(s.To, ","))
	line("file", s.FileName())
	for _, name := range slices.Sorted(maps.Keys(s.Header)) {
		if name != "file" && s.Header[name] != "" {
			line("header", name+"="+s.Header[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		line("property", name+"="+s.Properties[name])
	}
	if v.BodyChecked {
		line("body", "matches")
	} else {
		line("body", "not checked")
	}
	if v.Receipt != nil {
		line("received by", v.Receipt.By+at(v.Receipt.Time))
	} else {
		line("receipt", "none")
	}
	return text.String()
}
