// Command packaging prints the files of a release that are not kept in the repository. scripts/release
// and the Dockerfile run it.
package main

import (
	"errors"
	"io"
	"log"
	"os"

	"github.com/spf13/cobra"

	"dxp/internal/service"
)

const usage = "usage: packaging unit | completion SHELL PROGRAM | notices PACKAGE... (for GOOS and GOARCH)"

// node is the service of the Debian package. Its other flags are variables in the file, where they can be changed.
var node = service.Spec{
	Name: "dxp", Description: "dxp node", Program: "/usr/bin/dxp", Args: []string{"serve", "--data", "/var/lib/dxp"},
	Dir: "/var/lib/dxp", User: "dxp", EnvFile: "/etc/dxp/dxp.env", Listens: true, Packaged: true,
}

func main() {
	log.SetFlags(0)
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		log.Fatalln("packaging:", err)
	}
}

func run(out io.Writer, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "unit":
		unit, err := service.Unit(node)
		if err == nil {
			_, err = io.WriteString(out, unit)
		}
		return err
	case len(args) == 3 && args[0] == "completion":
		// The scripts ask the program for its commands at each Tab, so they depend on its name alone.
		root := &cobra.Command{Use: args[2], SilenceErrors: true, SilenceUsage: true}
		root.SetOut(out)
		root.SetArgs(args[:2])
		return root.Execute()
	case len(args) > 1 && args[0] == "notices":
		return writeNotices(out, args[1:])
	}
	return errors.New(usage)
}
